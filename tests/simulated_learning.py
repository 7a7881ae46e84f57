"""Whole experiments of simulated learners, each on dot patterns that are drawn anew."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from patchyard.methods.intervals import pairs_among
from patchyard.methods.learning import lessons, prediction
from patchyard.methods.learning.lessons import CURVES, Lesson, rote_gram
from patchyard.methods.learning.scores import TrialMeans
from patchyard.methods.learning.simulation import simulate_learner
from patchyard.studies.learning import Learners

RULES = "prototype", "exemplar", "delta"
GRIDS = {rule: lessons.rule_grid(rule, bias=True, own_answers=True) for rule in RULES}


def blurred(dots, blur):
    """Every third pixel of the images of (pattern, dot, x or y)."""
    x, y = np.exp(-0.5 * ((np.arange(-24, 25, 3) - np.moveaxis(dots, 2, 0)[..., None]) / blur) ** 2)
    return (y.swapaxes(1, 2) @ x).reshape(len(dots), -1)


@dataclass(frozen=True)
class Experiment:
    subjects: int = 304
    training: int = 270
    test: int = 84
    shared: int = 0
    """The number of images that all subjects see. Otherwise each trial has one of its own."""
    guessers: float = 0.1

    def _patterns(self, count, rng):
        prototypes = rng.uniform(-15, 15, (3, 9, 2))
        spread = rng.choice([1.2, 2.8, 4.6])
        return prototypes[np.arange(count) % 3] + rng.normal(0, spread, (count, 9, 2))

    def learners(self, rule, blur, rng):
        """Each one's lesson, with their answers, and the patterns of its images."""
        trials, common = self.training + self.test, self._patterns(self.shared, rng)
        keys = Learners().model_dump(include={"consistency", "variability", "own_answers"})
        for _ in range(self.subjects):
            dots = common if self.shared else self._patterns(trials, rng)
            rounds = [rng.permutation(len(dots)) for _ in range(-(-trials // len(dots)))]
            shown = np.concatenate(rounds)[:trials]
            feedback = np.arange(trials) < self.training
            lesson = Lesson(0 * shown, shown, shown % 3, feedback, np.full(trials, -1), 3)
            gram = lessons.gram_of(blurred(dots, blur), shown)
            answer = simulate_learner(lesson, gram, rule, rng, guessers=self.guessers, **keys)
            yield replace(lesson, answer=answer), dots

    def recovery(self, rule, blurs, seed):
        """Whether the rule and first blur come first, and surely so; and the learners' accuracy."""
        rng, likelihoods, right = np.random.default_rng(seed), {}, []
        for lesson, dots in self.learners(rule, blurs[0], rng):
            right.append(np.mean(lesson.answer == lesson.truth))
            for blur in blurs:
                gram = lessons.gram_of(blurred(dots, blur), lesson.image)
                for name, grid in GRIDS.items():
                    found = prediction.follow(
                        lesson, lessons.rule_scores(lesson, gram, name, grid), grid
                    )
                    likelihoods.setdefault((name, blur), []).append(found.log_likelihood)
        each = np.arange(self.subjects)
        folds = each % prediction.FOLDS
        evidence = {
            model: logsumexp(own, 1, b=prediction.priors_from_others(np.array(own), folds)[folds])
            for model, own in likelihoods.items()
        }
        leads = evidence.pop((rule, blurs[0])) - np.array([*evidence.values()])
        means = TrialMeans.of(each, each, 0 * each, each, 400, seed).overall(leads)
        lead, low, _ = means.with_ends(comparisons=pairs_among(len(likelihoods)))
        return (lead > 0).all(), (low > 0).all(), np.mean(right)

    def with_noise(self, seed):
        """Whether some rule on features of noise surely beats curve, habit, and itself by rote."""
        rng = np.random.default_rng(seed)
        people = [lesson for lesson, _ in self.learners(RULES[seed % 3], 4, rng)]
        count = self.shared or self.training + self.test
        stimuli = [x.image + n * count * (not self.shared) for n, x in enumerate(people)]
        noise = rng.normal(size=(np.max(stimuli) + 1, 20))
        losses = {}
        for name, grid in CURVES.items():
            losses[name] = _losses(people, [lessons.curve_scores(x, grid) for x in people], grid)
        for rule, grid in GRIDS.items():
            for features, gram_of in (
                ("noise", partial(lessons.gram_of, noise)),
                ("rote", rote_gram),
            ):
                pairs = zip(people, map(gram_of, stimuli), strict=True)
                scores = [lessons.rule_scores(*pair, rule, grid) for pair in pairs]
                losses[rule, features] = _losses(people, scores, grid)
        gains = [losses[floor] - losses[rule, "noise"] for floor in CURVES for rule in RULES]
        gains += [losses[rule, "rote"] - losses[rule, "noise"] for rule in RULES]
        subject, every = np.arange(self.subjects).repeat(len(stimuli[0])), np.arange(len(noise))
        means = TrialMeans.of(subject, np.concatenate(stimuli), every % 3, every, 200, seed)
        sure = means.overall(np.array(gains)).interval(comparisons=len(RULES))[0] > 0
        return sure.reshape(3, -1).any(axis=1)


def _losses(people, scores, grid):
    pairs, folds = [*zip(people, scores, strict=True)], np.arange(len(people)) % prediction.FOLDS
    likelihoods = np.array([prediction.follow(*pair, grid).log_likelihood for pair in pairs])
    priors = prediction.priors_from_others(likelihoods, folds)[folds]
    found = [prediction.follow(*x, grid, p).predicted for x, p in zip(pairs, priors, strict=True)]
    answers = np.concatenate([lesson.answer for lesson in people])
    return -np.log(prediction.chance_of(np.concatenate(found), answers))
