"""The groups that describe a study's inputs. No section asks for them."""

from collections.abc import Callable, Iterator
from functools import partial

from patchyard.analyses.descriptions.datasets import plan_dataset
from patchyard.analyses.descriptions.dictionaries import plan_features
from patchyard.analyses.descriptions.networks import plan_network_group
from patchyard.studies.features import NetworkFeatures, SparseFeatures
from patchyard.tasks.planning.outputs import Output
from patchyard.tasks.planning.planner import Planner


def plans(planner: Planner) -> Iterator[Callable[[], list[Output]]]:
    """A call for each input, so that the problems of all can be told at once."""
    for name, settings in planner.study.representations.items():
        if isinstance(settings, SparseFeatures):
            yield partial(plan_features, planner, name, settings)
        elif isinstance(settings, NetworkFeatures):
            yield partial(plan_network_group, planner, name, settings)
    for name in planner.study.datasets:
        yield partial(plan_dataset, planner, name)
