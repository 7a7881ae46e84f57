"""The table that maps a classifier's outputs to a study's classes."""

import numpy as np
from numpy.typing import NDArray

from patchyard.storage.files.listing import natural
from patchyard.storage.files.locations import locate
from patchyard.storage.readers.tables import Need, read_table
from patchyard.storage.readers.tables.cells import lookalikes
from patchyard.studies.errors import InputError
from patchyard.studies.wording import some


def read_output_classes(path: str, outputs: int) -> tuple[tuple[str, ...], NDArray[np.bool_]]:
    """The classes in natural order, and which of the outputs each has, as (class, output)."""
    table = read_table(locate(path), [Need("outputs", ["output"]), Need("outputs", ["class"])])
    remedy = f"Give the number of an output, from 0 to {outputs - 1}"
    cells = {
        row: cell for row, cell in enumerate(table.columns["output"]) if table.columns["class"][row]
    }
    numbers = table.numbers("output", cells, remedy=remedy)
    owners: dict[int, str] = {}
    for (row, cell), number in zip(cells.items(), numbers, strict=True):
        if not (0 <= number < outputs and number.is_integer()):
            raise InputError(f'{table.where(row)}: the network has no output "{cell}". {remedy}.')
        label = table.columns["class"][row]
        if owners.setdefault(int(number), label) != label:
            raise InputError(
                f'{table.where(row)}: output {cell} is already "{owners[int(number)]}". Give each '
                "output one class."
            )
    classes = tuple(sorted(set(owners.values()), key=natural))
    if alike := lookalikes(classes):
        raise InputError(f"{path}: the classes {some(alike)} are spelt almost alike. Mend one.")
    if len(classes) < 2:
        raise InputError(f"{path} maps outputs to fewer than two classes. Add rows for the others.")
    members = np.zeros((len(classes), outputs), bool)
    members[[classes.index(label) for label in owners.values()], list(owners)] = True
    return classes, members
