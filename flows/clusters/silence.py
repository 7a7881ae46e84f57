"""Telling a worker that has frozen or lost its link from one that is busy."""

import time
from functools import partial
from typing import Any

import psutil
from distributed import Client

SILENT_SECONDS = 40.0
_NANNY_SECONDS = 3.0


class Silence:
    """Follows the workers' heartbeats, which go on while a unit runs.

    Only a library call that holds Python's lock stops them. The worker's nanny, which is another
    process, then sees it use the processor.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._heard: dict[str, tuple[float, float]] = {}
        """Each worker's last heartbeat on the scheduler's clock, and when we last saw it alive."""
        self.silent: frozenset[str] = frozenset()
        self.threads = 0

    @property
    def answering(self) -> set[str]:
        return self._heard.keys() - self.silent

    def listen(self) -> None:
        workers, now = self._client.scheduler_info(n_workers=-1)["workers"], time.monotonic()
        heard = {}
        for address, worker in workers.items():
            beat, alive = self._heard.get(address, (None, now))
            overdue = now - alive > SILENT_SECONDS and address not in self.silent
            if beat != worker["last_seen"] or (overdue and self._is_busy(address, worker)):
                alive = now
            heard[address] = worker["last_seen"], alive
        self._heard, self.threads = heard, sum(each["nthreads"] for each in workers.values())
        self.silent = frozenset(
            a for a, (_, alive) in heard.items() if now - alive > SILENT_SECONDS
        )

    def _is_busy(self, address: str, worker: dict[str, Any]) -> bool:
        if not worker["nanny"]:
            return False
        ask = partial(self._client.run, _uses_processor, workers=[address], nanny=True)
        try:
            return bool(self._client.sync(ask, callback_timeout=_NANNY_SECONDS)[address])
        except (OSError, KeyError, psutil.Error):
            return False


def _uses_processor(dask_worker: Any) -> bool:
    return bool(psutil.Process(dask_worker.pid).cpu_percent(0.5) > 0)
