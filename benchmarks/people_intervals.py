"""Whether the intervals of choices and observers hold, on simulated subjects who differ.

Each run draws new subjects and new stimuli, and fits every readout or learner again. A figure's
true value is its mean over the runs, and the width that it needs is 3.92 of its deviations there.
Run it with `python -m benchmarks.people_intervals [PART] [RUNS]`, for one of `PARTS`.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special, stats

from patchyard.methods import stimulus_means
from patchyard.methods.behaviour import agreement
from patchyard.methods.behaviour.bootstrap import Resampling, jackknife_error, mean_rate
from patchyard.methods.behaviour.detection import detect
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import mean
from patchyard.methods.behaviour.stimuli import ceiling, correlate, split_half
from patchyard.methods.behaviour.summary import subject_mean_interval
from patchyard.methods.choices import refitting, space
from patchyard.methods.choices.baselines import other_people
from patchyard.methods.choices.ceiling import explained, loss_ceiling
from patchyard.methods.choices.cells import TrialCells
from patchyard.methods.choices.readouts import TrainingSet
from patchyard.methods.choices.scores import Scoring
from patchyard.methods.decisions.psychometric import CurveFamily, resampled_counts
from patchyard.methods.decisions.strength import Axis
from patchyard.methods.intervals import pairs_among
from patchyard.methods.learners import load_learner
from patchyard.methods.learners.space import normalise
from patchyard.methods.learners.validation import assign_folds, cross_validate

STIMULI, FOLDS, RESAMPLES = 120, 4, 200
DESIGNS = {  # subjects and groups
    "3 subjects": (3, STIMULI),
    "4 groups": (16, 4),
    "3 subjects and 4 groups": (3, 4),
    "16 subjects": (16, STIMULI),
}


@dataclass(frozen=True)
class Experiment:
    """Everyone sees everything. Tables are (subject, stimulus)."""

    classes: np.ndarray
    groups: np.ndarray
    features: np.ndarray
    """(model, stimulus, feature), all equally good."""
    response: np.ndarray
    rt: np.ndarray
    resampling: Resampling

    @property
    def right(self):
        return 1.0 * (self.response == self.classes)

    @property
    def trials(self):
        """Each trial's subject and stimulus."""
        return np.divmod(np.arange(self.rt.size), STIMULI)

    def measured(self, subjects):
        own = np.where(subjects[:, None], self.rt, np.nan)
        return [Panel.of_table(own)]


def experiment(seed, subjects, groups, answers, models=2):
    """Stimuli of a group are alike. Subjects differ in skill, bias, speed and what they heed."""
    rng = np.random.default_rng(seed)
    classes, group = np.arange(STIMULI) % answers, np.arange(STIMULI) * groups // STIMULI
    hidden = rng.normal(size=(STIMULI, answers)) + rng.normal(0, 0.5, (groups, answers))[group]
    evidence = 2 * np.eye(answers)[classes] + hidden
    quirks = rng.normal(size=(models, STIMULI, answers))
    heeded = np.einsum("sm,mik->sik", rng.normal(0, 0.3 / models**0.5, (subjects, models)), quirks)
    logits = (evidence + heeded) * rng.lognormal(0, 0.3, (subjects, 1, 1))
    logits += rng.normal(0, 0.3, (subjects, 1, answers))
    response = np.argmax(logits + rng.gumbel(size=logits.shape), axis=-1)
    ease = special.softmax(logits, axis=-1).max(axis=-1)
    rt = rng.lognormal(rng.normal(0, 0.3, (subjects, 1)) - ease, 0.3)
    resampling = Resampling(subjects, classes, RESAMPLES, (seed,), group)
    return Experiment(classes, group, evidence + 0.7 * quirks, response, rt, resampling)


def _three(estimate):
    return np.array([estimate.value, *estimate.interval()]).ravel()


def _correlated(estimate):
    return np.array([estimate.value, *estimate.fisher_interval()]).ravel()


