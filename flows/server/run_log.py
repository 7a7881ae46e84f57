"""The log of a deployed run, which is all that its submitter sees of it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_run_logger

QUIET_SECONDS = 30.0


@contextmanager
def attended_log() -> Iterator[None]:
    """Copy in the warnings about users' files, and break any silence that looks like a hang."""
    log, ended, last = get_run_logger(), threading.Event(), time.monotonic()

    class Copy(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            log.log(record.levelno, record.getMessage())

    def heard(_: logging.LogRecord) -> bool:
        nonlocal last
        last = time.monotonic()
        return True

    def break_silence() -> None:
        while not ended.wait(QUIET_SECONDS / 10):
            if time.monotonic() - last > QUIET_SECONDS:
                log.info("Still running.")

    ours, runs = logging.getLogger("patchyard"), logging.getLogger("prefect.flow_runs")
    ours.addHandler(copy := Copy(logging.WARNING))
    runs.addFilter(heard)
    threading.Thread(target=break_silence, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        runs.removeFilter(heard)
        ours.removeHandler(copy)
