"""Who saw what: the stimuli, their folds, the conditions, and the images that nobody saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchyard.methods.learners.validation import assign_folds
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array
from patchyard.storage.files.limits import TABLE_ROWS, check_count
from patchyard.storage.readers.images import Collection
from patchyard.studies.choices import Choices, RaceSimulation
from patchyard.studies.errors import InputError
from patchyard.tasks.choices.reading import MAX_ANSWERS, read_choices
from patchyard.tasks.choices.saved import SavedModel, read_saved
from patchyard.tasks.choices.sources import ChoiceTrials, Scope
from patchyard.tasks.trials.reading import Observations, coded, simulated_observations

FEWEST_GROUPS = 4  # so that a training set can leave one out
MAX_SUBJECTS = 20_000
MAX_CONDITIONS = 100
MAX_CELLS = 1 << 23  # stimuli × conditions of `control` × answers
MAX_CHOICES = 1 << 27  # trials × answers


@dataclass(frozen=True)
class ChoiceDesign:
    observed: Observations
    trials: ChoiceTrials | None
    """People's. Workers draw simulated ones."""
    count: int
    """The number of trials."""
    cells: int
    """About how many there are."""
    images: Mapping[str, Array]
    """The rows, classes, groups and folds of the stimuli, and then of the candidates."""
    identified: bool
    """Whether stimuli are more than the names of their classes."""
    scopes: Mapping[str, tuple[str, Scope]]
    """By label, the columns and the scope of each condition that is reported apart."""
    saved: Mapping[str, SavedModel]
    content: str
    """A hash of the answers, without their conditions."""
    warnings: Sequence[str]
    preview: Sequence[str]

    @property
    def stimuli(self) -> int:
        return len(self.observed.stimuli)

    @property
    def folds(self) -> int:
        """0 if nothing can be held out."""
        groups = len(np.unique(self.images["groups"][: self.stimuli]))
        enough = self.identified and groups >= FEWEST_GROUPS
        return int(self.images["folds"].max()) + 1 if enough else 0

    @property
    def truths(self) -> Array:
        """The classes that are true on some trial."""
        found = np.unique(self.trials.truth if self.trials else self.observed.true_class)
        return found[found >= 0]

    @property
    def has_truth(self) -> bool:
        return self.trials is None or bool(np.any(self.trials.given >= 0))


def trials_each(simulation: RaceSimulation, stimuli: int) -> int:
    return simulation.repeats * max(1, round(simulation.coverage * stimuli))


def plan_design(place: str, section: Choices, images: Collection | None, seed: int) -> ChoiceDesign:
    trials, table = None, None
    if simulation := section.simulate:
        assert images is not None
        if len(set(images.labels or ())) < 2:
            raise InputError(
                f"{place}.simulate: datasets.{section.dataset} has fewer than two classes for "
                'observers to choose from. Set its "labels".'
            )
        observed = simulated_observations(
            images, simulation.stimuli_per_class, simulation.subjects, seed
        )
        cells = len(observed.rows)
        count = simulation.subjects * trials_each(simulation, cells)
        check_count(place, count, TABLE_ROWS, "simulated trials", 'Lower "subjects" or "repeats".')
        check_count(place, len(observed.classes), MAX_ANSWERS, "classes", "Use fewer.")
    else:
        observed, table = read_choices(place, section, images, seed)
        assert isinstance(observed.answers, ChoiceTrials)
        trials = observed.answers
        condition = trials.crossed(range(len(section.control or ())))
        count = len(trials)
        cells = len(np.unique(condition.astype(np.int64) * len(observed.rows) + trials.stimulus))
    answers, split = len(observed.classes), "Split the analysis."
    check_count(place, len(observed.subjects), MAX_SUBJECTS, "subjects", 'Check "subject".')
    check_count(place, count * answers, MAX_CHOICES, "trials × answers", split)
    check_count(place, cells * answers, MAX_CELLS, "stimuli × conditions × answers", split)

    saved = {}
    if section.models:
        saved = read_saved(f"{place}.models", section, observed, images, seed)
    known = observed.true_class[observed.true_class >= 0]
    design = ChoiceDesign(
        observed,
        trials,
        count,
        cells,
        _images(section, observed, images, seed),
        images is not None or len(np.unique(known)) < len(observed.stimuli),
        _scopes(place, section, observed),
        saved,
        observed.hash_answers() if trials else "",
        [*(table.warnings if table else ()), *(each.gap for each in saved.values() if each.gap)],
        table.preview if table else (),
    )
    if (images or saved) and not design.folds:
        raise InputError(
            f"{place}: to hold stimuli out takes at least {FEWEST_GROUPS} of them, in as many "
            'groups, and more than one of a class. Check "stimulus", and any "group" of the labels.'
        )
    return design


def _images(
    section: Choices, observed: Observations, images: Collection | None, seed: int
) -> dict[str, Array]:
    rows, classes = observed.rows, observed.true_class
    names = np.array(images.groups)[rows] if images and images.groups else observed.stimuli
    groups = pd.factorize(names)[0]
    folds = assign_folds(groups, classes, section.folds, 2, generator(seed, "folds")).outer
    shown = {"rows": rows, "classes": classes, "groups": groups, "folds": folds}
    if images is None:
        return shown
    labels = np.full(len(images), -1)
    if images.labels:
        labels = coded(pd.Series(images.labels), observed.classes)[1]
    # Where the labels are the task's classes, an image of another class is no use in it.
    usable = np.isin(labels, classes) if np.array_equal(labels[rows], classes) else labels >= -1
    if np.any((labels[rows] != classes) & (labels[rows] >= 0)):
        labels = np.full(len(images), -1)
    usable[rows] = False
    chosen = generator(seed, "candidates").permutation(np.flatnonzero(usable))
    others = np.sort(chosen[: min(section.candidates, MAX_CELLS // len(observed.classes))])
    count = np.arange(len(others))
    more = others, labels[others], groups.max() + 1 + count, count % (folds.max() + 1)
    return {key: np.append(own, rest) for (key, own), rest in zip(shown.items(), more, strict=True)}


def _scopes(place: str, section: Choices, observed: Observations) -> dict[str, tuple[str, Scope]]:
    scopes: dict[str, tuple[str, Scope]] = {}
    for names in section.crossings:
        assert observed.answers is not None
        columns = [list(observed.conditions).index(name) for name in names]
        for row in np.unique(observed.answers.conditions[:, columns], axis=0).tolist():
            if min(row) >= 0:
                values = zip(names, row, strict=True)
                label = ", ".join(f"{name}={observed.conditions[name][x]}" for name, x in values)
                scopes[label] = ", ".join(names), list(zip(columns, row, strict=True))
        check_count(f"{place}.by", len(scopes), MAX_CONDITIONS, "conditions", "Name other columns.")
    return scopes
