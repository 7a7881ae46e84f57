"""What a worker does with a unit."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it can be limited)
import tenacity
from threadpoolctl import ThreadpoolController

from patchyard.storage.cache import Entry, Summary
from patchyard.storage.files.locations import Location
from patchyard.storage.files.s3 import explained
from patchyard.studies.errors import InputError

T = TypeVar("T")
_VISIBLE_SECONDS = 5  # for a network file system to show a new file
_libraries = cache(ThreadpoolController)


@dataclass(frozen=True)
class Admission:
    """What a worker must show before it takes part in a run, however late it joins."""

    release: str
    probes: tuple[tuple[str, Location], ...]
    """Files that the driver wrote, each with a description of its place."""
    token: bytes
    """Their content."""


def refuse_other_release(ours: str, theirs: object, who: str) -> None:
    if theirs != ours:
        found = f"patchyard {theirs}" if isinstance(theirs, str) else "no patchyard"
        raise InputError(
            f"{who} has {found}, but this run has patchyard {ours}. Install the same version there."
        )


@lru_cache(maxsize=64)
def _admit(admission: Admission) -> None:
    who = f"The worker on {socket.gethostname()}"
    refuse_other_release(admission.release, version("patchyard"), who)
    look = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(FileNotFoundError),
        wait=tenacity.wait_fixed(0.5),
        stop=tenacity.stop_after_delay(_VISIBLE_SECONDS),
        reraise=True,
    )
    for place, probe in admission.probes:
        try:
            seen = look(probe.read) == admission.token
        except InputError as error:
            raise InputError(f"{who} cannot see {place}. {error}") from None
        except (FileNotFoundError, PermissionError):
            seen = False
        if not seen:
            raise InputError(
                f"{who} cannot see {place}. Keep it on storage that the workers share with this "
                "machine, under the same path, or on s3://."
            )


def admitted(admission: Admission, call: Callable[[], T]) -> T:
    """Make a call, on a worker that has the run's version and sees its storage."""
    _admit(admission)
    return call()


def perform(run: Callable[[], Summary | None], entry: Entry, index: int) -> None:
    """Run a unit and then write its marker."""
    # More threads would change the rounding. The limit stays: another unit may be running.
    _libraries().limit(limits=1)
    with explained():  # Zarr makes requests of its own
        entry.fill(index, run)
