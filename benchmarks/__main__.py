"""Run the named benchmarks, or all, and print a table. Exit with 1 if a target is missed."""

import importlib
import sys

from threadpoolctl import threadpool_limits

BENCHMARKS = (
    "coding",
    "encoding",
    "recognition",
    "networks",
    "pretrained",
    "notebook",
    "episodes",
    "distortions",
    "labelling",
    "learners",
    "choices",
    "decisions",
    "similarity",
    "learning",
    "start",
    "dataflow",
    "growth",
    "cluster",
)


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
    print("| Work | Against | Ratio | Must reach | Measured |\n|---|---|---|---|---|")
    missed = False
    for name in names or BENCHMARKS:
        module = importlib.import_module(f"benchmarks.{name}")
        with threadpool_limits(1):
            for row in module.rows():
                target = f"{'≤' if row.at_most else '≥'} {row.target:g}" if row.target else ""
                target += "" if row.met else " MISSED"
                ratio = f"{row.ratio:,.0f}" if row.ratio >= 100 else f"{row.ratio:.3g}"
                print(
                    f"| {row.work} | {row.against} | {ratio} | {target} | {row.detail} |",
                    flush=True,
                )
                missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
