"""False winners and coverage of thresholds under noise, on simulated images.

Run it with `python -m benchmarks.thresholds`.
"""

from tests.simulated_recognition import Simulation

RUNS = 200
DESIGNS = {
    "10 × 20, 5 shots": (Simulation(10, 20, 5), (1, 1)),
    "15 × 11, 2 shots": (Simulation(15, 11, 2, 20), (1, 1)),
    "4 × 24, 5 shots, 4 writers": (Simulation(4, 24, 5, 20, groups=4), (1, 1)),
    "10 × 20, 5 shots, 6 models": (Simulation(10, 20, 5, 20), (1,) * 6),
    "10 × 20, 5 shots, the second twice as fragile": (Simulation(10, 20, 5, 20), (1, 2)),
}


def main() -> None:
    for index, (name, (simulation, fragility)) in enumerate(DESIGNS.items()):
        rates = simulation.threshold_rates(RUNS, fragility)
        if not index:
            print(f"| Classes × images | {' | '.join(rates)} |\n{'|---' * (len(rates) + 1)}|")
        cells = [f"{x:.2f}" if key == "threshold" else f"{x:.1%}" for key, x in rates.items()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
