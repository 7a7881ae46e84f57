"""Who saw what: the subjects, stimuli and pairs of an analysis, and the rows that are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from patchyard.methods.behaviour.agreement import sole
from patchyard.methods.behaviour.summary import whole_task
from patchyard.storage.cache import Array
from patchyard.storage.files.limits import TABLE_ROWS, check_count
from patchyard.storage.readers.images import Collection
from patchyard.studies.errors import InputError
from patchyard.studies.observers import Observers, Simulation
from patchyard.studies.wording import quoted, some
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.trials.reading import (
    Observations,
    read_observations,
    simulated_observations,
    with_majority,
)

MAX_STIMULI = 4096  # of one pair, when learners are fitted: their Gram matrix is held whole
MAX_PAIRS = 1000
MAX_SUBJECTS = 20_000
MAX_CONDITIONS = 100
MAX_CELLS = 1 << 26  # pairs × subjects × stimuli


@dataclass(frozen=True, kw_only=True)
class PairedDesign(Observations):
    leaders: Array
    """(stimulus, class): its true class, or the answers that tie for the majority."""
    pairs: Sequence[Pair] = ()
    content: str = ""
    """A hash of the answers as read, which the choice of pairs does not change."""
    condition_hashes: Mapping[str, str] = field(default_factory=dict)
    outside: Sequence[int] = ()
    """For each pair, the trials of its stimuli that were answered with another class."""
    task: Mapping[str, Any] = field(default_factory=dict)
    """With more than two classes: the whole task's accuracy, and the errors that pairs miss."""

    @property
    def by_majority(self) -> Array:
        """Which stimuli have no true class."""
        return self.true_class < 0


def plan_design(
    place: str, section: Observers, images: Collection | None, seed: int
) -> PairedDesign:
    if not section.trials and images and images.labels is None:
        raise InputError(
            f"{place}: datasets.{section.dataset} has no labels, so there are no two classes to "
            'separate. Set its "labels", or give "trials" to use the majority\'s answers.'
        )
    if tables := section.trials or section.ratings:
        columns = list(dict.fromkeys([*(section.by or ()), *(section.control or ())]))
        observed, leaders = with_majority(place, read_observations(tables, images, columns, seed))
        design = PairedDesign(
            **vars(observed),
            leaders=leaders,
            content=observed.hash_answers(),
            condition_hashes=observed.hash_conditions(),
        )
    else:
        assert images is not None
        design = _unanswered(section.simulate, images, seed)
    design = _paired(place, section, design, images)
    count, fewer = len(design.subjects), 'Name fewer "pairs", or split the analysis.'
    check_count(place, count, MAX_SUBJECTS, "subjects", 'Check "subject", or split the analysis.')
    cells = len(design.pairs) * max(count, 1) * len(design.rows)
    check_count(place, cells, MAX_CELLS, "pairs × subjects × stimuli", fewer)
    if section.simulate:
        trials = count * sum(trials_each(section.simulate, pair) for pair in design.pairs)
        check_count(place, trials, TABLE_ROWS, "simulated trials", 'Lower "subjects" or "repeats".')
    conditions = sum(len(design.conditions[column]) for column in section.by or ())
    check_count(f"{place}.by", conditions, MAX_CONDITIONS, "conditions", "Name other columns.")
    return design


def trials_each(simulation: Simulation, pair: Pair) -> int:
    """The number of trials that one simulated observer does."""
    return simulation.repeats * max(1, round(simulation.coverage * len(pair)))


def _unanswered(simulation: Simulation | None, images: Collection, seed: int) -> PairedDesign:
    drawn = (simulation.stimuli_per_class, simulation.subjects) if simulation else (None, 0)
    observed = simulated_observations(images, *drawn, seed)
    leaders = observed.true_class[:, None] == np.arange(len(observed.classes))
    return PairedDesign(**vars(observed), leaders=leaders)


def _chosen_pairs(place: str, section: Observers, design: PairedDesign) -> list[tuple[str, str]]:
    shown = [design.classes[code] for code in np.unique(sole(design.leaders)) if code >= 0]
    for name in (name for pair in section.pairs or () for name in pair if name not in shown):
        raise InputError(
            f"{place}.pairs: no stimulus has the class {quoted(name)}. Choose from {some(shown)}."
        )
    if len(shown) < 2:
        raise InputError(
            f"{place}: the stimuli have fewer than two classes ({some(shown)}). Check their "
            'labels, and "truth" and "keep" if there are trials.'
        )
    if not section.pairs:
        check_count(place, comb(len(shown), 2), MAX_PAIRS, "pairs of classes", 'Name some "pairs".')
    return section.pairs or list(combinations(shown, 2))


def _paired(
    place: str, section: Observers, design: PairedDesign, images: Collection | None
) -> PairedDesign:
    """The design with its pairs, and without the stimuli and trials that are in none."""
    classes, ties = sole(design.leaders), design.leaders.sum(axis=1)
    groups = np.array(images.groups)[design.rows] if images and images.groups else design.stimuli
    labels, shown = set((images and images.labels) or ()), set(design.true_class.tolist())
    strange = tuple(
        c for c, name in enumerate(design.classes) if c not in shown and name not in labels
    )
    pairs = []
    for negative, positive in _chosen_pairs(place, section, design):
        codes = design.classes.index(negative), design.classes.index(positive)
        members = design.leaders[:, codes].sum(axis=1) == ties
        sides = np.select([classes[members] == code for code in codes], [0, 1], -1)
        strata = np.where(design.by_majority[members], -1, sides)
        own, rows = pd.factorize(groups[members])[0], design.rows[members]
        foils = strange if np.isin(design.true_class, codes).all() else ()
        pairs.append(Pair((negative, positive), codes, members, sides, strata, own, rows, foils))
        if images:
            _check_stimuli(f"{place}, {pairs[-1].label}", pairs[-1])

    used = np.logical_or.reduce([pair.members for pair in pairs])
    if (answers := design.answers) is not None:
        near, held, outside = np.zeros(len(answers), int), np.zeros(len(answers), int), []
        for pair in pairs:
            members, holds = pair.members[answers.stimulus], pair.holds(answers)
            near += members
            held += holds
            outside.append(int(members.sum() - holds.sum()))
        if section.trials and len(design.classes) > 2 + len(pairs[0].foils):
            task = whole_task(answers.error, near, held)
            design = replace(design, task={"task_classes": len(design.classes), **task})
        paired, kept = near > 0, held > 0
        left = {"stimulus in no pair": ~paired, "response outside the pairs": paired & ~kept}
        dropped = {**design.dropped} | {why: int(x.sum()) for why, x in left.items() if x.any()}
        if not kept.any():
            raise InputError(f'{place}: no response is a class of its pair. Check "responses".')
        answers = answers[kept]
        answers = replace(answers, stimulus=np.cumsum(used, dtype=np.int32)[answers.stimulus] - 1)
        design = replace(design, answers=answers, dropped=dropped, outside=outside)
    return replace(
        design,
        stimuli=design.stimuli[used],
        rows=design.rows[used],
        true_class=design.true_class[used],
        leaders=design.leaders[used],
        pairs=[replace(pair, members=pair.members[used]) for pair in pairs],
    )


def _check_stimuli(place: str, pair: Pair) -> None:
    remedy = 'Use fewer, with "keep" for trials or "stimuli_per_class" in a simulation.'
    check_count(place, len(pair), MAX_STIMULI, "stimuli", remedy)
    if not pair.groups.any():
        raise InputError(
            f"{place}: all {len(pair):,} stimuli are in one group, so none can be held out. "
            'Check the "group" of the dataset\'s labels.'
        )
