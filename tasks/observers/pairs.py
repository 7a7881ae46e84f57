"""The stages and the writers of one pair of classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from patchyard.storage.cache import Array, slices
from patchyard.studies.observers import Observers
from patchyard.tasks.features.encoding import Encoding
from patchyard.tasks.images.decoding import Images
from patchyard.tasks.observers.behaviour import write_behaviour, write_condition
from patchyard.tasks.observers.correlations import write_correlations, write_recovery
from patchyard.tasks.observers.design import PairedDesign
from patchyard.tasks.observers.fits import SubjectFits, plan_fits, write_fits
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.observers.pictures import (
    read_normals,
    write_decision_images,
    write_examples,
    write_plane,
)
from patchyard.tasks.observers.sources import PairSources
from patchyard.tasks.observers.spaces import Validation, plan_space, plan_truth, write_truth
from patchyard.tasks.observers.trials import BLOCK, PairTrials, plan_answered, plan_simulated
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit


@dataclass(frozen=True)
class Analysis:
    """What all pairs share."""

    section: Observers
    design: PairedDesign
    kept: Stage | None
    """People's answers in the cache."""
    images: Images | None
    encodings: Mapping[str, Encoding]
    """The representations that are compared."""
    pixels: Mapping[str, str]
    """The one of them that gives each variable of decision images."""
    generating: tuple[str, Encoding] | None
    """The representation that simulated observers use."""
    colour: Images | None = None
    """The images in colour, if they have any and a representation sees it."""

    @property
    def learners(self) -> Sequence[str]:
        return self.section.learners if self.images else []

    @property
    def choices(self) -> bool:
        return "error" in self.design.measures

    @property
    def sizes(self) -> dict[str, int]:
        most = max(map(len, self.design.pairs))
        return {"component": most - 1, "fold": min(self.section.folds, most)}

    @property
    def conditions(self) -> dict[str, tuple[int, int]]:
        """By label, the column and the value of each condition that is reported apart."""
        return {
            f"{name}={value}": (column, code)
            for column, (name, values) in enumerate(self.design.conditions.items())
            for code, value in enumerate(values)
            if name in (self.section.by or ())
        }


