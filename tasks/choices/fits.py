"""The fits of one representation, or of the baselines, with a unit for each outer fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from patchyard.methods.behaviour.means import ratio
from patchyard.methods.choices.baselines import other_people
from patchyard.methods.choices.personal import personal_loss
from patchyard.methods.choices.readouts import Forecast, TrainingSet
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry, Summary
from patchyard.tasks.choices.design import ChoiceDesign
from patchyard.tasks.choices.saved import SavedModel, sightings
from patchyard.tasks.choices.sources import Sources
from patchyard.tasks.choices.spaces import Rows
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGAFLOP, Stage, Unit

Reader = Callable[[], Array]
FEATURELESS = "truth", "people"  # the readouts whose floor is no baseline


@dataclass(frozen=True)
class FoldFits:
    """How a worker reads the fits.

    Their rows are the readouts; or else the baselines but `people`, and then the `FEATURELESS`.
    """

    entry: Entry
    folds: int
    split: Sequence[int] = ()
    """What `Sources.cells` takes to give the cells of these fits."""

    def evidence(self, fold: int) -> Array:
        """log P (cell, answer) of `informed`, or of `class`, with `race`.

        It is held out for the cells of this fold, and cross-fitted without them for the others.
        """
        return self.entry.summary(fold, "evidence")["evidence"]

    def held_out(self, name: str, folds: Array) -> Array:
        """(row, item, ...), with each item from the fold that held it out; NaN for a fold of -1.

        The items of `log_p` are cells, those of `measures` images, and those of `losses` trials.
        """
        parts = [self.entry.summary(fold, name)[name] for fold in range(self.folds)]
        whole = np.full((len(parts[0]), len(folds), *parts[0].shape[2:]), np.nan)
        for fold, part in enumerate(parts):
            whole[:, folds == fold] = part
        return whole


@dataclass(frozen=True)
class Fitting:
    """What the fits of one analysis share, in a plan."""

    planner: Planner
    design: ChoiceDesign
    sources: Sources
    needs: Sequence[Stage]
    race: bool

    @property
    def personal(self) -> bool:
        return self.sources.subjects > 1

    def baselines(self, statistics: Rows | None) -> tuple[FoldFits, Stage]:
        run = partial(_fit_baselines, statistics.read if statistics else None)
        return self._plan("fit baselines", run, [statistics] if statistics else [], 0)

    def readouts(
        self, names: Sequence[str], coordinates: Rows | None, fixed: Mapping[str, Rows]
    ) -> tuple[FoldFits, Stage]:
        """`fixed` has the scores of the readouts that people only calibrate."""
        readers = {name: rows.read for name, rows in fixed.items()}
        run = partial(_fit_readouts, names, coordinates.read if coordinates else None, readers)
        inputs = [*([coordinates] if coordinates else []), *fixed.values()]
        width = coordinates.width if coordinates else 0
        return self._plan("fit readouts", run, inputs, width, names, list(fixed))

    def saved(self, names: Sequence[str], model: SavedModel) -> tuple[FoldFits, Stage]:
        """Only `native` is fitted, and only for a model that saw all that people saw."""
        if model.gap:
            return self.readouts(names, None, {})
        shares = {"keys": model.keys, "shares": model.shares}
        kept = self.planner.stage("saved-answers", 1, [], shares)
        kept = kept.doing("gather trials", [Unit(partial(dict, shares))])
        run = partial(_fit_saved, names, kept.entry, model.split)
        fitting = replace(self, needs=[*self.needs, kept])
        return fitting._plan("fit readouts", run, [], 0, names, model.split, split=model.split)

    def _plan(
        self,
        step: str,
        run: Callable[..., "Fitted"],
        inputs: list[Rows],
        width: int,
        *more: object,
        split: Sequence[int] = (),
    ) -> tuple[FoldFits, Stage]:
        design, sources = self.design, self.sources
        needs = [*self.needs, *(stage for rows in inputs for stage in rows.stages)]
        identity = step, sources.control, sources.counted, sources.measures, self.race, *more
        stage = self.planner.stage("choice-fits", 3, needs, sources.seed, *identity)
        images, choices = len(design.images["rows"]), design.count * sources.answers
        cells = design.count if split else design.cells
        table = (cells + images - design.stimuli) * sources.answers
        seconds = 0.1 + 18 * (design.stimuli + 2 * width) * width**2 * GIGAFLOP / 1e9
        seconds += 2e-5 * table + 3e-7 * choices
        memory = 48 * images * width + 600 * table + 48 * choices + 200 * design.count
        each = partial(_in_fold, run, sources, split, self.race, self.personal)
        units = [Unit(partial(each, fold), seconds, memory) for fold in range(design.folds)]
        size = (40 + 4 * design.folds * self.race) * table + 32 * design.count
        return FoldFits(stage.entry, design.folds, split), stage.doing(
            step, units, summary_bytes=size
        )


class _Fold:
    def __init__(self, sources: Sources, split: Sequence[int], fold: int) -> None:
        self.sources, self.number, self.trials = sources, fold, sources.trials()
        self.cells, self.tested = sources.cells(self.trials, split), sources.folds == fold

    @cached_property
    def training(self) -> TrainingSet:
        sources, images = self.sources, np.arange(len(self.tested))
        train = ~self.tested & (images < sources.stimuli)
        means = sources.means(self.trials[train[self.trials.stimulus]], len(images))
        is_error = np.array(sources.measures) == "error"
        return TrainingSet(self.cells.only(train), train, means, is_error)

    def blank(self, log_p: float = np.nan) -> Forecast:
        measures = np.full(self.training.means.shape, np.nan)
        return Forecast(np.full(self.cells.counts.shape, log_p), measures)


Fitted = tuple[list[Forecast], Forecast | None, list[Array]]
"""The rows, the forecast that knows the class, and any further losses of the test trials."""


def _in_fold(
    fit: Callable[[_Fold], Fitted],
    sources: Sources,
    split: Sequence[int],
    race: bool,
    personal: bool,
    number: int,
) -> Summary:
    fold = _Fold(sources, split, number)
    rows, knowing, losses = fit(fold)
    answered, cells = fold.trials.response >= 0, fold.cells
    tested = fold.tested[fold.trials.stimulus[answered]]
    own = np.full(tested.sum(), np.nan)
    if knowing and personal:
        who, said = fold.trials.subject[answered], fold.trials.response[answered]
        own = personal_loss(knowing.log_p, cells.of_trial[answered], who, said, tested)
    summary = {
        "log_p": np.array([row.log_p[fold.tested[cells.stimulus]] for row in rows]),
        "measures": np.array([row.measures[fold.tested] for row in rows]),
        "losses": np.array([own, *losses]),
    }
    return summary | ({"evidence": knowing.log_p.astype(np.float32)} if race and knowing else {})


def _fit_baselines(statistics: Reader | None, fold: _Fold) -> Fitted:
    training, trials = fold.training, fold.trials
    by_class = training.by_class()
    rows = [fold.blank(-np.log(fold.cells.answers)), by_class]
    if statistics:
        x = np.zeros((len(fold.tested), 2))
        x[: fold.sources.stimuli] = statistics()
        own = x[training.train]
        # A level that differs only by rounding, as in equalised images, says nothing.
        spread = own.std(axis=0) * (own.std(axis=0) > 1e-5 * np.abs(own).max())
        x = np.nan_to_num(ratio(x - own.mean(axis=0), spread))
        rows.append(training.informed(x, training.read(x)[0]))
    subject = None if fold.sources.counted else trials.subject
    table, rng = np.exp(by_class.log_p), generator(fold.sources.seed, "other people", fold.number)
    others = other_people(fold.cells, table, subject, trials.response, fold.tested, rng)
    return [*rows, *training.featureless()], by_class, list(others)


def _fit_saved(names: Sequence[str], kept: Entry, split: Sequence[int], fold: _Fold) -> Fitted:
    model, shares = kept.summary(), np.zeros(fold.cells.counts.shape)
    rows = np.searchsorted(model["keys"], sightings(fold.trials, split))
    shares[fold.cells.of_trial] = model["shares"][rows]
    native = fold.training.given(shares)
    return [native if name == "native" else fold.blank() for name in names], None, []


def _fit_readouts(
    names: Sequence[str], coordinates: Reader | None, fixed: Mapping[str, Reader], fold: _Fold
) -> Fitted:
    """`names` may end in an `informed` that the race model alone needs."""
    training = fold.training
    found = {name: training.fixed(read()) for name, read in fixed.items()}
    if coordinates:
        x = coordinates()
        if "truth" in names and "truth" not in found:
            found["truth"] = training.truth(x)
        if {"people", "informed"} & set(names):
            roots, regressed = training.read(x)
            if "people" in names:
                found["people"] = training.people(roots, regressed)
            if "informed" in names:
                found["informed"] = training.informed(x, roots)
    return [found.get(name) or fold.blank() for name in names], found.get("informed"), []
