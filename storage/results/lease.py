"""One run writes a store at a time.

A lease is a numbered file. To take over, a run creates the next number, which only one can do. The
holder renews its lease from a thread, so a lease that expires had a holder that is gone.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from patchyard.storage.files.locations import Location
from patchyard.storage.results.reading import work_folder
from patchyard.studies.errors import InputError

LEASE_SECONDS = 120
_CLAIM_SECONDS = 1.0  # for the run that created a lease's file to fill it


def _machine() -> str:
    # Containers can share a host name but not their process numbers, and /proc can hide the
    # processes of other users.
    namespace = Path("/proc/self/ns/pid")
    numbering = namespace.readlink() if namespace.exists() else ""
    return f"{socket.gethostname()} {os.getuid()} {numbering}".strip()


def _is_live(holder: dict[str, Any]) -> bool:
    if holder["machine"] == _machine():
        try:
            process = psutil.Process(holder["pid"])
            same = abs(process.create_time() - holder["started"]) < 2
            if not same or process.status() == psutil.STATUS_ZOMBIE:
                return False
        except psutil.NoSuchProcess:
            return False
    return bool(time.time() < holder["expires"])


class Lease:
    """The right to write a store, held inside a `with` block."""

    def __init__(self, store: Location, seconds: float = LEASE_SECONDS) -> None:
        self.store, self.seconds = store, seconds
        self._folder = work_folder(store) / "lease"
        self._number = 0
        self._token = uuid.uuid4().hex
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def holder(self) -> dict[str, Any] | None:
        """The machine and process of the run that is writing the store, if one is."""
        holder = self._latest()[1]
        return holder if holder and _is_live(holder) else None

    def refuse_if_held(self) -> int:
        """Raise InputError if a run holds the lease. Returns the latest lease's number."""
        number, holder = self._latest()
        if holder and _is_live(holder):
            raise InputError(
                f"{self.store} is being written by another run (process {holder['pid']} on "
                f"{holder['machine'].split()[0]}). Wait for it, or give another --store. If that "
                f"run is dead, its lease expires in {holder['expires'] - time.time():.0f} s."
            )
        return number

    def confirm(self) -> None:
        """Raise if another run has taken over, as it may after this one stalled."""
        if not self._is_ours():
            raise RuntimeError(f"another run has taken over {self.store}")

    def __enter__(self) -> Self:
        while not self._is_ours():
            self._number = self.refuse_if_held() + 1
            with suppress(FileExistsError):
                self._write(exclusive=True)
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        # A lease that cannot be removed expires, and must not hide why the run ended.
        with suppress(OSError):
            if self._is_ours():
                work = work_folder(self.store)
                alone = all(name.startswith("lease/") for name, _ in work.walk())
                (work if alone else self._folder).delete()

    def _latest(self) -> tuple[int, dict[str, Any] | None]:
        number = max((int(name) for name, _ in self._folder.walk() if name.isdecimal()), default=0)
        file = self._folder / str(number)
        try:
            if number and not file.size():
                time.sleep(_CLAIM_SECONDS)
            return number, json.loads(file.read()) if number else None
        except (FileNotFoundError, ValueError):
            return number, None

    def _is_ours(self) -> bool:
        return (self._latest()[1] or {}).get("token") == self._token

    def _write(self, *, exclusive: bool = False) -> None:
        holder = {
            "token": self._token,
            "machine": _machine(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "expires": time.time() + self.seconds,
        }
        (self._folder / str(self._number)).write(json.dumps(holder).encode(), exclusive=exclusive)

    def _renew(self) -> None:
        while not self._released.wait(self.seconds / 6):
            # A renewal that fails is tried again, five times before the lease expires.
            with suppress(Exception):
                if self._is_ours():
                    self._write()
