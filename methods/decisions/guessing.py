"""How often a guess is right: where a psychometric function starts."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from patchyard.methods.arrays import Booleans, Integers
from patchyard.methods.behaviour.means import tally

_RARE = 0.1  # of an even share of the trials, below which a true class may be a slip
_ENOUGH = 10  # errors for each class, after which an answer that was on offer has been given


def guess_rate(
    truth: Integers, response: Integers, names: Sequence[str], parts: Mapping[str, Booleans]
) -> float:
    """One over the number of true classes. A stray key is a wrong answer, and no alternative.

    `truth` is -1 where it is unknown. Raises ValueError if the answers suggest other alternatives
    than those classes, in all trials or in one of the named `parts` of them.
    """
    shown = tally((truth,), (len(names),))
    classes, wrong = shown > 0, response != truth
    count = int(classes.sum())
    errors = tally((response[wrong],), shown.shape)
    if count < 2 or errors[~classes].sum() > errors[classes].sum() / (2 * count):
        foil = names[int(np.argmax(errors * ~classes))]
        raise ValueError(
            f"{errors[~classes].sum():,.0f} of {errors.sum():,.0f} wrong answers, such as "
            f'"{foil}", are no true class, so there may have been more alternatives than {count}'
        )
    rarest = int(np.argmin(np.where(classes, shown, np.inf)))
    if shown[rarest] < _RARE * shown.sum() / count:
        raise ValueError(
            f'"{names[rarest]}" is the true class of only {shown[rarest]:,.0f} of '
            f"{shown.sum():,.0f} trials, so it may not have been one of {count} alternatives"
        )
    confused = tally((truth, response), (len(names), len(names)))[classes][:, classes]
    sets = connected_components(confused, directed=False)[1]
    if np.sum(np.bincount(sets) > 1) > 1:
        raise ValueError(
            f"the {count} classes fall into sets that are never confused, so not all may have "
            "been on offer at once"
        )
    for name, inside in parts.items():
        offered = np.isin(np.flatnonzero(classes), [truth[inside], response[inside]]).sum()
        if offered < count and wrong[inside].sum() >= _ENOUGH * count:
            raise ValueError(f"only {offered} of the {count} classes occur with {name}")
    return 1 / count
