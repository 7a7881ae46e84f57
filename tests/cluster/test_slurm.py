"""A SLURM of one node, with its own munge, configuration and ports."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster.processes import free_port, require, started, wait_until
from small_study import assert_same_results

from patchyard.flows.clusters.choice import ClusterChoice
from patchyard.studies import InputError

pytestmark = pytest.mark.cluster

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=short Nodes=ALL Default=YES State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def jobs():
    return ask("squeue", "--noheader", "--format=%i")


@pytest.fixture(scope="module")
def slurm():
    require("munged", "slurmctld", "slurmd", "sbatch", "unshare", root=True)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        (home / "key").touch(0o600)
        (home / "key").write_bytes(os.urandom(128))
        ports = free_port(), free_port()
        text = CONFIGURATION.format(host="localhost", ports=ports, home=home)
        (home / "slurm.conf").write_text(text)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{home}/slurm.conf")
        munged = ["munged", "--foreground", f"--socket={home}/munge.socket"]
        munged += [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        munge = stack.enter_context(started(munged, home / "munged.log"))
        munge.until((home / "munge.socket").exists)
        # The daemons listen on the address of the host's name, so they are given one on loopback.
        named = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$0" -D']
        daemons = [
            stack.enter_context(started([*named, name], home / f"{name}.log"))
            for name in ("slurmctld", "slurmd")
        ]
        daemons[1].until(lambda: ask("sinfo", "--noheader", "--format=%t") == ["idle"], every=0.5)
        assert {host for daemon in daemons for host in daemon.listening()} == {"127.0.0.1"}
        yield
        ask("scancel", "--name=patchyard")
        wait_until(lambda: not jobs(), 60, every=0.5)


def cluster_file(folder, workers, queue="short"):
    (folder / "slurm.toml").write_text(f"""
        kind = "slurm"
        queue = "{queue}"
        account = "lab"
        walltime = "00:20:00"
        memory = "2 GB"
        interface = "lo"
        logs = "logs"
        setup = ["touch {folder}/was-set-up"]
        wait_seconds = 180
        {workers}
    """)
    return folder / "slurm.toml"


def test_a_study_runs_on_slurm_and_leaves_no_job(slurm, run, study, undisturbed, tmp_path):
    cluster = cluster_file(tmp_path, "workers = { minimum = 0, maximum = 2 }")
    assert_same_results(run(study, tmp_path / "store.zarr", cluster=cluster), undisturbed)
    assert (tmp_path / "was-set-up").exists()
    assert any("tls://127.0.0.1" in log.read_text() for log in tmp_path.glob("logs/*.err"))
    wait_until(lambda: not jobs(), 60, every=0.5)


@pytest.mark.thorough
def test_a_job_of_several_workers_is_replaced_when_it_ends(slurm, tmp_path):
    cluster = cluster_file(tmp_path, "workers = 2\nworkers_per_job = 2")
    with ClusterChoice(cluster=cluster).connect() as client:
        client.wait_for_workers(2, timeout=120)
        first, (job,) = client.nthreads().keys(), jobs()
        ask("scancel", job)
        wait_until(lambda: len(client.nthreads().keys() - first) == 2, 120, every=0.5)


def test_a_refused_job_is_bad_input(slurm, run, study, tmp_path):
    cluster = cluster_file(tmp_path, "workers = 1", queue="mistyped")
    with pytest.raises(InputError, match="invalid partition specified: mistyped"):
        run(study, tmp_path / "store.zarr", cluster=cluster)
