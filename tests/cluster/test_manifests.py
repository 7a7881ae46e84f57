"""The files in deploy/, as far as they can be checked without containers."""

import json
import os
import secrets
import subprocess
from importlib.metadata import distribution, version
from pathlib import Path

import pytest
from cluster.processes import free_port, require, started
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from patchyard.flows.cluster_file import load_cluster
from patchyard.flows.kubernetes import kubernetes_spec

pytestmark = pytest.mark.cluster
DEPLOY = Path(__file__).parents[2] / "deploy"


def compose(**env):
    require("docker-compose")
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format=json"]
    env["PATH"] = os.environ["PATH"]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_compose_has_no_password_and_publishes_only_prefect_on_loopback():
    assert "POSTGRES_PASSWORD" in compose(PREFECT_API_AUTH_STRING="a:b").stderr
    assert "PREFECT_API_AUTH_STRING" in compose(POSTGRES_PASSWORD="c").stderr
    done = compose(PREFECT_API_AUTH_STRING="a:b", POSTGRES_PASSWORD="c")
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    ports = [(name, p["host_ip"]) for name in services for p in services[name].get("ports", ())]
    assert ports == [("prefect-server", "127.0.0.1")]
    assert services["prefect-server"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] == "a:b"
    assert services["dask-worker"]["image"] == f"patchyard:{version('patchyard')}"


@pytest.fixture
def kubectl(tmp_path):
    """Speaks to an API server with no nodes."""
    require("etcd", "kube-apiserver", "kubectl")
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    (tmp_path / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    key = rsa.generate_private_key(65537, 2048).private_bytes(*pem, serialization.NoEncryption())
    (tmp_path / "key").write_bytes(key)
    etcd = f"""etcd --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
        --initial-cluster=default={peer} --unsafe-no-fsync"""
    server = f"""kube-apiserver --etcd-servers={client} --bind-address=127.0.0.1
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port={port}
        --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC
        --service-account-key-file=key --service-account-signing-key-file=key
        --service-account-issuer=test --service-cluster-ip-range=10.0.0.0/24"""

    def kubectl(*arguments, check=True, stdin=None):
        command = f"""kubectl --kubeconfig=/dev/null --server=https://127.0.0.1:{port}
            --token={token} --certificate-authority=apiserver.crt --cache-dir=cache""".split()
        options = {"input": stdin, "cwd": tmp_path, "capture_output": True, "text": True}
        done = subprocess.run([*command, *arguments], **options)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    with (
        started(etcd.split(), tmp_path / "etcd.log"),
        started(server.split(), tmp_path / "server.log") as process,
    ):
        process.until(lambda: kubectl("get", "--raw=/readyz", check=False) == "ok", every=1)
        yield kubectl
        process.kill()


def test_kubernetes_accepts_the_manifests_and_a_runs_cluster(kubectl):
    chart = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator"
    kubectl("create", "-f", distribution("dask-kubernetes").locate_file(f"{chart}/crds"))
    kubectl("wait", "--for=condition=Established", "crd", "--all")
    kubectl("create", "namespace", "patchyard")
    dry_run = ["apply", "--dry-run=server", "--validate=strict", "--namespace=patchyard"]
    assert "deployment.apps/prefect-worker" in kubectl(*dry_run, "-k", DEPLOY / "kubernetes")
    spec = kubernetes_spec(load_cluster(str(DEPLOY / "kubernetes/cluster.toml")))
    accepted = json.loads(kubectl(*dry_run, "-ojson", "-f-", stdin=json.dumps(spec)))["spec"]
    assert accepted["scheduler"]["service"]["type"] == "ClusterIP"
    (worker,) = accepted["worker"]["spec"]["containers"]
    assert worker["envFrom"] == [{"secretRef": {"name": "s3"}}]
    assert worker["image"].endswith(f"patchyard:{version('patchyard')}")
