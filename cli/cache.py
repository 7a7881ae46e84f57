"""`patchyard cache`."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer

from patchyard.cli.terminal import show
from patchyard.studies.errors import InputError

app = typer.Typer(help="Show and clear the cache.", no_args_is_help=True, rich_markup_mode=None)
Folder = Annotated[str, typer.Option("--cache", metavar="URL", help="The cache.")]


@app.command("show")
def show_cache(cache: Folder = "runs/cache") -> None:
    """Print the size of each kind of entry."""
    from rich.filesize import decimal

    from patchyard.storage.cache import cache_contents
    from patchyard.storage.files.locations import locate

    sizes: Counter[str] = Counter()
    for entry, size in cache_contents(locate(cache)).items():
        sizes[entry.kind] += size
    for kind, size in [*sizes.most_common(), ("total", sizes.total())]:
        show(f"{kind:<20}{decimal(size):>12}")


@app.command()
def clear(
    cache: Folder = "runs/cache",
    kind: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this kind, such as features.")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only what no run has used for this long, such as 30d."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Keep this much of the latest used, such as 20GB."),
    ] = None,
) -> None:
    """Delete the cache's entries, and nothing else in its folder. No result is lost."""
    from dask.utils import parse_bytes, parse_timedelta
    from rich.filesize import decimal

    from patchyard.storage.cache import cache_contents, least_used
    from patchyard.storage.files.locations import locate

    age = _amount("--older-than", older_than, parse_timedelta, "12h, 30d or 2w")
    room = _amount("--keep", keep, parse_bytes, "500MB or 20GB")
    found = cache_contents(locate(cache))
    sizes = {entry: size for entry, size in found.items() if not kind or entry.kind in kind}
    entries = list(sizes) if age is None and room is None else least_used(sizes, age, room)
    for entry in entries:
        entry.forget()  # first, so that a half-deleted entry is not taken for whole
        entry.location.delete()
    show(f"Freed {decimal(sum(sizes[entry] for entry in entries))}.")


def _amount(flag: str, text: str | None, parse: Callable[[str], Any], examples: str) -> Any:
    """A bare number is refused: 30 meant as days would clear all but the last 30 seconds."""
    if text is None:
        return None
    with suppress(ValueError, KeyError):
        if re.fullmatch(r"0|[\d.]+ ?[a-zA-Z]+", text.strip()):
            return parse(text.strip())
    raise InputError(f'{flag} "{text}" is not understood. Give a number and a unit: {examples}.')