class PairPlan:
    def __init__(self, planner: Planner, analysis: Analysis, index: int) -> None:
        design, section, seed = analysis.design, analysis.section, planner.study.seed
        self._analysis, self._index, self._seed = analysis, index, seed
        self._pair = pair = design.pairs[index]
        ways = [Validation.of(section, learner, seed, pair) for learner in analysis.learners]
        self._spaces = {
            name: plan_space(planner, encoding, design.rows, pair)
            for name, encoding in analysis.encodings.items()
        }
        self._truths = {
            name: [plan_truth(planner, space, pair, way) for way in ways]
            for name, space in self._spaces.items()
        }
        self.needs = [*self._spaces.values(), *(t for each in self._truths.values() for t in each)]
        self._generating: Stage | None = None
        self.trials = self._plan_trials(planner, pair)
        self._fits: dict[str, list[SubjectFits]] = {name: [] for name in self._spaces}
        if self.trials:
            self.needs.append(self.trials.stage)
        if self.trials and analysis.choices:
            for name, space in self._spaces.items():
                for way in ways:
                    stage, fitted = plan_fits(
                        planner, space, self.trials, design.subjects, pair, way
                    )
                    self.needs.append(stage)
                    self._fits[name].append(fitted)

    def _plan_trials(self, planner: Planner, pair: Pair) -> PairTrials | None:
        section, design = self._analysis.section, self._analysis.design
        if section.simulate and self._analysis.generating:
            space = plan_space(planner, self._analysis.generating[1], design.rows, pair)
            way = Validation.of(section, section.simulate.learner, self._seed, pair)
            self._generating = plan_truth(planner, space, pair, way)
            self.needs.append(self._generating)
            return plan_simulated(planner, section.simulate, self._generating, pair)
        if design.answers is None or self._analysis.kept is None:
            return None
        return plan_answered(planner, self._analysis.kept, design.answers, pair)

    def normals(self, features: str) -> partial[Array]:
        """The call that reads this representation's normals, once `needs` are finished."""
        truths = [truth.entry for truth in self._truths[features]]
        return partial(read_normals, truths, self._fits[features])

    def writers(self) -> Iterator[Unit]:
        if self._analysis.images:
            yield from self._models()
            yield from self._pictures(self._analysis.images)
        if self.trials:
            yield from self._statistics(self.trials)

    def _models(self) -> Iterator[Unit]:
        pair, sizes, design = self._pair, self._analysis.sizes, self._analysis.design
        for features, (name, space) in enumerate(self._spaces.items()):
            cell = {"features": features, "pair": self._index}
            truths = [truth.entry for truth in self._truths[name]]
            yield Unit(partial(write_truth, space.entry, truths, pair, sizes, cell))
            for block in slices(len(design.subjects), BLOCK) if self._fits[name] else ():
                run = partial(write_fits, self._fits[name], pair, sizes["fold"], cell, block)
                cells = (block.stop - block.start) * len(design.rows) * len(truths)
                yield Unit(run, 0.15 + 1e-7 * cells, 100 * cells)

    def _pictures(self, images: Images) -> Iterator[Unit]:
        pair, index, colour = self._pair, self._index, self._analysis.colour
        yield Unit(partial(write_examples, "example_pixels", images.array, pair, index))
        if colour:
            yield Unit(partial(write_examples, "example_colour", colour.array, pair, index))
        for variable, name in self._analysis.pixels.items():
            array = (colour if colour and variable == "decision_colour" else images).array
            normals = self.normals(name)
            run = partial(write_decision_images, variable, array, pair.rows, normals, index)
            yield Unit(run, memory=1 << 26)
        if index == 0:
            space = next(iter(self._spaces.values()))
            yield Unit(partial(write_plane, space.entry, pair.classes, self._analysis.learners))

    def _statistics(self, trials: PairTrials) -> Iterator[Unit]:
        analysis, design, section = self._analysis, self._analysis.design, self._analysis.section
        sources = PairSources(
            self._index,
            self._pair,
            len(design.subjects),
            trials.stage.entry,
            design.measures,
            [list(design.conditions).index(column) for column in section.control or ()],
            self._seed,
            section.resamples,
            (len(self._spaces), len(analysis.learners)),
            [truth.entry for each in self._truths.values() for truth in each],
            [fitted for each in self._fits.values() for fitted in each],
            identified=analysis.images is not None or len(self._pair) > 2,
        )
        subjects, stimuli = sources.shape
        one_table = section.resamples * stimuli * (2e-7 + 2e-10 * subjects)
        tables = len(sources.truths) + len(design.measures)
        memory = 3 * trials.stage.nbytes + 48 * subjects * stimuli * (len(sources.fits) + 5)
        memory += 100 * section.resamples * len(sources.truths) * len(design.measures) + (1 << 24)
        seconds = 0.1 + 5 * len(design.measures) * one_table + 1e-2 * subjects
        yield Unit(partial(write_behaviour, sources), seconds, memory)
        if sources.truths:
            yield Unit(partial(write_correlations, sources), 0.2 + 3 * tables * one_table, memory)
        for condition, (column, value) in enumerate(analysis.conditions.values()):
            run = partial(write_condition, sources, condition, column, value)
            yield Unit(run, 0.1 + tables * one_table / 2 + 1e-2 * subjects, memory)
        if self._generating and analysis.generating and analysis.generating[0] in self._spaces:
            name = analysis.generating[0]
            features, space = list(self._spaces).index(name), self._spaces[name].entry
            yield Unit(partial(write_recovery, sources, features, space, self._generating.entry))
