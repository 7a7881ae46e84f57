"""The group `codes/<features>`: every patch of the scenes and its code, for those who ask."""

from collections.abc import Callable
from functools import partial

from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.codes import CODES
from patchyard.studies.features import SparseFeatures
from patchyard.tasks.features.dictionaries import code_rows, coded, coding_unit, plan_dictionary
from patchyard.tasks.features.scenes import plan_patches
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output


def plan_codes(planner: Planner, name: str, settings: SparseFeatures) -> Output:
    """The codes are inferred again, so that no other stage depends on what a store holds."""
    learned = plan_dictionary(planner, settings)
    patches = plan_patches(planner, settings.scenes, settings.patch)
    chunks = {"patch": code_rows(settings)}
    layout = Layout(
        f"codes/{name}",
        CODES,
        {key: learned.definition[key] for key in (*settings.learning_settings(), "scenes", "seed")},
        {},
        {"patch": chunks, "code": chunks},
        sizes={"patch": patches.count, "component": settings.patch**2 - 1, "atom": settings.atoms},
    )
    units = [
        coding_unit(
            partial(_write, read, rows.start, learned.stage.entry, settings), rows, settings
        )
        for rows, read in patches.chunks
    ]
    description = f"the patches and codes of the scenes, {patches.count:,} of each"
    return Output(layout, {"store codes": units}, [patches.stage, learned.stage], [description])


def _write(
    read: Callable[[], Array], start: int, basis: Entry, settings: SparseFeatures, group: Group
) -> None:
    for part, projected, codes, _ in coded(read(), basis, settings):
        rows = slice(start + part.start, start + part.stop)
        group.write("patch", projected, patch=rows)
        group.write("code", codes, patch=rows)
