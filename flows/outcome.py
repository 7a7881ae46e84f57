"""What a run leaves for people: the report, and its tables in the Prefect UI."""

import re

from prefect import get_client, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run

from patchyard.storage.locations import Location


def introduce(study: str, store: Location) -> None:
    """Tag the run with its study, since Prefect's list of runs shows only random names."""
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, tags=sorted({*flow_run.tags, study}))
    get_run_logger().info("Study %s, into %s", study, store)


def announce(store: Location) -> None:
    # Matplotlib and xarray are imported here, so that a refused study does not wait for them.
    from patchyard.pages.report import write_report
    from patchyard.pages.views import result_tables, warnings
    from patchyard.storage.results.reading import open_results

    results = open_results(store.url)
    for warning in warnings(results):
        get_run_logger().warning(warning)
    study = results.attrs["name"]
    for path, table in result_tables(results):
        key = re.sub(r"[^a-z0-9]+", "-", f"{study} {path} {table.name}".lower()).strip("-")
        rows = table.shown.astype(str).to_dict("records")
        create_table_artifact(rows, key=key, description=f"{study}, {path}: {table.caption}")
    report = write_report(store.url)
    get_run_logger().info("Store: %s. Report: %s", store, report)
