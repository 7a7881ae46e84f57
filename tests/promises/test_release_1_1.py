"""A store of release 1.1.0, with its study, its synthetic inputs and a record of its contents."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from promises.test_stores import contents

from patchyard.storage import open_results

GROUPS = {
    "recognition/grouped",
    "recognition/episodes",
    "predictions/sparse",
    "observers/people",
    "choices/people",
}


@pytest.fixture
def store(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release-1.1.tar.xz"), tmp_path)
    return tmp_path / "store.zarr"


@pytest.mark.parametrize("opener", [open_results, lambda url: xr.open_datatree(url, engine="zarr")])
def test_every_value_is_as_it_was_released(store, opener):
    recorded = json.loads(store.with_name("contents.json").read_text())
    assert contents(opener(store)).items() >= recorded.items()


def test_the_commands_still_read_it(store, cli):
    assert cli("status", store).out.splitlines()[0].endswith(": complete")
    rows = json.loads(cli("results", store, "--format", "json").out)
    assert {row["group"] for row in rows} >= GROUPS
    assert "add --variable" in cli("results", store, "--select", "image=42").err
    assert cli("report", store, "-o", "report.html").status == 0
    assert "Choices" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["sparse", "both"])
def test_its_classifiers_give_the_labels_that_they_gave(store, cli, name):
    told = cli("label", store, "bars.npz", "--name", name, "--format", "csv")
    labels = pd.read_csv(io.StringIO(told.out))
    stored = open_results(store)[f"predictions/{name}"]
    assert labels["score"].to_numpy() == pytest.approx(stored["score"].max("class"), abs=1e-3)
