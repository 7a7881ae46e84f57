"""A lab on separate hosts, with TLS on every link and no shared folder. `-s` shows its figures."""

import json
import re
import shutil
import ssl
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from types import SimpleNamespace

import boto3
import httpx
import numpy as np
import pytest
from botocore.config import Config
from bucket import KEY_ID, SECRET
from cluster.hosts import network
from cluster.lab import completed, ended, of_run, progress, start
from cluster.processes import PATCHYARD, postgres_programs, require, wait_until
from distributed import Client
from serial import run_serially
from small_study import STUDY, assert_same_results, write_study

from patchyard.flows.clusters.cluster_file import Tls
from patchyard.flows.clusters.provisioning import security
from patchyard.flows.environment import WORKER_ENVIRONMENT
from patchyard.storage import open_results

pytestmark = pytest.mark.cluster
HOSTS = ("database", "server", "s3", "driver", "scheduler", "kept", "cut", "added", "member")
AUTH = "admin:sesame"
DASK_TLS = ["--tls-ca-file=ca.pem", "--tls-cert=cert.pem", "--tls-key=key.pem", "--no-dashboard"]


def save_network(path):
    """One layer of random filters."""
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 17]>
        filters (float[N, 3, 12, 12] images) => (float[N, 4, 8, 8] maps) {
            sums = Conv(images, weights)
            maps = Relu(sums)
        }""")
    weights = np.random.default_rng(0).normal(size=(4, 3, 5, 5)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, path)
    return path


def start_database(lab):
    shutil.chown(home := lab.disk / "database", "nobody")
    shutil.chown(home / "key.pem", "nobody")
    programs = postgres_programs()
    script = f"""{programs}/initdb -N -Uprefect -Atrust -EUTF8 db && cp cert.pem db/server.crt &&
        cp key.pem db/server.key && echo hostssl all all samenet trust > db/pg_hba.conf &&
        exec {programs}/postgres -Ddb -F -l -h{lab.address["database"]} -k."""
    # The folders above the host's own are closed to other users, so it is mounted within reach.
    enter = '''mount --bind . /mnt && cd /mnt &&
        exec setpriv --reuid nobody --regid nogroup --clear-groups "$@"'''
    database = lab.start("database", "sh", "-c", enter, "-", "sh", "-c", script)
    database.until(lambda: "ready to accept" in database.output)


def start_s3(lab):
    keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
    identity = {"name": "lab", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (lab.disk / "s3/s3.json").write_text(json.dumps({"identities": [identity]}))
    command = f"""weed server -dir=. -ip=127.0.0.1 -master.telemetry=false -volume.max=32
        -master.volumeSizeLimitMB=64 -volume.preStopSeconds=0 -volume.minFreeSpace=1MiB
        -metricsPort=9000 -s3 -s3.config=s3.json -s3.ip.bind={lab.address["s3"]}
        -s3.cert.file=cert.pem -s3.key.file=key.pem -s3.localSocket=s3.sock
        -filer.localSocket=filer.sock"""
    return lab.start("s3", *command.split())


def s3_requests(lab):
    """The requests that SeaweedFS has answered, by kind."""
    with lab.at("s3"):
        metrics = httpx.get("http://127.0.0.1:9000/metrics", trust_env=False).text
    counts = Counter()
    for kind, count in re.findall(r's3_request_total\{.*type="(\w+)".*\} (\d+)', metrics):
        counts[kind] += int(count)
    return counts


def worker_at(lab, host):
    (address,) = [each for each in lab.cluster.nthreads() if f"//{lab.address[host]}:" in each]
    return address


def answers(client, url):
    with suppress(httpx.TransportError):
        return client.get(url).status_code


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require("ip", "tc", "weed", "setpriv", root=True)
    with network(tmp_path_factory.mktemp("lab"), HOSTS) as lab, lab.at("member"):
        at, own = lab.address, lab.disk / "member"
        home, endpoint = f"https://{at['server']}:4200", f"https://{at['s3']}:8333"
        scheduler = f"tls://{at['scheduler']}:8786"
        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        s3 = {name.upper(): key for name, key in keys.items()} | {"AWS_ENDPOINT_URL": endpoint}
        api = {"PREFECT_API_URL": f"{home}/api", "PREFECT_API_AUTH_STRING": AUTH}

        def dask(host, *command):
            command = [sys.executable, "-m", "dask", *command, *DASK_TLS]
            return lab.start(host, *command, env=s3 | WORKER_ENVIRONMENT)

        def add_worker(host):
            dask(host, "worker", scheduler, "--nthreads=1", f"--name={host}")

        weed = start_s3(lab)
        start_database(lab)
        serve = f"server --store-root s3://lab/runs --host {at['server']} --tls-cert cert.pem"
        database = {
            "CONNECTION_URL": f"postgresql+asyncpg://prefect@{at['database']}/postgres",
            "SQLALCHEMY_CONNECT_ARGS_TLS_ENABLED": "true",
        }
        env = {f"PREFECT_SERVER_DATABASE_{name}": value for name, value in database.items()}
        env |= s3 | {"PREFECT_SERVER_API_AUTH_STRING": AUTH, "PREFECT_SERVER_UI_ENABLED": "false"}
        server = lab.start("server", *PATCHYARD, *serve.split(), "--tls-key=key.pem", env=env)
        dask("scheduler", "scheduler", f"--host={scheduler}")
        add_worker("kept")
        add_worker("cut")

        trusting = {"verify": ssl.create_default_context(cafile=own / "ca.pem"), "trust_env": False}
        client = httpx.Client(
            base_url=f"{home}/api", auth=tuple(AUTH.split(":")), timeout=120, **trusting
        )
        server.until(lambda: answers(client, "/health") == 200, every=0.5)
        (lab.disk / "driver/cluster.toml").write_text(
            f'kind = "scheduler"\naddress = "{scheduler}"\n'
            'tls = { ca = "ca.pem", cert = "cert.pem", key = "key.pem" }\n'
        )
        deploy = "deploy --store-root s3://lab/runs --cluster cluster.toml"
        lab.start("driver", *PATCHYARD, *deploy.split(), env=api).ends_with(0)
        worker = "-m prefect worker start --pool patchyard --install-policy never"
        lab.start(
            "driver",
            sys.executable,
            *worker.split(),
            env=api | s3 | {"PREFECT_WORKER_QUERY_SECONDS": 1},
        )

        weed.until(lambda: answers(client, f"{endpoint}/status") == 200, every=0.5)
        config = Config(proxies={}, request_checksum_calculation="when_required")
        options = {"endpoint_url": endpoint, "verify": str(own / "ca.pem"), "config": config}
        bucket = boto3.resource("s3", region_name="us-east-1", **keys, **options).Bucket("lab")
        bucket.create()
        tls = Tls(**{name: str(own / f"{name}.pem") for name in ("ca", "cert", "key")})
        cluster = Client(scheduler, security=security(tls), set_as_default=False)
        with closing(client), cluster:
            cluster.wait_for_workers(2, 240)
            vars(lab).update(home=home, api=client, bucket=bucket, cluster=cluster, add=add_worker)
            yield lab


@pytest.fixture(scope="module")
def troubled(lab):
    """A finished run, in which one worker was unplugged while it held a unit and one was added."""
    study = write_study(lab.disk / "member/study")
    # Of the hosts, only the driver has this path. The local run has it too.
    shutil.copy(model := save_network(lab.disk / "filters.onnx"), lab.disk / "driver")
    study.write_text(f'{STUDY}[features.network]\ntype = "network"\nmodel = "{model}"\n')
    for file in study.parent.iterdir():
        lab.bucket.put_object(Key=f"inputs/{file.name}", Body=file.read_bytes())
    before, run = s3_requests(lab), start(lab.api, study="s3://lab/inputs/small.toml")
    cut = worker_at(lab, "cut")

    def holds_a_unit():
        return any(not step.startswith("hash") for step, _ in lab.cluster.processing([cut])[cut])

    def unplugged_at_work():
        assert not ended(lab.api, run)
        if not holds_a_unit():
            return False
        lab.plug("cut", connected=False)
        time.sleep(0.2)
        lab.plug("cut", connected=not (held := holds_a_unit()))
        return held

    wait_until(unplugged_at_work)
    lab.add("added")
    (watched,) = wait_until(
        lambda: [a for a in progress(lab.api, run) if "left" in a["description"]], every=1
    )
    completed(lab.api, run)
    requests = s3_requests(lab) - before
    wait_until(lambda: "Computed" in str(of_run(lab.api, "logs", run)), every=1)
    logs = of_run(lab.api, "logs", run)
    return SimpleNamespace(
        run=run, study=study, cut=cut, watched=watched, requests=requests, logs=logs
    )


def test_the_run_gives_the_bits_of_a_local_run(lab, troubled, tmp_path):
    for file in lab.bucket.objects.filter(Prefix="runs/small.zarr/"):
        if not file.key.endswith("/"):
            (path := tmp_path / file.key).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.get()["Body"].read())
    local = run_serially(troubled.study, tmp_path / "local.zarr")
    assert "network" in local["recognition/bars"]["features"]
    assert_same_results(open_results(tmp_path / "runs/small.zarr"), local)
    assert "<img" in lab.api.get(f"{lab.home}/results/small.zarr/report.html").text


def test_the_cut_worker_is_given_up_and_the_added_one_takes_part(lab, troubled):
    # Whichever comes first: the scheduler's keep-alive probes, or our limit on silence.
    assert troubled.cut not in lab.cluster.nthreads() or "has been silent" in str(troubled.logs)
    added = worker_at(lab, "added")
    counts = lab.cluster.run(lambda dask_worker: dask_worker.state.executed_count, workers=[added])
    assert counts[added]


def test_the_percent_done_and_the_time_left_are_in_one_place(lab, troubled):
    assert re.match(r"\d+% done, about \d+:\d\d:\d\d left", troubled.watched["description"])
    assert troubled.watched["data"] < 100
    (last,) = progress(lab.api, troubled.run)
    assert (last["id"], last["data"]) == (troubled.watched["id"], 100)


def test_a_unit_costs_few_requests(lab, troubled):
    units = int(re.search(r"Computed (\d+) units", str(troubled.logs))[1])
    print(f"\n{units} units, {dict(troubled.requests)} requests, 20 ms of delay: {lab.delayed}")
    assert units < troubled.requests.total() < 60 * units
