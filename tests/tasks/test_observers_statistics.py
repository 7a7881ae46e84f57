"""Awkward experiments, from the trials to the tables and findings."""

import numpy as np
import pandas as pd
import pytest
from serial import run_serially
from small_experiment import write_experiment

from patchyard.pages.observers import VIEW
from patchyard.pages.selection import select_tables

SECTIONS = """
[observers.few]
dataset = "bars"
features = ["embedded", "twin"]
learners = "prototype"
pairs = [["across", "down"]]
resamples = 100
trials = { files = "trials.csv", keep = { subject = ["perfect", "stuck"] } }

[observers.nameless]
resamples = 100
trials = { files = "classes.csv", truth = "stimulus" }

[features.twin]
type = "precomputed"
path = "embedded.npy"
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("statistics")
    rng, stimulus = np.random.default_rng(0), np.arange(300) % 2
    response = np.where(rng.random(300) < 0.8, stimulus, 1 - stimulus)
    table = {"subject": np.arange(300) // 100, "stimulus": stimulus, "response": response}
    pd.DataFrame(table).to_csv(folder / "classes.csv", index=False)
    return run_serially(write_experiment(folder, SECTIONS), folder / "store.zarr")


def test_intervals_stay_in_their_range(results):
    few = results["observers/few"].to_dataset().load()
    (row,) = VIEW.tables(few)[0].shown.to_dict("records")
    assert row["error (%)"] == "25.00 [0.00, 100.00]"
    assert few["group_subject_mean_low"].sel(measure="rt") >= 0
    assert few["group_subject_mean_high"].sel(measure="confidence") <= 3
    assert few["group_rt_by_outcome_low"].min() >= 0
    for name in ("group_error_by_confidence", "group_disagreement", "mean_error", "ceiling"):
        assert not (few[f"{name}_low"] < 0).any()
        assert not (few[f"{name}_high"] > 1).any()


def test_kappa_is_undefined_with_a_reason_where_the_stimulus_is_just_the_class(results):
    nameless = results["observers/nameless"].to_dataset()
    assert nameless["subject_consistency"].isnull().all()
    assert nameless["group_d_prime"] > 1
    assert "no identity" in VIEW.tables(nameless)[-1].shown["reason"].item()
    assert results["observers/few"]["consistency_status"] == "done"


def test_findings_name_all_models_that_tie(results):
    _, *findings = VIEW.chapter(results, "observers/few").findings
    assert len(findings) == 2
    assert all("prototype on embedded and prototype on twin" in each for each in findings)


def test_tables_narrowed_to_some_subjects_average_over_those(results):
    (_, table), *_ = select_tables(results, "few", ["subject=stuck"])
    assert table.tidy["error"].item() == 0.5
