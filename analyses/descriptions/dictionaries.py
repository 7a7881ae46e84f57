"""The groups `features/<name>`, with a dictionary, and `codes/<name>`, with the scenes' codes."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from patchyard.analyses.descriptions.variables import CODES, FEATURES
from patchyard.methods.coding.activation import EDGES
from patchyard.methods.coding.patches import extract_patches, patch_moments
from patchyard.methods.images import fit_image
from patchyard.methods.labelled import along, texts
from patchyard.storage.cache import Array, Entry
from patchyard.storage.readers.images import Batch
from patchyard.storage.results.groups import Layout
from patchyard.studies.features import SparseFeatures
from patchyard.tasks.features.dictionaries import code_rows, coded, coding_job, plan_dictionary
from patchyard.tasks.features.scenes import plan_patches
from patchyard.tasks.planning.later import handle
from patchyard.tasks.planning.mapping import Job
from patchyard.tasks.planning.outputs import Output, stream
from patchyard.tasks.planning.planner import Planner

_PICTURE = (128, 128)


def plan_features(planner: Planner, name: str, settings: SparseFeatures) -> list[Output]:
    learned, scenes = plan_dictionary(planner, settings), planner.collection(settings.scenes)
    shown = min(2, len(scenes))
    attrs = {
        "settings": settings.model_dump_json(exclude={"scenes", "sweep", "codes"}),
        "credit": scenes.credit,
        "scenes": len(scenes),
        "patches": learned.patches,
    }
    known = xr.Dataset({"magnitude": EDGES[1:], "scene": texts(scenes.names[:shown])}, attrs=attrs)
    job = Job("store dictionaries", 0.2, scenes.reader_bytes, cached=False)
    given = handle(learned.stage.entry, learned.stage), scenes.batch(0, shown), settings.patch
    description = (
        f"{settings.atoms} atoms from the {learned.patches:,} patches of {len(scenes):,} scenes"
    )
    layout = Layout(f"features/{name}", FEATURES, learned.definition, known)
    output = Output(layout, [planner.map(_dictionary, *given, job=job)], [description])
    return [output, _plan_codes(planner, name, settings)] if settings.codes else [output]


def _dictionary(entry: Entry, scenes: Batch, side: int) -> xr.Dataset:
    learned, pictures, covariances = entry.summary(), [], []
    for scene in scenes.read():
        pictures.append(fit_image(scene, _PICTURE, "crop"))
        stride = 1 + int(np.sqrt(scene.size * side**2 / (1 << 22)))
        patches = extract_patches(scene, side, stride)
        covariances.append(patch_moments(patches) / len(patches))
    return xr.Dataset(
        along("component atom", basis=learned["basis"].astype(np.float32))
        | along("pixel component", projection=learned["projection"].astype(np.float32))
        | along("atom", theta=learned["theta"], tau=learned["tau"])
        | along("magnitude atom", cdf=learned["cdf"])
        | along("", unconverged=learned["unconverged"])
        | along("scene y x", scene_picture=np.array(pictures, np.float32))
        | along("scene pixel other_pixel", scene_covariance=np.array(covariances, np.float64))
    )


def _plan_codes(planner: Planner, name: str, settings: SparseFeatures) -> Output:
    """The codes are inferred again, so that no other stage depends on what a store holds."""
    learned = plan_dictionary(planner, settings)
    patches = plan_patches(planner, settings.scenes, settings.patch)
    given = handle(patches.cut, patches.stage), handle(learned.stage.entry, learned.stage), settings
    rows = "patch", patches.count, code_rows(settings)
    codes = stream(_codes, *given, along=rows, job=coding_job("store codes", settings))
    keys = *settings.learning_settings(), "scenes", "seed"
    layout = Layout(f"codes/{name}", CODES, {key: learned.definition[key] for key in keys})
    return Output(
        layout, [codes], [f"the patches and codes of the scenes, {patches.count:,} of each"]
    )


def _codes(
    cut: Callable[[slice], Array], basis: Entry, settings: SparseFeatures, rows: slice
) -> xr.Dataset:
    ((projected, codes, _),) = coded(cut(rows), basis, settings)
    return xr.Dataset(along("patch component", patch=projected) | along("patch atom", code=codes))
