"""False alarms and coverage of the observers' correlations, on simulated subjects who differ.

27 subjects each see 148 of 1,000 stimuli, and lapse at a rate from 0.02 to 0.35. Their reaction
time is 0.6 + lapse + N(0, 0.15) seconds, less an effect of the stimulus's true distance.
Run it with `python -m benchmarks.calibration`.
"""

import numpy as np

from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.behaviour.correlation import significance, spearman
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import mean
from patchyard.methods.behaviour.stimuli import correlate
from patchyard.methods.learners import load_learner
from patchyard.methods.learners.space import normalise
from patchyard.methods.learners.validation import assign_folds, cross_validate

SUBJECTS, STIMULI, SEEN, RUNS = 27, 1000, 148, 200
CLASSES = np.arange(STIMULI) % 2


def _run(seed: int, separation: float, features: int, effect: float) -> list[float]:
    """r, its interval and its P, and then the P of plain means over subjects."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(STIMULI, features))
    x[:, 0] += separation * (CLASSES - 0.5)
    gram, _ = normalise(x @ x.T)
    distance, rt = np.full((2, SUBJECTS, STIMULI), np.nan)
    for subject, lapse in enumerate(rng.uniform(0.02, 0.35, SUBJECTS)):
        seen = rng.permutation(STIMULI)[:SEEN]
        answers = np.eye(2)[CLASSES[seen] ^ (rng.random(SEEN) < lapse)]
        folds = assign_folds(seen, CLASSES[seen], 10, 2, rng)
        held = cross_validate(load_learner("prototype"), gram[np.ix_(seen, seen)], answers, folds)
        distance[subject, seen] = np.abs(held.distance)
        rt[subject, seen] = rng.normal(0.6 + lapse - effect * np.abs(x[seen, 0]), 0.15)
    resampling = Resampling(SUBJECTS, CLASSES, 200, (seed,))
    r = correlate([Panel.of_table(distance)], [Panel.of_table(rt)], resampling)[0, 0]
    both = np.array([r.value, spearman(mean(distance), mean(rt))])
    _, p = significance(both, np.sum(~np.isnan(mean(rt))))
    return [float(each) for each in (r.value, *r.fisher_interval(), *p)]


def main() -> None:
    for separation, features, effect in ((6, 50, 0), (10, 200, 0), (6, 50, 0.03)):
        runs = [_run(seed, separation, features, effect) for seed in range(RUNS)]
        r, low, high, p, plain = np.transpose(runs)
        true = r.mean() if effect else 0
        print(
            f"classes {separation} apart in {features} features, effect {effect} s: mean r "
            f"{r.mean():+.3f}; P < 0.05 in {np.mean(p < 0.05):.1%} of {RUNS} runs (plain means: "
            f"{np.mean(plain < 0.05):.1%}); intervals cover "
            f"{np.mean((low <= true) & (true <= high)):.1%}"
        )


if __name__ == "__main__":
    main()
