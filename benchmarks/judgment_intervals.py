"""False wins and coverage of the intervals of ratings and similarity, with simulated people.

Run it with `python -m benchmarks.judgment_intervals`.
"""

from tests.simulated_judgments import compared, rated, rates

RUNS = 200
DESIGNS = {
    "Ratings: 60 images, 6 raters": (rated, {}),
    "100 images, 40 raters who see a fifth": (rated, {"images": 100, "subjects": 40, "share": 0.2}),
    "100 images, 10 raters, weak features": (rated, {"images": 100, "subjects": 10, "blur": 3}),
    "Pairs: 30 images, 6 subjects, all pairs": (compared, {}),
    "40 images, 25 subjects, 80 pairs each": (compared, {"images": 40, "subjects": 25, "each": 80}),
    "Odd one out: 30 images, 6 subjects, 600 each": (
        compared,
        {"kind": "odd", "each": 600, "pool": 1200},
    ),
}


def main() -> None:
    for index, (name, (simulate, design)) in enumerate(DESIGNS.items()):
        found = rates(simulate, RUNS, **design)
        if not index:
            print(f"| Design | {' | '.join(found)} |\n{'|---' * (len(found) + 1)}|")
        cells = [f"{x:.2f}" if "width" in key else f"{x:.1%}" for key, x in found.items()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