def held_out(drawn, readout):
    """log P and predicted times of each model and then its floor, and other people's losses."""
    (subject, stimulus), response = drawn.trials, drawn.response.ravel()
    codes = stimulus, 0 * stimulus, drawn.classes[stimulus], response
    cells = TrialCells.of(*codes, drawn.features.shape[-1], drawn.classes, drawn.groups)
    distances = [space.squared_distances(each, each) for each in drawn.features]
    coordinates = [space.coordinates(each, *space.learn_space(each)) for each in distances]
    log_p = np.empty((len(coordinates) + 1, *cells.counts.shape))
    times, others = np.empty(log_p.shape[:2]), np.empty((3, len(response)))
    for fold in range(FOLDS):
        tested = np.arange(STIMULI) * FOLDS // STIMULI == fold
        means = Panel.of_table(np.where(tested, np.nan, drawn.rt)).means()[:, None]
        training = TrainingSet(cells.only(~tested), ~tested, means, np.zeros(1, bool))
        if readout == "informed":
            rows = [training.informed(x, training.read(x)[0]) for x in coordinates]
            rows.append(training.by_class())
            given = np.exp(rows[-1].log_p), subject, response, tested, np.random.default_rng(fold)
            others[:, tested[stimulus]] = other_people(cells, *given)
        else:
            rows = [training.people(*training.read(x)) for x in coordinates]
            rows.append(training.featureless()[1])
        log_p[:, tested] = [row.log_p[tested] for row in rows]
        times[:, tested] = [row.measures[tested, 0] for row in rows]
    return log_p, times, others


def choices(seed, subjects, groups):
    drawn = experiment(seed, subjects, groups, answers=4, models=3)
    drawn.features[2] = np.random.default_rng([seed, 1]).normal(size=(STIMULI, 4))
    (subject, stimulus), response = drawn.trials, drawn.response.ravel()
    scoring, right = Scoring(subject, stimulus, drawn.resampling), drawn.right.ravel()
    log_p, times, others = held_out(drawn, "informed")
    loss = scoring.means(np.vstack([-log_p[:, stimulus, response], others[:2]]))
    least, status = loss_ceiling(loss[3], loss[4], loss[5], mean(others[2]))
    r = correlate([*map(Panel.shared, times)], [Panel.of_table(drawn.rt)], drawn.resampling)[:, 0]
    r, compared = refitting.correlation(r), refitting.loss_comparison(loss, FOLDS)
    model_right = 1.0 * (drawn.features[0].argmax(axis=1) == drawn.classes)[None, stimulus]
    return {
        "log loss": _three(loss[0]),
        "difference in log loss": _three(compared[0] - compared[1]),
        "gain in log loss": _three(compared[3] - compared[0]),
        "the same, of noise": _three(compared[3] - compared[2]),
        "ceiling of log loss": _three(least),
        "explained": _three(explained(compared[0], loss[3], least, status)[0]),
        "accuracy": _three(scoring.means(right[None])),
        "model's accuracy": _three(scoring.means(model_right)),
        "κ between people": _three(scoring.mutual_kappa(right, 0 * subject)),
        "κ with a model": _three(scoring.model_kappa(right, model_right, 0 * subject)),
        "r": _correlated(r[0]),
        "difference in r": _three(r[0] - r[1]),
        "gain in r": _three(r[0] - r[3]),
        "baseline's r": _correlated(r[3]),
        "ceiling of r": np.ravel(ceiling(split_half(drawn.measured, drawn.resampling))),
    }


def hyperplanes(drawn, seed):
    """(model, subject, stimulus): held-out distances from each subject's prototype learner."""
    rng, found = np.random.default_rng(seed), []
    folds = [assign_folds(drawn.groups, drawn.classes, FOLDS, 2, rng) for _ in drawn.rt]
    for x in drawn.features:
        # Unit length would turn two features into an angle, so more are added that say nothing.
        wide = np.hstack([x, rng.normal(0, 0.5, (STIMULI, 20))])
        fit = partial(cross_validate, load_learner("prototype"), normalise(wide @ wide.T)[0])
        answers = np.eye(2)[drawn.response]
        found.append([fit(*each).distance for each in zip(answers, folds, strict=True)])
    return np.array(found)


