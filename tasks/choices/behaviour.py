"""What people did, in all trials and in each condition."""

from collections.abc import Mapping, Sequence

import numpy as np

from patchyard.methods.behaviour.means import tally
from patchyard.methods.intervals import DIFFERENCE, FRACTION
from patchyard.storage.cache import Array, slices
from patchyard.storage.results.groups import Group
from patchyard.tasks.choices.sources import Scope, Sources
from patchyard.tasks.trials.stored import CHUNK, Names, write_trials

ENDS = "", "_low", "_high"


def write_figures(
    group: Group, condition: int | None, figures: Mapping[str, Sequence[Array] | Array]
) -> None:
    """Store each figure's value, low and high, for all trials or for one condition."""
    prefix, region = ("", {}) if condition is None else ("condition_", {"condition": condition})
    for name, three in figures.items():
        for end, values in zip(ENDS, three, strict=False):
            group.write(prefix + name + end, values, **region)


def write_behaviour(
    sources: Sources,
    truths: Array,
    identified: bool,
    condition: int | None,
    scope: Scope,
    group: Group,
) -> None:
    trials = sources.trials()
    trials = trials[trials.inside(scope)]
    scoring, who = sources.scoring(trials)[0], (trials.subject,)
    figures: dict[str, Sequence[Array] | Array] = {
        "n_trials": [tally(who, (sources.subjects,))],
        "n_missed": [tally(who, (sources.subjects,), trials.response < 0)],
    }
    values = {"accuracy": 1 - trials.error} | {m: getattr(trials, m) for m in sources.measures[1:]}
    pooled = scoring.means(np.array(list(values.values())))
    for index, (name, each) in enumerate(values.items()):
        if name == "accuracy":
            figures[name], bounds = scoring.subject_rates(each), FRACTION
        else:
            bounds = np.nanmin(each, initial=np.inf), np.nanmax(each, initial=-np.inf)
            figures[name] = scoring.subject_means(each).clip(*bounds)
        figures[f"pooled_{name}"] = pooled[index].value, *pooled[index].interval(bounds)
    shape = sources.answers, sources.answers
    figures["confusion"] = scoring.table(trials.truth, trials.response, shape)[:, truths]
    if identified:
        # Two people are each part of the other's majority, and would err together by that alone.
        kappa = scoring.mutual_kappa(np.where(trials.voted, np.nan, trials.right), trials.setting)
        figures["kappa_people"] = kappa.value, *kappa.interval(DIFFERENCE)
    write_figures(group, condition, figures)


def write_stimuli(sources: Sources, names: Names | None, group: Group) -> None:
    """Store each stimulus's answers and, with `names`, the trials."""
    trials = sources.trials()
    shape = sources.stimuli, sources.answers
    group.write("counts", tally((trials.stimulus, trials.response), shape))
    group.write("observed", sources.means(trials, sources.stimuli))
    for rows in slices(len(trials), CHUNK) if names else ():
        assert names is not None
        write_trials(names, trials[rows], rows.start, group)
