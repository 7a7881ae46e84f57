"""The services of deploy/compose.yaml, as plain processes on loopback."""

import fcntl
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from distributed import Security

from patchyard.flows.clusters.choice import ClusterChoice, default_workers
from patchyard.flows.environment import WORKER_ENVIRONMENT
from patchyard.flows.server.connection import using_server
from patchyard.flows.server.deployment import register
from patchyard.flows.server.lab_server import listen
from patchyard.storage.files.locations import locate
from patchyard.storage.files.problems import writable
from patchyard.studies.errors import InputError

_HOST = "127.0.0.1"
_START_SECONDS, _STOP_SECONDS = 300, 15


@dataclass
class Stack:
    folder: Path
    environment: dict[str, str]
    running: ExitStack
    lock: int
    """The services hold it too, since they outlive a stack that is killed."""
    services: dict[str, "subprocess.Popen[bytes]"] = field(default_factory=dict)

    def start(self, name: str, command: str, *arguments: object) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.services[name] = subprocess.Popen(
                [sys.executable, "-m", *command.split(), *map(str, arguments)],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=[self.lock],
            )
        self.running.callback(_stop, self.services[name])

    def watch(self, until: Callable[[], bool] = bool, seconds: float = float("inf")) -> None:
        """Wait, by default for ever. Raises as soon as a service ends."""
        deadline = time.monotonic() + seconds
        while not until():
            for name, process in self.services.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} stopped; see {self.folder / name}.log")
            if time.monotonic() > deadline:
                raise RuntimeError(f"the stack did not start; see the logs in {self.folder}")
            time.sleep(0.25)


@contextmanager
def local_stack(
    folder: Path, port: int, workers: int | None, store_root: str | None
) -> Iterator[Stack]:
    """Start a Prefect server and worker and a Dask cluster, and deploy. `folder` keeps state."""
    memory = ClusterChoice(workers).worker_memory
    root = locate(store_root or folder / "runs").url
    with _locked(folder) as lock, ExitStack() as running:
        api, address = f"http://{_HOST}:{_free(port)}/api", f"tls://{_HOST}:{_free(0)}"
        auth = _write_settings(folder, address)
        stack = Stack(folder, _environment(folder, api, auth), running, lock)
        dask = ["--no-dashboard", f"--dashboard-address={_HOST}:0"]
        dask += [f"--tls-{part}={folder / 'dask.pem'}" for part in ("ca-file", "cert", "key")]
        stack.start("prefect-server", f"patchyard.cli server --port {port} --store-root", root)
        stack.start("dask-scheduler", f"dask scheduler --host {address}", *dask)
        size = f"--nworkers {workers or default_workers()} --nthreads 1 --memory-limit {memory}"
        stack.start("dask-workers", f"dask worker {address} --host {_HOST} {size}", *dask)
        stack.watch(lambda: _answers(api), _START_SECONDS)
        with using_server(api, auth):
            # By its path, so that a run which is resumed after a restart finds the new scheduler.
            register("patchyard", "patchyard", root, None, str(folder / "cluster.toml"))
        stack.start("prefect-worker", "prefect worker start -p patchyard --install-policy never")
        yield stack


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    with writable(f"the folder {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        if {path.name for path in folder.iterdir()} - {"lock"} and not (folder / "auth").exists():
            raise InputError(f"{folder} holds other files. Give a new or an empty folder.")
        lock = (folder / "lock").open("ab")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"A stack is already running in {folder}. Stop it, or give another folder. If it "
                f"was killed, `lsof {lock.name}` lists the services that are left."
            ) from None
        yield lock.fileno()


def _write_settings(folder: Path, scheduler: str) -> str:
    """Write a new key and cluster file. Returns the password, which is made only once."""
    with writable(f"the folder {folder}"):
        if not (folder / "auth").exists():
            _write_private(folder / "auth", f"admin:{secrets.token_urlsafe(18)}")
        # Loopback is open to every user of a machine, so Dask needs a key as Prefect does.
        key = Security.temporary()
        _write_private(folder / "dask.pem", key.tls_client_cert + key.tls_client_key)
        (folder / "cluster.toml").write_text(
            f'kind = "scheduler"\naddress = "{scheduler}"\n'
            'tls = { ca = "dask.pem", cert = "dask.pem", key = "dask.pem" }\n'
        )
    if not (auth := (folder / "auth").read_text().strip()):
        raise InputError(f"{folder / 'auth'} is empty. Write USER:PASSWORD in it, or delete it.")
    if not auth.isascii():
        raise InputError(f"{folder / 'auth'} has letters that Prefect's UI cannot send. Use ASCII.")
    return auth


def _environment(folder: Path, api: str, auth: str) -> dict[str, str]:
    return {
        **os.environ,
        **WORKER_ENVIRONMENT,
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "prefect/ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_API_AUTH_STRING": auth,
        "PREFECT_API_AUTH_STRING": auth,
        "PREFECT_API_URL": api,
        "PREFECT_WORKER_QUERY_SECONDS": "2",
    }


def _free(port: int) -> int:
    with listen(_HOST, port) as listener:
        return int(listener.getsockname()[1])


def _write_private(path: Path, text: str) -> None:
    path.touch(0o600)
    path.write_text(text)


def _answers(api: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{api}/health", trust_env=False).is_success
    return False


def _stop(service: "subprocess.Popen[bytes]") -> None:
    service.terminate()
    with suppress(subprocess.TimeoutExpired):
        service.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(service.pid, signal.SIGKILL)
    service.wait()
