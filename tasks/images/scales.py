"""Black and white in a study's datasets, and the refusal of those that are on unlike scales."""

from collections.abc import Iterable

import numpy as np

from patchyard.methods.representations.base import Representation
from patchyard.methods.representations.network import Network
from patchyard.methods.scales import EIGHT_BIT, Levels, Scale
from patchyard.storage.cache import Array
from patchyard.storage.readers.images import Collection, Scattered
from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.errors import InputError
from patchyard.tasks.planning.planner import Planner

_SAMPLE = 32  # images from which black and white are judged
_STANDARDISING = {"sparse", "gabor", "texture-shape", "precomputed", "combined"}
_REMEDY = "to the values of black and white, as in levels = [0, 1]"


def file_scale(collection: Collection, also: Iterable[int] = ()) -> Scale:
    """From a sample of the images as their files hold them, and from the rows `also`."""
    step = max(1, len(collection) // _SAMPLE) if collection.seekable else 1
    rows: Array = np.unique([*range(0, len(collection), step)[:_SAMPLE], *also])
    return Scale.of(Scattered.of(collection, rows, collection.colour).read())


def planned_file_scale(planner: Planner, name: str, also: Iterable[int] = ()) -> Scale:
    collection, rows = planner.collection(planner.study.source(name)), tuple(also)
    return planner.opened(("scale", name, rows), lambda: file_scale(collection, rows))


def analysed_scale(planner: Planner, name: str, also: Iterable[int] = ()) -> Scale:
    """That of a dataset's pixels once its keys have been applied."""
    dataset = planner.study.source(name)
    if dataset.levels or dataset.prepare:
        return Scale.between(EIGHT_BIT)
    return planned_file_scale(planner, name, also)


def plan_levels(planner: Planner, name: str, also: Iterable[int] = ()) -> Levels:
    """Black and white of the analysed pixels, for whoever is to see them: a network or a person."""
    scale = analysed_scale(planner, name, also)
    if scale.levels is None:
        raise InputError(
            f"datasets.{planner.study.origin(name)} has values from {scale}, which does not tell "
            f'what is black and what is white. Set its "levels" {_REMEDY}.'
        )
    return scale.levels


def depends_on_scale(settings: Representation) -> bool:
    """Whether images give other features when all their values are multiplied.

    A network without `levels` is given each dataset's own black and white.
    """
    if isinstance(settings, Network):
        return settings.levels is not None
    return settings.type not in _STANDARDISING


def check_scales(planner: Planner, place: str, section: AnalysisSection) -> None:
    """Refuse an analysis that would carry what it learns on one scale over to another."""
    study = planner.study
    used = study.with_parts(study.select(section.named_features))
    dependent = [name for name, settings in used.items() if depends_on_scale(settings)]
    if not section.datasets or not dependent:
        return
    first, *others = section.datasets.values()
    learns = any(each.learns_from == "dataset" or study.parts(name) for name, each in used.items())
    if learns and (reference := study.source(first).reference):
        others.append(reference)
    for name in [first, *others]:
        for features in dependent:
            if study.source(name).levels and isinstance(used[features], Network):
                raise InputError(
                    f'{place}: datasets.{name} and features.{features} both have "levels". Keep '
                    "those of the dataset."
                )
    for other in others:
        if other == first:
            continue
        scales = analysed_scale(planner, first), analysed_scale(planner, other)
        if not scales[0].is_like(scales[1]):
            raise InputError(
                f"{place}: datasets.{first} has values from {scales[0]} and datasets.{other} from "
                f'{scales[1]}, so {dependent[0]} cannot compare them. In both, set "levels" '
                f"{_REMEDY}."
            )
