"""`patchyard deploy`, `server` and `stack`."""

from pathlib import Path
from typing import Annotated

import typer

from patchyard.cli.run import stop_cleanly_on_sigterm
from patchyard.cli.terminal import CacheOption, show, tell

StoreRoot = Annotated[
    str | None, typer.Option(metavar="URL", help="The folder that holds the runs' stores.")
]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Of the Prefect UI and API.")]


def deploy(
    pool: Annotated[
        str, typer.Option("--pool", metavar="NAME", help="The work pool, created if missing.")
    ] = "patchyard",
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The deployment is run-study/NAME.")
    ] = "patchyard",
    store_root: StoreRoot = None,
    cache: CacheOption = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="FILE", help="The runs' cluster. Default: local workers.")
    ] = None,
) -> None:
    """Register the flow with the Prefect server at PREFECT_API_URL."""
    from patchyard.flows.clusters.cluster_file import load_cluster

    # The cluster goes in whole, since the worker's machine may not have its file.
    settings = load_cluster(cluster) if cluster else None

    from patchyard.flows.server.deployment import register

    deployment = register(pool, name, store_root, cache, settings)
    if not store_root:
        tell("warning: with no --store-root, every run must be given an absolute store.")
    store = "" if store_root else ' -p store="$PWD/demo.zarr"'
    show(
        f"Deployed {deployment} on the work pool {pool}.\n"
        f"Start a worker: prefect worker start --pool {pool}\n"
        f"Start a study:  prefect deployment run {deployment} -p study=demo{store} --watch"
    )


def server(
    store_root: Annotated[
        str, typer.Option(metavar="URL", help="The folder whose stores' results are served.")
    ],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="To listen on.")] = "127.0.0.1",
    port: Port = 4200,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PEM certificate, to serve HTTPS.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's key.")
    ] = None,
) -> None:
    """Run a Prefect server that also serves reports and tables, behind the same password."""
    from patchyard.flows.server.lab_server import serve

    serve(store_root, host, port, tls_cert, tls_key)


def stack(
    folder: Annotated[
        Path, typer.Argument(help="For the password, the database, logs and, by default, stores.")
    ] = Path("stack"),
    port: Port = 4200,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Dask workers. Default: one for each core.")
    ] = None,
    store_root: StoreRoot = None,
) -> None:
    """Run a Prefect server, a worker and a Dask cluster on this machine, with the flow deployed."""
    import shlex

    from patchyard.flows.server.stack import local_stack

    stop_cleanly_on_sigterm()
    folder = folder.expanduser().absolute()
    tell(f"Starting. The logs are in {folder}.")
    with local_stack(folder, port, workers, store_root) as running:
        print(
            f"Ready at http://127.0.0.1:{port}. Sign in with the line in {folder / 'auth'}.\n"
            "Ctrl-C stops it. To start a study from another terminal:\n"
            f"  export PREFECT_API_URL=http://127.0.0.1:{port}/api\n"
            f'  export PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(folder / "auth"))})"\n'
            "  prefect deployment run run-study/patchyard -p study=demo --watch",
            flush=True,
        )
        running.watch()