def observers(seed, subjects, groups):
    drawn = experiment(seed, subjects, groups, answers=2)
    (subject, stimulus), right = drawn.trials, drawn.right.ravel()
    distance, resampling = hyperplanes(drawn, seed), drawn.resampling
    panels = [Panel.of_table(np.abs(each)) for each in distance]
    r = correlate(panels, [Panel.of_table(drawn.rt)], resampling)[:, 0]
    wrong = 1.0 * ((distance > 0) != drawn.response)
    error = mean_rate(wrong, np.ones(wrong.shape), resampling)
    model_right = 1.0 * ((distance[0] > 0) == drawn.classes).ravel()

    def by_subject(kept):
        own, sides = (
            np.where(kept[stimulus], right, np.nan),
            np.eye(2)[drawn.classes] * kept[:, None],
        )
        return np.column_stack(
            [
                drawn.right[:, kept].mean(axis=1),
                detect(drawn.right @ sides, np.ones(drawn.rt.shape) @ sides).d_prime,
                agreement.model_consistency(own, model_right, subject, 0 * subject, subjects),
                agreement.mutual_error_consistency(own, subject, stimulus, 0 * subject, subjects),
            ]
        )

    whole, (sets, freedom) = by_subject(np.ones(STIMULI, bool)), resampling.left_out()
    errors = jackknife_error(whole, np.array([by_subject(~each) for each in sets]))
    means = {
        name: subject_mean_interval(whole[:, i], errors[i], freedom, of_pairs="people" in name)
        for i, name in enumerate(["accuracy", "d′", "κ with a model", "κ between people"])
    }
    return means | {
        "learner's error": _three(error[0]),
        "difference in error": _three(error[0] - error[1]),
        "r": _correlated(r[0]),
        "difference in r": _three(r[0] - r[1]),
        "ceiling of r": np.ravel(ceiling(split_half(drawn.measured, resampling))),
    }


def curves(seed, subjects, groups):
    """The pooled curve of subjects, and of groups of stimuli, that differ in their thresholds."""
    rng, group = np.random.default_rng(seed), np.arange(STIMULI) * groups // STIMULI
    subject, stimulus = np.divmod(np.arange(subjects * STIMULI), STIMULI)
    axis, place = Axis.of(1.0 * (stimulus % 6), "linear")
    middle = rng.normal(2.5, 0.4, subjects)[subject] + rng.normal(0, 0.4, groups)[group[stimulus]]
    right = 1.0 * (rng.random(len(place)) < 0.25 + 0.73 * special.ndtr(place - middle))
    resampling = Resampling(subjects, np.zeros(STIMULI, int), RESAMPLES, (seed,), group)
    redrawn = resampled_counts(subject, stimulus, place, right, 6, resampling)
    counts = np.bincount(place, right), 1.0 * np.bincount(place)
    fit = CurveFamily.of(axis, *counts, 0.25, None).fit(*counts, RESAMPLES, rng, redrawn)
    ends = "", "_low", "_high"
    return {name: [getattr(fit, name + end) for end in ends] for name in ("threshold", "width")}


def coverage(analysis, runs):
    print(f"| {analysis.__name__} | {' | '.join(DESIGNS)} |\n|---|{'---|' * len(DESIGNS)}")
    columns = [[analysis(seed, *sizes) for seed in range(runs)] for sizes in DESIGNS.values()]
    for name in columns[0][0]:
        cells = [_covered(np.array([run[name] for run in each])) for each in columns]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _covered(runs):
    """The share that cover, and their median width over the need."""
    value, low, high = runs[~np.isnan(runs).any(axis=1)].T
    if len(value) < 20:
        return f"defined in {len(value)}"
    covered = np.mean((low <= value.mean()) & (value.mean() <= high))
    text = f"{covered:.0%}, ×{np.median(high - low) / (3.92 * value.std()):.1f}"
    return text + f" (in {len(value)})" * (len(value) < len(runs))


