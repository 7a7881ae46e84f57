"""Environment variables: those of every worker, and those that Prefect reads on import."""

import os

WORKER_ENVIRONMENT = {
    # Dask's own setting returns every freed array to the system, to be faulted in again.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",  # Accelerate, on macOS, which threadpoolctl cannot limit
    # Workers hold no results to spill, so one that paused for memory would never go on.
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
    # The profiler can deadlock Python 3.11: https://github.com/python/cpython/issues/116969
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}

# What a user has set is kept.
for name, value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}.items():
    os.environ.setdefault(name, value)

# A web proxy cannot reach our servers on loopback, and must not see their passwords.
_direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
if _direct != "*" and "127.0.0.1" not in _direct:
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{_direct},127.0.0.1".lstrip(",")
