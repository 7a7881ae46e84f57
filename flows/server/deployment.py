"""Registering the flow with a Prefect server."""

import re
from contextlib import suppress
from importlib.metadata import version
from typing import Any, cast

from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from patchyard.flows.clusters.cluster_file import Cluster
from patchyard.flows.server.connection import refuse_unusable_server, server_url
from patchyard.flows.study import run_study
from patchyard.storage.files.locations import locate
from patchyard.studies.errors import InputError


def register(
    pool: str, name: str, store_root: str | None, cache: str | None, cluster: Cluster | str | None
) -> str:
    """Create or update the deployment, and its pool if there is none. Returns its full name.

    A cluster is copied into every run's parameters. The path of a cluster file is read by each run.
    """
    for option, value in {"--pool": pool, "--name": name}.items():
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", value):
            raise InputError(f'{option} "{value}" is not a name. Use letters, digits, - and _.')
    if pool.lower().startswith("prefect"):
        raise InputError(f'--pool "{pool}": Prefect reserves names that start so. Choose another.')
    defaults: dict[str, Any] = {
        "store_root": store_root and locate(store_root).url,
        "cache": cache and locate(cache).url,
        "cluster": cluster.model_dump(mode="json", exclude_unset=True)
        if isinstance(cluster, Cluster)
        else cluster,
    }
    if not server_url():
        raise InputError(
            "There is no Prefect server to deploy to. Set PREFECT_API_URL, or start one with "
            "`patchyard stack`."
        )
    refuse_unusable_server()
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=pool, type="process", base_job_template=template)
        )
    deployment = run_study.to_deployment(
        name,
        work_pool_name=pool,
        parameters={key: value for key, value in defaults.items() if value},
        version=version("patchyard"),
        description="Runs a patchyard study. To resume one that stopped, run it again.",
        # The run checks its parameters. The server would do so inside the transaction that creates
        # it, which on SQLite and a busy machine is then too slow ever to commit.
        enforce_parameter_schema=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    cast(RunnerDeployment, deployment).apply()
    return f"{run_study.name}/{name}"