def has_winner(score):
    """Whether the highest score leads every other, as the report requires."""
    best = int(np.argmax(score.value))
    low = (score[best] - score).interval(comparisons=pairs_among(len(score.value)))[0]
    return bool(np.all(np.delete(low, best) > 0))


def _winners(seed, subjects, groups):
    """In choices and in observers, and whether noise seems to add to the class in choices."""
    drawn = experiment(seed, subjects, groups, answers=4, models=12)
    (subject, stimulus), response = drawn.trials, drawn.response.ravel()
    scoring = Scoring(subject, stimulus, drawn.resampling)
    fit = scoring.means(held_out(drawn, "people")[0][:-1, stimulus, response])
    found = [has_winner(refitting.loss_comparison(fit, FOLDS))]
    drawn.features[:] = np.random.default_rng([seed, 1]).normal(size=drawn.features.shape)
    loss = scoring.means(-held_out(drawn, "informed")[0][:, stimulus, response])
    gain = refitting.loss_comparison(loss[-1] - loss[:-1], FOLDS)
    helps = np.any(gain.interval(comparisons=12)[0] > 0)
    drawn = experiment(seed, subjects, groups, answers=2, models=12)
    panels = [Panel.of_table(np.abs(each)) for each in hyperplanes(drawn, seed)]
    r = correlate(panels, [Panel.of_table(-drawn.rt)], drawn.resampling)[:, 0]
    return *found, has_winner(r), helps


def winners(runs):
    for name in ("3 subjects", "4 groups", "16 subjects"):
        counts = np.sum([_winners(seed, *DESIGNS[name]) for seed in range(runs)], axis=0)
        print(
            f"{name}, 12 equal models, {runs} runs: a winner in {counts[0]} of choices and "
            f"{counts[1]} of observers; one of 12 of noise adds to the class in {counts[2]}",
            flush=True,
        )


def _sparse(seed, each, effect):
    """100 stimuli with about 10 answers each: the true effects' r, and the ceiling's three."""
    rng, subjects = np.random.default_rng(seed), 1000 // each
    true = rng.normal(size=100)
    table = effect * true + rng.normal(size=(subjects, 100)) + rng.normal(0, 2, (subjects, 1))
    table[rng.random(table.shape).argsort(axis=1) >= each] = np.nan
    reached = stats.spearmanr(true, stimulus_means(table), nan_policy="omit").statistic
    resampling = Resampling(subjects, np.zeros(100, int), 100, (seed,))
    halves = split_half(
        lambda own: [Panel.of_table(np.where(own[:, None], table, np.nan))],
        resampling.among(*np.nonzero(~np.isnan(table))),
    )
    return reached, halves.value.item(), *np.ravel(ceiling(halves))


def ceilings(runs):
    for each in (2, 4):
        for effect in (0, 0.5, 1.5):
            found = np.array([_sparse(seed, each, effect) for seed in range(runs)])
            (reached, halves, value), (low, high) = found[:, :3].mean(axis=0), found[:, 3:].T
            true = reached if effect else 0
            print(
                f"{each} stimuli a subject, effect {effect}: the true effects reach {reached:.3f}; "
                f"split-half r {halves:.3f}; ceiling {value:.3f}, which covers in "
                f"{np.mean((low <= true) & (true <= high)):.0%}",
                flush=True,
            )


PARTS = {
    "choices": partial(coverage, choices),
    "observers": partial(coverage, observers),
    "curves": partial(coverage, curves),
    "winners": winners,
    "ceilings": ceilings,
}

if __name__ == "__main__":
    for part in sys.argv[1:2] or PARTS:
        PARTS[part](int(sys.argv[2]) if sys.argv[2:] else 200)
