"""The cluster file, and what is asked of a queue for it."""

from pathlib import Path

import pytest

from patchyard.flows.clusters.choice import ClusterChoice
from patchyard.flows.clusters.cluster_file import Queue, load_cluster
from patchyard.flows.clusters.provisioning import import_extra, queue_options
from patchyard.studies import InputError

DEPLOY = Path(__file__).parents[2] / "deploy"
SLURM = 'kind = "slurm"\nworkers = 2\n'
CLUSTER_ONLY = {"security", "scheduler_options", "shared_temp_directory", "silence_logs"}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "Choose from local, scheduler, slurm"),
        ('kind = "SLURM"', 'Did you mean "slurm"'),
        ('kind = "slurm"', "workers: this is required"),
        (SLURM + 'wall_time = "1:00:00"', 'Did you mean "walltime"'),
        (SLURM + 'walltime = "2h"', '"2h" is not HH:MM:SS'),
        (SLURM + "walltime = 02:00:00", "walltime: .* should be a valid string"),
        (SLURM + 'memory = "4000"', "not a size with its unit"),
        (SLURM + 'queue = "a; b"', "cannot hold spaces"),
        (SLURM + 'setup = ["export AWS_SECRET_ACCESS_KEY=hush"]', "would be recorded by Prefect"),
        ('kind = "local"\nworkers = 0', "workers: 0 should be greater"),
        ('kind = "local"\nworkers = { minimum = 3, maximum = 2 }', "minimum 3 is above"),
        ('kind = "scheduler"\naddress = "tcp://me:hush@host:1"', "tcp://HOST:PORT"),
        ('kind = "scheduler"\naddress = "tls://host:1"', "go together"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, told):
    (tmp_path / "cluster.toml").write_text(text)
    with pytest.raises(InputError, match=f"cluster.toml: .*{told}") as caught:
        load_cluster(str(tmp_path / "cluster.toml"))
    assert "hush" not in str(caught.value)


def test_the_examples_are_valid():
    kinds = {load_cluster(str(path)).kind for path in DEPLOY.rglob("cluster.toml")}
    assert kinds == {"scheduler", "slurm", "kubernetes"}


def test_only_one_source_of_workers_may_be_given():
    with pytest.raises(InputError, match="--workers and --cluster were both given"):
        _ = ClusterChoice(workers=2, cluster="cluster.toml").settings


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("SLURM", ["-p short", "-A lab", "-t 02:00:00", "--cpus-per-task=4", "--mem=8G"]),
        ("PBS", ["-q short", "-A lab", "walltime=02:00:00", "ncpus=4"]),
        ("Moab", ["-q short", "-A lab", "walltime=02:00:00"]),
        ("SGE", ["-q short", "-P lab", "h_rt=02:00:00", "-pe smp 4", "-l mem_free=2048M"]),
        ("LSF", ["-q short", '-P "lab"', "-W 02:00\n", "-n 4"]),
        ("OAR", ["-q short", "--project lab", "core=4,walltime=02:00:00"]),
    ],
)
@pytest.mark.filterwarnings("ignore:OAR Job memory")
def test_each_queue_gets_its_job_script(name, lines, tmp_path):
    settings = {"queue": "short", "account": "lab", "walltime": "02:00:00", "memory": "2 GiB"}
    queue = Queue(kind=name.lower(), workers=8, workers_per_job=4, logs=str(tmp_path), **settings)
    options = {key: value for key, value in queue_options(queue).items() if key not in CLUSTER_ONLY}
    job = getattr(import_extra(queue), f"{name}Cluster").job_cls
    script = job("tls://host:1", **options).job_script()
    for line in [*lines, "--nworkers 4", "--nthreads 1", "--lifetime 6600s"]:
        assert line in script


def test_a_sites_own_sge_requests_replace_ours(tmp_path):
    own = ["-pe shared 4", "-l h_vmem=3G"]
    queue = Queue(kind="sge", workers=4, workers_per_job=4, directives=own, logs=str(tmp_path))
    assert queue_options(queue)["job_extra_directives"] == own
