"""`patchyard data`."""

from typing import Annotated

import typer

from patchyard.cli.terminal import show, tell

app = typer.Typer(help="List and fetch built-in data.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_data() -> None:
    """Print each built-in dataset, with its credit and terms."""
    from patchyard.storage.readers.builtin import data_folder, list_builtin

    show(f"Downloads are kept in {data_folder()}; PATCHYARD_DATA names another folder.")
    for entry in list_builtin():
        state = "present" if entry.present else f"not fetched, {entry.megabytes:g} MB"
        show(f"\n{entry.name} ({state})\n  {entry.description}\n  {entry.credit}\n  {entry.terms}")


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(help="What to fetch. Default: all.")] = None,
) -> None:
    """Download built-in data ahead of a run, and check it."""
    from patchyard.storage.readers.builtin import fetch_builtin, list_builtin

    for name in names or [entry.name for entry in list_builtin()]:
        show(f"{name}: {fetch_builtin(name, on_download=tell)[0].parent}")
