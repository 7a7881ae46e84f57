"""The least log loss that any model could have, and the share of the way to it that one goes.

Other people's answers to a stimulus predict a person only as well as they are many, and a good
model beats nine of them. So they are no ceiling, but they show where it is. The gain of n others
over the class is about G·n/(n + a), which is Spearman and Brown's law. The gains of all the others
and of half of them therefore give G, the gain of knowing how everyone would answer.
"""

import numpy as np

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.behaviour.bootstrap import Estimate, first_order
from patchyard.methods.behaviour.means import ratio

DEFINED = "done"
NOBODY_ELSE = "no stimulus has two people's answers"
NO_GAIN = "other people cannot be told from the class"
TOO_FEW = "the answers are too few to place the ceiling"
PASSED = "a model passes the ceiling"
UNFITTED = "no such model"


def loss_ceiling(
    by_class: Estimate, people: Estimate, fewer: Estimate, share: float
) -> tuple[Estimate, str]:
    """The ceiling in nats and `DEFINED`, or else NaN and the reason.

    `fewer` is the loss of `people` when it is left only this share of the others' answers.
    """
    gain, lesser = by_class - people, by_class - fewer
    # Above 0, the gain is levelling off. Where it still grows in step with n, G could be anything.
    bend = lesser - gain.map(lambda each: share * each)
    if np.isnan(people.value):
        status = NOBODY_ELSE
    elif not gain.interval()[0] > 1e-9:
        status = NO_GAIN
    elif not bend.interval()[0] > 1e-9:
        status = TOO_FEW
    else:
        limit = first_order(lambda g, h, b: (1 - share) * g * h / b, gain, lesser, bend)
        ceiling = by_class - (limit if limit.value > gain.value else gain)
        if ceiling.value >= 0:
            return ceiling, DEFINED
        status = TOO_FEW
    return people.map(lambda each: np.full(np.shape(each), np.nan)), status


def explained(
    model: Estimate, floor: Estimate, ceiling: Estimate, status: str
) -> tuple[Estimate, Array]:
    """Each model's share of the way from its floor's loss to the ceiling's, and why it has none."""

    def share(loss: Floats, start: Floats, end: Floats) -> Floats:
        return ratio(start - loss, start - end)

    found = first_order(share, model, floor, ceiling)
    passed = (model.value < ceiling.value) | (floor.value <= ceiling.value)
    reasons = np.select([np.isnan(model.value), passed], [UNFITTED, PASSED], status)
    value = np.where(reasons == DEFINED, found.value, np.nan)
    return Estimate(value, found.resampled, found.samples), reasons.astype(object)
