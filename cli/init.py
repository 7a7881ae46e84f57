"""`patchyard init`."""

import sys
from typing import Annotated

import typer

from patchyard.cli.terminal import show
from patchyard.studies.errors import InputError


def init(
    name: Annotated[str | None, typer.Argument(help="A built-in study to start from.")] = None,
    folder: Annotated[
        str | None,
        typer.Option("--from", metavar="FOLDER", help="Guess a study of the files in a folder."),
    ] = None,
) -> None:
    """Print a commented study to edit."""
    if folder is not None:
        if name:
            raise InputError(f'Give either "{name}" or --from, not both.')
        from patchyard.cli.survey import propose_study

        sys.stdout.buffer.write(propose_study(folder).encode())  # TOML is UTF-8 in every locale
        return
    from patchyard.studies.loading import builtin_studies, study_template
    from patchyard.studies.problems import suggestion

    studies = builtin_studies()
    if name and name not in studies:
        raise InputError(f'There is no built-in study "{name}". {suggestion(name, studies)}')
    show(studies[name] if name else study_template(), end="")
