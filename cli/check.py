"""`patchyard check`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from patchyard.cli.terminal import (
    CacheOption,
    Overrides,
    Overwrite,
    StoreOption,
    StudyArgument,
    show,
)

if TYPE_CHECKING:
    from patchyard.tasks.plan import Plan


def check(
    study: StudyArgument,
    store: StoreOption = None,
    cache: CacheOption = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    sheet: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The contact sheet, a PNG. Default: beside the store."),
    ] = None,
) -> None:
    """Read every input, and print what was understood, the plan and its cost."""
    from patchyard.storage.readers.study_files import load_study

    loaded = load_study(study, overrides or ())

    from patchyard.storage.files.problems import Problems
    from patchyard.tasks.images.soundness import decode_inputs
    from patchyard.tasks.plan import make_plan
    from patchyard.tasks.planning.planner import Planner, places

    results, cached = places(loaded, store, cache)
    planner = Planner(loaded, cached)
    with Problems() as problems:
        with problems.gather():
            make_plan(planner, results, overwrite=overwrite)
        untried = decode_inputs(planner)
    plan = make_plan(planner, results, overwrite=overwrite)  # now that copies are known
    for output in plan.outputs:
        show("\n  ".join([output.layout.path, *output.description]))
    for notice in plan.holdings.notices:
        show(notice)
    for source in untried:
        show(f"{source} is too large to decode here. A run finds any damaged images and copies.")
    _show_cost(plan)
    plan.refuse_if_too_large(None)
    if loaded.datasets:
        show(f"Contact sheet: {_write_sheet(plan, sheet)}")


def _show_cost(plan: "Plan") -> None:
    from rich.filesize import decimal

    cost = plan.cost()
    show(f"\n{'Plan, from an empty cache':<30}{'units':>8}{'core time':>12}")
    for step, units in cost.units.items():
        time = timedelta(seconds=round(sum(unit.seconds for unit in units)))
        show(f"  {step:<28}{len(units):>8,}{time!s:>12}")
    show(
        f"About {timedelta(seconds=round(cost.seconds))} on one core, "
        f"{decimal(cost.memory[0])} of memory for each worker, {decimal(cost.cache_bytes)} in "
        f"{plan.planner.cache} and at most {decimal(cost.store_bytes)} in {plan.store}."
    )


def _write_sheet(plan: "Plan", sheet: str | None) -> str:
    from patchyard.pages.contact_sheet import contact_sheet_png
    from patchyard.storage.files.listing import SHEET_SUFFIX
    from patchyard.storage.files.locations import locate
    from patchyard.storage.files.problems import writable
    from patchyard.tasks.images.decoding import plan_shown_images
    from patchyard.tasks.images.preview import preview

    stem = plan.store.name.removesuffix(".zarr")
    target = locate(sheet) if sheet else plan.store.parent / (stem + SHEET_SUFFIX)
    blocks = {}
    for name in plan.planner.study.datasets:
        height, width = plan_shown_images(plan.planner, name).shape
        blocks[f"{name}, as analysed at {height}×{width}"] = preview(plan.planner, name)
    picture = contact_sheet_png(blocks)
    with writable(f"the contact sheet {target}"):
        target.write(picture)
    return target.url
