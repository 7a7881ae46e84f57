"""The cluster file: a small TOML that says where a run's workers come from."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from patchyard.storage.files.locations import locate
from patchyard.studies.errors import InputError
from patchyard.studies.fields import Section, Source
from patchyard.studies.loading import parse_toml
from patchyard.studies.problems import describe, suggestion

MAX_WORKERS = 1024
_MAX_BYTES = 1 << 16
_SECRET = re.compile(
    r"(\w*(?:SECRET|PASSWORD|TOKEN|AUTH_STRING|API_KEY|ACCESS_KEY|KEY_ID))=[\"']?[^\s\"'$`]", re.I
)


def _size(text: str) -> str:
    if not re.fullmatch(r"[1-9][\d]*(\.\d+)? ?[MGT](i?B)?", text):
        raise ValueError(f'"{text}" is not a size with its unit, such as "4 GB"')
    return text


def _duration(text: str) -> str:
    if not re.fullmatch(r"\d+:[0-5]\d:[0-5]\d", text) or seconds(text) < 300:
        raise ValueError(f'"{text}" is not HH:MM:SS of five minutes or more, such as "02:00:00"')
    return text


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.,:@/+=~-]+", text):
        raise ValueError(f'"{text}" goes into a job script, so it cannot hold spaces or quotes')
    return text


def _no_secret(line: str) -> str:
    if found := _SECRET.search(line):
        raise ValueError(
            f"{found[1]} would be recorded by Prefect; keep it in a file, and `source` that here"
        )
    return line


def scheduler_address(text: str) -> str:
    if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", text):
        raise ValueError("a scheduler's address has the form tcp://HOST:PORT or tls://HOST:PORT")
    return text


def seconds(walltime: str) -> int:
    hours, minutes, rest = map(int, walltime.split(":"))
    return 3600 * hours + 60 * minutes + rest


Size = Annotated[str, AfterValidator(_size)]
Word = Annotated[str, AfterValidator(_word)]
Line = Annotated[str, AfterValidator(_no_secret)]
Workers = Annotated[int, Field(ge=1, le=MAX_WORKERS, strict=True)]
Gpus = Annotated[int, Field(ge=0, le=64, strict=True)]


class Tls(Section):
    """PEM files on the machine that starts the run."""

    ca: Source
    cert: Source
    key: Source


class Adaptive(Section):
    """A number of workers that follows the work."""

    minimum: int = Field(0, ge=0, strict=True)
    maximum: Workers
    idle_seconds: int = Field(60, ge=1, strict=True)
    """How long a worker is kept with nothing to do. The Kubernetes operator has its own delay."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError(f"minimum {self.minimum} is above maximum {self.maximum}; lower it")
        return self


class Processes(Section):
    """Processes on the machine that starts the run."""

    kind: Literal["local"]
    workers: Workers | Adaptive | None = None
    """Default: one for each core."""
    memory: Size | None = None
    """For each worker. Default: an equal share of the machine's."""
    gpus: Gpus | None = None
    """How many of the machine's GPUs the workers share. Default: all, if the networks fit."""
    wait_seconds: float = Field(600, gt=0)
    """How long the run waits while it has no worker."""


class Scheduler(Section):
    """A Dask scheduler that is already running."""

    kind: Literal["scheduler"]
    address: Annotated[str, AfterValidator(scheduler_address)]
    tls: Tls | None = None
    gpus: Gpus | None = None
    """How many of the GPUs that it sees a worker may choose from. Default: all, if every worker
    has one and the networks fit."""
    wait_seconds: float = Field(600, gt=0)
    """How long the run waits while it has no worker."""

    @model_validator(mode="after")
    def _tls_is_used(self) -> Self:
        if self.address.startswith("tcp://" if self.tls else "tls://"):
            raise ValueError("a tls:// address and a [tls] table go together; give both or neither")
        return self


class Queue(Section):
    """Jobs on a batch queue."""

    kind: Literal["slurm", "pbs", "sge", "lsf", "oar", "moab"]
    workers: Workers | Adaptive
    workers_per_job: Workers = 1
    memory: Size = "4 GB"
    """For each worker."""
    gpus: Gpus = 0
    """For each job, whose workers share them."""
    walltime: Annotated[str, AfterValidator(_duration)] = "01:00:00"
    queue: Word | None = None
    account: Word | None = None
    interface: Word | None = None
    """The network interface of the scheduler and the workers, such as ib0."""
    setup: list[Line] = []
    """Shell lines that run before the worker."""
    directives: list[Line] = []
    """More options for the queue, such as --qos=short."""
    python: Word | None = None
    """The workers' Python. Default: the one that starts the run."""
    logs: Annotated[Source, AfterValidator(_word)] = "~/.cache/patchyard/jobs"
    """A folder that the jobs share, for their logs and the run's TLS key."""
    tls: Tls | None = None
    """Default: a key made for the run."""
    wait_seconds: float = Field(3600, gt=0)
    """How long the run waits while it has no worker."""


class Kubernetes(Section):
    """Pods made by the Dask operator."""

    kind: Literal["kubernetes"]
    image: str
    workers: Workers | Adaptive
    memory: Size = "4 GB"
    """For each worker."""
    gpus: Literal[0, 1] = 0
    """For each worker."""
    namespace: str | None = None
    secret: str | None = None
    """The name of a Secret whose keys become the workers' environment."""
    volumes: dict[str, str] = {}
    """The PersistentVolumeClaim to mount at each path."""
    wait_seconds: float = Field(600, gt=0)
    """How long the run waits while it has no worker."""


Cluster = Processes | Scheduler | Queue | Kubernetes
_KINDS: dict[str, Any] = {
    kind: model
    for model in (Processes, Scheduler, Queue, Kubernetes)
    for kind in model.model_fields["kind"].annotation.__args__  # type: ignore[union-attr]
}


def load_cluster(url: str) -> Cluster:
    """The checked content of a cluster file. Its paths are relative to it."""
    file = locate(url)
    if not file.is_file() or file.size() > _MAX_BYTES:
        raise InputError(f"{file} is not a cluster file. Give --cluster a small TOML file.")
    content = parse_toml(file.read(), url)
    if (kind := str(content.get("kind", ""))) not in _KINDS:
        raise InputError(f'{url}: "{kind}" is not a kind of cluster. {suggestion(kind, _KINDS)}')
    try:
        cluster: Cluster = _KINDS[kind].model_validate(content, context={"folder": file.parent.url})
    except ValidationError as error:
        problems = describe(error, content, _KINDS[kind])
        raise InputError(*(f"{url}: {problem}" for problem in problems)) from None
    return cluster
