"""The images to look at: where a model and people differ most, and where two representations do."""

from collections.abc import Sequence

import numpy as np

from patchyard.methods.choices.ranking import KNOWS_CLASS, best_and_rival
from patchyard.methods.choices.scores import total_variation
from patchyard.storage.cache import Array, CachedArray
from patchyard.storage.results.groups import Group
from patchyard.tasks.choices.fits import FoldFits
from patchyard.tasks.choices.sources import Sources

RANKS = 20
EXAMPLES = 8
_SIDE = 256  # larger pictures are thinned to at most this


def picture_step(shape: Sequence[int]) -> int:
    return -(-max(shape[:2]) // _SIDE)


def _largest(values: Array, count: int) -> Array:
    """The places of the largest values, in order, without NaN."""
    places: Array = np.argsort(-values, kind="stable")[:count]
    return places[~np.isnan(values[places])]


def write_disputes(
    sources: Sources,
    fits: Sequence[FoldFits],
    pictures: CachedArray,
    names: Array,
    group: Group,
) -> None:
    """`names` are those of the images. The scores are in the store already."""
    trials, folds = sources.trials(), sources.folds
    loss = group.read("log_loss")
    readouts, answers = group.read("readout"), group.read("answer")
    probability = np.empty((*loss.shape, len(names), sources.answers), np.float32)
    for own, fitted in zip(probability, fits, strict=True):
        cells = sources.cells(trials, fitted.split)
        log_p = fitted.held_out("log_p", folds[cells.stimulus])[: len(own)]
        own[:] = [cells.average(np.exp(each)) for each in log_p]
    unseen = np.arange(len(names)) >= sources.stimuli
    probability[np.ix_(group.read("saved"), np.arange(len(readouts)), unseen)] = np.nan

    models = [model for model in np.ndindex(loss.shape) if readouts[model[1]] != KNOWS_CLASS]
    shape = *loss.shape, *loss.shape, RANKS
    image, answer = np.full((2, *shape), -1)
    distance, chance = np.full((2, *shape), np.nan)
    for place, first in enumerate(models):
        for second in (each for each in models[:place] if each[0] != first[0]):
            apart = total_variation(probability[first], probability[second])
            top = _largest(apart, RANKS)
            for one, other in ((first, second), (second, first)):
                where = *one, *other, slice(len(top))
                image[where], distance[where] = top, apart[top]
                answer[where] = probability[one][top].argmax(axis=1)
                chance[where] = probability[one][top].max(axis=1)
    group.write("disputed_image", np.append(names, "")[image])
    group.write("disputed_distance", distance)
    group.write("disputed_answer", np.append(answers, "")[answer])
    group.write("disputed_probability", chance)
    group.write("disputed_shown", (image >= 0) & (image < sources.stimuli))

    pictured, features = best_and_rival(loss, list(readouts)), group.read("features")
    named = [f"{features[f]}/{readouts[r]}" for f, r in pictured]
    group.write("pictured_model", [*named, "", ""][:2])
    worst = disputed = np.zeros(0, int)
    if pictured:
        best = {"features": pictured[0][0], "readout": pictured[0][1]}
        worst = _largest(group.read("mismatch", **best), EXAMPLES)
    if len(pictured) == 2:
        disputed = image[(*pictured[0], *pictured[1])][:EXAMPLES]
    group.write("mismatched_stimulus", [*names[worst], *[""] * (EXAMPLES - len(worst))])
    rows = sources.of_images("rows")
    for name, chosen in (("mismatched", worst), ("disputed", disputed[disputed >= 0])):
        step = picture_step(pictures.shape[1:])
        pixels = pictures.take(rows[chosen])[:, ::step, ::step]
        pixels = pixels if pixels.ndim == 4 else pixels[..., None]
        missing = [(0, EXAMPLES - len(chosen)), *[(0, 0)] * 3]
        group.write(f"{name}_pixels", np.pad(pixels, missing, constant_values=np.nan))
