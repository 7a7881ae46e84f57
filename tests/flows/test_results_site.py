"""What a lab's server gives below /results/, and to whom."""

import io
import shutil
from urllib.parse import quote

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from serial import execute, plan_of
from small_study import write_study
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient

from patchyard.flows.server.results_site import ResultsSite
from patchyard.storage import open_results
from patchyard.storage.files.locations import locate

STUDY = """
datasets.bars.images = "bars.npz"
features.pixels.type = "pixels"
recognition.bars = { dataset = "bars", shots = [1, 3], splits = 7 }
"""
MEMBER, STORE = ("admin", "sesame"), "ana's [pilot] #1/été.zarr"
SIGNATURE = {
    "source": "/home/<b>/s.toml",
    "run": "red-fox",
    "run_id": "2",
    "date": "2026-03-04T05:06",
}
REPORT = '<meta name="description" content="A &lt;i&gt; is <b>best"><body>the findings'
HOME, FILES = f"/results/{quote(STORE)}", ("report.html", "tables.html", "tables.csv")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """It holds a store, and links to a store and to a report that lie beside it."""
    folder = tmp_path_factory.mktemp("site")
    execute(plan_of(write_study(folder, STUDY), folder / "runs-2/private.zarr"), SIGNATURE)
    (folder / "runs-2/private.html").write_text("<body>private")
    for name in (STORE, "linked-report.zarr"):
        shutil.copytree(folder / "runs-2/private.zarr", folder / "runs" / name)
    (folder / "runs" / STORE).with_suffix(".html").write_text(REPORT)
    (folder / "runs/linked.zarr").symlink_to(folder / "runs-2/private.zarr")
    (folder / "runs/linked-report.html").symlink_to(folder / "runs-2/private.html")
    (folder / "runs/notes.html").write_text("<body>private")
    return folder / "runs"


@pytest.fixture(scope="module")
def client(root):
    site = ResultsSite(locate(root), ":".join(MEMBER))
    routes = [Route("/results/{path:path}", site.page), Route("/address", site.address)]
    return TestClient(Starlette(routes=routes))


def test_every_table_is_listed_and_saved_unrounded(client, root):
    assert "the findings" in client.get(f"{HOME}/report.html", auth=MEMBER).text
    listing = BeautifulSoup(client.get(f"{HOME}/tables.html", auth=MEMBER).text, "html.parser")
    tables = {
        link.text: pd.read_csv(
            io.BytesIO(client.get(f"{HOME}/{link['href']}", auth=MEMBER).content)
        )
        for link in listing.select("dt a")
    }
    stored = open_results(root / STORE)["recognition/bars"]["error"].mean("split")
    saved = tables["recognition/bars/error"]
    assert list(saved["error"]) == pytest.approx(stored.values.ravel(), abs=1e-6)
    assert all(saved["low"] < saved["error"])
    assert "recognition/bars/intervals" in tables  # which only the report's chapter has
    whole = pd.read_csv(io.BytesIO(client.get(f"{HOME}/tables.csv", auth=MEMBER).content))
    assert len(whole) == sum(map(len, tables.values()))


@pytest.mark.parametrize("auth", [None, ("admin", "wrong"), ("admin", ""), ("é", "sesame")])
def test_without_the_password_every_address_gives_the_same_sign_in_page(client, auth):
    addresses = [*(f"{HOME}/{file}" for file in FILES), "/results/none.zarr/report.html"]
    answers = [client.get(address, auth=auth) for address in addresses]
    assert {(answer.status_code, answer.text) for answer in answers} == {(401, answers[-1].text)}


@pytest.mark.parametrize(
    "store",
    ["%2e%2e/runs-2/private.zarr", "..%2fruns-2%2fprivate.zarr", "{outside}", "linked.zarr"],
)
def test_a_store_outside_the_root_is_not_served(client, root, store):
    name = store.format(outside=root.parent / "runs-2/private.zarr")
    for file in FILES:
        assert client.get(f"/results/{name}/{file}", auth=MEMBER).status_code == 404


@pytest.mark.parametrize(
    "path",
    ["linked-report.zarr/report.html", "notes/report.html", "notes.html", "a%00/report.html", "a/"],
)
def test_nothing_but_a_stores_report_and_tables_is_served(client, path):
    assert client.get(f"/results/{path}", auth=MEMBER).status_code == 404
    assert client.get(f"{HOME}/zarr.json", auth=MEMBER).status_code == 404


def test_only_a_store_below_the_root_has_an_address(client, root):
    def address(store):
        return client.get("/address", params={"store": str(store)}).json()

    assert address(root / STORE) == HOME
    assert address(root.parent / "runs-2/private.zarr") is None
    assert address("s3://lab/runs/small.zarr") is None


def test_the_list_of_studies_has_each_ones_file_date_and_finding_as_text(client):
    listing = BeautifulSoup(client.get("/results/", auth=MEMBER).text, "html.parser")
    assert [link["href"] for link in listing.select("dt a")] == [f"{HOME}/report.html"]
    facts, finding = (each.text for each in listing.select("dd"))
    assert facts == f"{STORE} · /home/<b>/s.toml · 2026-03-04 05:06 UTC"
    assert finding == "A <i> is <b>best"


@pytest.mark.parametrize("file", FILES)
def test_a_link_to_an_earlier_run_says_which_run_replaced_it(client, file):
    assert client.get(f"{HOME}/{file}?run=2", auth=MEMBER).status_code == 200
    replaced = client.get(f"{HOME}/{file}?run=1", auth=MEMBER)
    assert replaced.status_code == 410
    assert '<a href="/runs/flow-run/2">red-fox</a>' in replaced.text


def test_a_saved_report_has_no_links_to_the_server(client):
    page = BeautifulSoup(client.get(f"{HOME}/report.html?run=2", auth=MEMBER).text, "html.parser")
    saving = page.select_one("a[download]")["href"]
    assert client.get(f"{HOME}/{saving}", auth=MEMBER).text == REPORT
