"""False winners, coverage and width of recognition's intervals, on simulated images.

Run it with `python -m benchmarks.winners`.
"""

from tests.simulated_recognition import Simulation

RUNS = 200
DESIGNS = {
    "10 × 20, 5 shots": Simulation(10, 20, 5),
    "15 × 11, 2 shots": Simulation(15, 11, 2),
    "15 × 11, 8 shots": Simulation(15, 11, 8),
    "5 × 40, 1 shot": Simulation(5, 40, 1),
    "10 × 20, 5 shots, 200 splits": Simulation(10, 20, 5, 200),
    "10 × 20, 5 shots, 5 splits": Simulation(10, 20, 5, 5),
    "10 × 20, 5 shots, easy": Simulation(10, 20, 5, separation=1.3),
    "4 × 24, 5 shots, 4 writers": Simulation(4, 24, 5, groups=4),
    "4 × 40, 5 shots, 10 writers": Simulation(4, 40, 5, groups=10),
    "4 × 24, 5 shots, 4 objects of each class": Simulation(4, 24, 5, groups=4, nested=True),
    "20 × 20, 500 episodes of 5 ways, 1 shot": Simulation(20, 20, 1, 500, ways=5),
    "50 × 100, 100 such episodes": Simulation(50, 100, 1, 100, ways=5),
    "8 × 40, 50 such episodes, 10 writers": Simulation(8, 40, 1, ways=5, groups=10),
    "10 × 20, 5 shots, 200 other test images": Simulation(10, 20, 5, tests=20),
    "5 × 8, 5 shots, 1,000 other test images": Simulation(5, 8, 5, tests=200),
    "4 × 48, 5 shots, 4 writers, and 4 others to test": Simulation(4, 48, 5, groups=4, tests=48),
    "10 × 20, 5 shots, 12 models": Simulation(10, 20, 5, models=12),
}


def main() -> None:
    for index, (name, simulation) in enumerate(DESIGNS.items()):
        rates = simulation.rates(RUNS)
        if not index:
            print(f"| Classes × images | {' | '.join(rates)} |\n{'|---' * (len(rates) + 1)}|")
        cells = [f"{x:.2f}" if "width" in key else f"{x:.1%}" for key, x in rates.items()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
