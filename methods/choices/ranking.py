"""Which models may be set against each other, and which may stand for an observer."""

from collections.abc import Sequence

import numpy as np

from patchyard.methods.arrays import Floats

KNOWS_CLASS = "informed"
"""The readout that is told the true class. It has no accuracy, κ or disagreements of its own."""


def best_and_rival(loss: Floats, readouts: Sequence[str]) -> list[tuple[int, int]]:
    """The places in (features, readout) of the observer with the least loss, and of its rival.

    The rival has other features, and the same readout if any has. Either may be lacking.
    """
    places = [divmod(int(flat), len(readouts)) for flat in np.argsort(loss, None, kind="stable")]
    ranked = [at for at in places if readouts[at[1]] != KNOWS_CLASS and not np.isnan(loss[at])]
    rivals = [at for at in ranked if at[0] != ranked[0][0]]
    rivals.sort(key=lambda at: at[1] != ranked[0][1])
    return ranked[:1] + rivals[:1]
