"""What a model must beat, and what it cannot: the class, and the other people."""

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.means import tally
from patchyard.methods.choices.cells import TrialCells, one_hot, sum_by

PSEUDO_COUNT = 0.5
SHRINKAGES = 2.0 ** np.arange(-2, 13)  # how many answers the class's table is worth
_SAMPLE = 1 << 18  # trials × answers that choose among them


def _totals(keys: Array, counts: Floats) -> Floats:
    """For each row, the sum over all rows with its key."""
    found, index = np.unique(keys, return_inverse=True)
    return sum_by(index, len(found), counts)[index]


def class_table(cells: TrialCells) -> Floats:
    """P (cell, answer): how the other groups' stimuli of its class and condition were answered."""
    kind = (cells.truth + 1).astype(np.int64) * cells.conditions + cells.condition
    own = cells.groups[cells.stimulus] * (kind.max() + 1) + kind
    table: Floats = _totals(kind, cells.counts) - _totals(own, cells.counts) + PSEUDO_COUNT
    table /= table.sum(axis=1, keepdims=True)
    return table


def other_people(
    cells: TrialCells, table: Floats, subject: Integers | None, response: Integers, tested: Array
) -> Floats:
    """-ln P of each answered trial of the stimuli `tested`, from the others' answers to it.

    P ∝ table·(O + a·table)/(E + a·table), where O counts the others' answers to the stimulus and E
    is what the class's `table` expects of those trials. For a stimulus with one condition, that is
    (O + a·table)/(n + a). The other stimuli choose a. Without subjects, one answer is left out.
    """
    stimulus, answers = cells.stimulus[cells.of_trial], cells.answers
    observed = cells.total(cells.counts)
    expected = cells.total(table * cells.counts.sum(axis=1, keepdims=True))

    def losses(trials: Integers, shrinkages: Floats) -> Floats:
        own, prior, said = stimulus[trials], table[cells.of_trial[trials]], response[trials]
        if subject is None:
            gave, due = one_hot(said, answers), prior
        else:
            keys = subject[trials].astype(np.int64) * len(tested) + own
            visits, visit = np.unique(keys, return_inverse=True)
            gave = tally((visit, said), (len(visits), answers))[visit]
            due = sum_by(visit, len(visits), prior)[visit]
        seen, foreseen = observed[own] - gave, (expected[own] - due).clip(0)
        odds = (prior * (seen + a * prior) / (foreseen + a * prior) for a in shrinkages)
        return np.array([np.log(p.sum(axis=1) / p[np.arange(len(said)), said]) for p in odds])

    training = ~tested[stimulus] & (response >= 0)
    others = np.unique(stimulus[training])
    sample = np.isin(stimulus, others[:: 1 + training.sum() * answers // _SAMPLE]) & training
    best = losses(np.flatnonzero(sample), SHRINKAGES).sum(axis=1).argmin()
    scored = np.flatnonzero(tested[stimulus] & (response >= 0))
    loss: Floats = losses(scored, SHRINKAGES[[best]])[0]
    return loss
