"""Simulated learners: whether their own rule wins, and whether features of noise ever do.

Run it with `python -m benchmarks.learning_recovery`, or name one table: `recovery` or `noise`.
"""

import sys

import numpy as np

from tests.simulated_learning import RULES, Experiment

RECOVERIES, NULLS = 8, 200
NOISE = {
    "images of their own": Experiment(16, 72, 24),
    "96 shared images": Experiment(16, 72, 24, shared=96),
    "12 shared images, 8 times each": Experiment(16, 72, 24, shared=12),
    "images of their own, and all guess, with biases": Experiment(16, 72, 24, guessers=1),
}


def recovery():
    print("| Rule | Comes first | Surely first | Accuracy |\n|---|---|---|---|")
    for rule in RULES:
        blurs = [(4, 2), (2, 4), (4, 8), (8, 4)]
        runs = [Experiment().recovery(rule, blurs[run % 4], run) for run in range(RECOVERIES)]
        first, surely, right = np.sum(runs, axis=0)
        counts = f"{first:.0f} of {len(runs)} | {surely:.0f} of {len(runs)}"
        print(f"| `{rule}` | {counts} | {right / len(runs):.1%} |", flush=True)


def noise():
    print("| Design | Beats `curve` | Beats `habit` | Beats rote |\n|---|---|---|---|")
    for name, experiment in NOISE.items():
        shares = np.mean([experiment.with_noise(run) for run in range(NULLS)], axis=0)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    for table in sys.argv[1:] or ("recovery", "noise"):
        {"recovery": recovery, "noise": noise}[table]()
