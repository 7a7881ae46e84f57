"""The fields of the form in the Prefect UI."""

import pytest

from patchyard.flows.clusters.choice import ClusterChoice
from patchyard.flows.clusters.cluster_file import Processes, Queue, Scheduler
from patchyard.flows.server.form import as_meant, naming_fields

EMPTY = {"workers": None, "scheduler": None, "cluster": None}
RUNNING = Scheduler(kind="scheduler", address="tcp://lab:8786")


def test_space_around_a_fields_text_is_dropped():
    typed = {"study": "demo\n", "store": " my runs/a.zarr\r\n", "overrides": ["seed=1\n", "\n"]}
    meant = {"study": "demo", "store": "my runs/a.zarr", "overrides": ["seed=1"]}
    assert as_meant(EMPTY | typed) == EMPTY | meant


@pytest.mark.parametrize(
    ("deployed", "typed", "meant"),
    [
        (RUNNING, {"scheduler": "\n"}, RUNNING),
        (RUNNING, {"workers": 3}, Processes(kind="local", workers=3)),
        (Queue(kind="pbs", workers=64), {"workers": 3}, Queue(kind="pbs", workers=3)),
        (Queue(kind="pbs", workers=64), {"scheduler": "tcp://lab:8786"}, RUNNING),
    ],
)
def test_workers_and_scheduler_win_over_the_deployments_cluster(deployed, typed, meant):
    assert ClusterChoice(**as_meant(EMPTY | {"cluster": deployed} | typed)).settings == meant


def test_a_refusal_names_fields_and_leaves_commands_and_users_text():
    assert naming_fields("Give --store, or --set a=1.") == 'Give "store", or "overrides" a=1.'
    for text in ("/data/--store/a", "`patchyard run --overwrite`", "deploy with --store-root"):
        assert naming_fields(text) == text
