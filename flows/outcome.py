"""What a run leaves for people: the report, and its link and tables in the Prefect UI."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx
from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.runtime import flow_run

from patchyard.flows.server.form import for_this_run
from patchyard.storage.cache import fingerprint
from patchyard.storage.files.locations import Location, locate


def introduce(study: str, store: Location) -> None:
    """Tag the run with its study and store, since Prefect's list shows only random names."""
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, tags=sorted({*flow_run.tags, study, _label(store)}))
    get_run_logger().info("Study %s, into %s", study, store)


def announce(store: Location, chapters: Mapping[str, Any] | None) -> None:
    """`chapters` are those of the report that are already drawn. With None, the report stands."""
    # Matplotlib and xarray are imported here, so that a refused study does not wait for them.
    from patchyard.pages.report import write_report
    from patchyard.pages.views import result_tables, warnings
    from patchyard.storage.results.reading import open_results, report_of

    results = open_results(store.url)
    for warning in warnings(results):
        get_run_logger().warning(for_this_run(warning))
    label = _label(store)
    for path, table in result_tables(results):
        rows = table.shown.astype(str).to_dict("records")
        caption = _plain(f"{label}, {path}: {table.caption}")
        create_table_artifact(rows, key=_key(store, f"{path} {table.name}"), description=caption)
    report = report_of(store) if chapters is None else write_report(store.url, printed=chapters)
    get_run_logger().info("Store: %s. Report: %s", store, report)
    if address := _served_at(store):
        links = f"[Report]({address}/report.html) · [Tables as CSV]({address}/tables.html)"
        create_markdown_artifact(links, _key(store, "report"), f"{_plain(label)}: {links}")
        get_run_logger().info("The report's link is under Artifacts: %s/report.html", address)


def _label(store: Location) -> str:
    """The store's path below the store root, or else all of it."""
    root = str(flow_run.parameters.get("store_root") or "").strip()
    return store.url.removeprefix((locate(root) / "").url if root else "").removesuffix(".zarr")


def _key(store: Location, name: str) -> str:
    """Prefect shows artifacts of one key as versions of each other, and takes only a-z and 0-9."""
    words = f"{store.name.removesuffix('.zarr')} {name} {fingerprint([store.url, name])[:6]}"
    return re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")


def _plain(text: str) -> str:
    """Text that Markdown leaves as it is."""
    return re.sub(r"[\\`*_\[\]<>#~&|]", r"\\\g<0>", text)


def _served_at(store: Location) -> str | None:
    """Only `patchyard server` knows this question, and it serves only its own store root."""
    question: Any = "/patchyard/address"
    with get_client(sync_client=True) as client, suppress(httpx.HTTPError):
        return client.request("GET", question, params={"store": store.url}).json() or None
    return None
