"""Simulate each subject of a finished race on their own trials, fit again, and correlate.

python -m benchmarks.race_recovery STORE choices/digits both
"""

import sys

import numpy as np
import pandas as pd

from patchyard.analyses.choices.variables import PARAMETERS
from patchyard.methods import RaceModel, fit_race
from patchyard.methods.seeding import generator
from patchyard.storage import open_results


def described(model):
    """The parameters, and each level's log factor."""
    found = {name: getattr(model, name) for name in PARAMETERS}
    for name in ("gain", "bound"):
        factors = getattr(model, f"{name}_factors").items()
        found |= {f"{name}, {'='.join(level)}": np.log(factor) for level, factor in factors}
    return found


def main(store, path, features):
    node = open_results(store)[path].to_dataset().load()
    node = node.sel(features=features, drifts=features, readout="informed")
    levels = [tuple(each.split("=")) for each in node["control_level"].values]
    true, found = [], []
    for subject in node["subject"].values:
        own = node.sel(subject=subject).isel(trial=node["trial_subject"].values == subject)
        evidence = np.log(own["probability"].sel(stimulus=own["trial_stimulus"].values).values)
        conditions = {column: own[f"trial_{column}"].values for column, _ in levels}
        factors = (
            dict(zip(levels, (own[f"race_level_{x}"] / own[f"race_{x}"]).values, strict=True))
            for x in ("gain", "bound")
        )
        slow = np.nanquantile(own["trial_rt"], 0.99)
        model = RaceModel(*(own[f"race_{x}"].item() for x in PARAMETERS), *factors, slow=slow)
        drawn = model.simulate(evidence, generator(0, "recovery", subject), conditions)
        true.append(described(model))
        found.append(described(fit_race(evidence, *drawn, conditions)))
    true, found = pd.DataFrame(true), pd.DataFrame(found)
    table = {"mean": true.mean(), "deviation": true.std(), "bias": (found - true).mean()}
    print(pd.DataFrame(table | {"r": true.corrwith(found)}).round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
