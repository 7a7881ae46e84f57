"""Tables, exports and the report, on a store whose labels look like code."""

import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from small_study import STUDY, write_study

from patchyard.storage import open_results

LABELS = ("<script>", "=1+1", "a/b", "$x_1$", "Müller")
MORE = """
[predict.again]
train = "bars"
dataset = "bars"
features = "pixels"
"""


@pytest.fixture(scope="module")
def store(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    study = write_study(folder, f'title = "<b>Bars</b> & co"\n{STUDY}{MORE}', classes=LABELS)
    run(study, folder / "store.zarr")
    return folder / "store.zarr"


def test_the_store_keeps_labels_as_they_are(store):
    assert set(open_results(store)["recognition/bars"]["class"].values) == set(LABELS)


def test_csv_is_tidy_and_has_the_stored_intervals(cli, store):
    selection = ["--select", "features=sparse", "--select", "shots=3"]
    table = pd.read_csv(io.StringIO(cli("results", store, "--format", "csv", *selection).out))
    assert table["classifier"].tolist() == ["ridge-cv"]
    node = open_results(store)["recognition/bars"].to_dataset()
    node = node.sel(features="sparse", classifier="ridge-cv", shots=3, metric="error")
    expected = node["error"].mean(), node["mean_error_low"], node["mean_error_high"]
    np.testing.assert_allclose(table.loc[0, ["error", "low", "high"]].astype(float), expected)


def test_a_variable_is_exported_whole(cli, store):
    records = json.loads(cli("results", store, "--format", "json", "--variable", "error").out)
    errors = open_results(store)["recognition/bars"]["error"]
    assert [record["error"] for record in records] == errors.values.ravel().tolist()


def test_csv_holds_no_formula_and_json_no_escape(cli, store):
    only = ["--group", "predictions"]
    table = pd.read_csv(io.StringIO(cli("results", store, "--format", "csv", *only).out))
    assert set(table["label"]) == {"<script>", "'=1+1", "a/b", "$x_1$", "Müller"}
    records = json.loads(cli("results", store, "--format", "json", *only).out)
    assert {record["label"] for record in records} == set(LABELS)


def test_latex_escapes_labels(cli, store):
    latex = cli("results", store, "--format", "latex").out
    assert r"\$x\_1\$ &" in latex
    assert r"\textless{}script\textgreater{} &" in latex
    assert "Müller &" in latex


def test_the_report_is_one_file_in_which_labels_stay_text(store):
    page = BeautifulSoup(store.with_suffix(".html").read_text("utf-8"), "html.parser")
    assert page.h1.text == "<b>Bars</b> & co"
    assert not page.find_all(["script", "link"])
    assert set(LABELS) <= {cell.text for cell in page.find_all("td")}
    assert {image["src"][:11] for image in page.find_all("img")} == {"data:image/"}
    assert {"Findings", "Exclusions", "Methods"} <= {each.text for each in page.find_all("h2")}


def test_figures_export_with_labels_as_typed(cli, store, tmp_path):
    assert cli("report", store, "-o", "mine.html", "--figures", "figures").status == 0
    confusions = tmp_path / "figures/recognition-bars-confusions.svg"
    assert confusions.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    texts = ElementTree.parse(confusions).iter("{http://www.w3.org/2000/svg}text")
    assert set(LABELS) <= {text.text for text in texts}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--select", "shot=3"], 'mean "shots"'),
        (["--select", "features=sparce"], 'mean "sparse"'),
        (["--group", "recognition/bar"], 'mean "recognition/bars"'),
        (["--variable", "eror"], 'mean "error"'),
    ],
)
def test_a_misspelt_selection_offers_the_nearest(cli, store, options, remedy):
    status, _, err = cli("results", store, *options)
    assert status == 2
    assert remedy in err


def test_a_newer_format_is_refused(cli, store, tmp_path):
    root = shutil.copytree(store, tmp_path / "new.zarr") / "zarr.json"
    metadata = json.loads(root.read_text())
    metadata["attributes"]["format_version"] = 2
    root.write_text(json.dumps(metadata))
    status, _, err = cli("results", "new.zarr")
    assert status == 2
    assert "Upgrade patchyard" in err
