"""A page that teaches classes by feedback, and the report on those who learn from it."""

import csv

import numpy as np
import pytest
from browser import JSPSYCH, begin, click, go_on, reach, rows, sign_in
from PIL import Image
from serial import run_serially

from patchyard.pages.printing import printed_chapter
from patchyard.pages.report import report_page

STUDY = f"""
datasets.birds.images = "birds"
features.pixels.type = "pixels"

[learning.birds]
dataset = "birds"
resamples = 100
trials.files = "data"

[experiment]
training = 12
examples = 2
trials = 6
confidence = false
fixation = 0.02
rise = 0
plateau = 0.05
fall = 0
grace = 0.05
feedback = 0.05
jspsych = '{JSPSYCH}'
"""


@pytest.fixture
def labels(tmp_path, cli):
    """The class of each stimulus of the exported page."""
    rng = np.random.default_rng(0)
    for label in "heron", "stork":
        (tmp_path / "birds" / label).mkdir(parents=True)
        typical = rng.integers(200, size=(8, 8))
        for number in range(6):
            image = Image.fromarray(np.uint8(typical + rng.integers(50, size=(8, 8))))
            image.save(tmp_path / f"birds/{label}/{number}.png")
    (tmp_path / "study.toml").write_text(STUDY)
    status, out, _ = cli("experiment", tmp_path / "study.toml", "-o", tmp_path / "page")
    assert (status, out.splitlines()[0]) == (
        0,
        "Each subject has 12 trials with feedback, then 6 without.",
    )
    with (tmp_path / "page-key.csv").open(encoding="utf-8-sig") as file:
        return {row["stimulus"]: row["label"] for row in csv.DictReader(file)}


def test_feedback_on_the_page_teaches_and_its_files_give_a_report(labels, context, tmp_path):
    assert "heron" not in (tmp_path / "page/index.html").read_text()
    (tmp_path / "data").mkdir()
    namings = []
    for subject in "s1", "s2", "s3":
        # This simulated subject tells the classes apart, and learns their names from the screen.
        page, names = begin(context, tmp_path / "page", subject), {}
        for trial in range(12):
            label = labels[reach(page, "#stimulus")]
            said = None if trial == 5 else names.get(label, "A")
            if said:
                page.keyboard.press(said.lower())
            text = reach(page, "#feedback")
            names[label] = text[-2]
            verdict = {None: "", names[label]: "Right. "}.get(said, "Wrong. ")
            assert text == f"{verdict}That was {names[label]}."
            assert labels[reach(page, "#again")] == label
            go_on(page, *([] if said else ["missed"]))
        go_on(page, "test")
        with page.expect_download() as download:
            for _ in range(6):
                page.keyboard.press(names[labels[reach(page, "#stimulus")]].lower())
                assert "That was" not in reach(page, "#fixation, #feedback, #finished")
        download.value.save_as(tmp_path / f"data/{subject}.csv")
        assert [row["truth"] for row in rows(download)] == [
            names[labels[row["stimulus"]]] for row in rows(download)
        ]
        namings.append(names["heron"])
    assert set(namings) == {"A", "B"}

    results = run_serially(tmp_path / "study.toml", tmp_path / "store.zarr")
    node = results["learning/birds"]
    assert node["feedback"].values.tolist() == ([True] * 12 + [False] * 6) * 3
    assert node["transfer_accuracy"].to_series().to_dict() == {"old": 1, "new": 1}
    assert (node["log_loss"] < np.log(2) / 2).all()
    report = report_page(results, {"learning/birds": printed_chapter(results, "learning/birds")})
    assert "In predicting each next answer" in report
    assert "3 trials with no answer to predict" in report


def test_a_reload_goes_on_with_the_same_lesson_and_notes_the_lost_feedback(
    labels, device, tmp_path
):
    def session(context, reload_at):
        page = begin(context, tmp_path / "page", "s1")
        with page.expect_download() as download:
            for trial in range(18):
                go_on(page, *(["test"] if trial == 12 else []))
                reach(page, "#stimulus")
                page.keyboard.press("a")
                if trial == reload_at:
                    page.reload()
                    sign_in(page, "s1")
                    click(page, ".resume")
                    go_on(page, "instructions", "ready")
                else:
                    reach(page, "#fixation, #test, #finished")
        return rows(download)

    whole, broken = session(device(), None), session(device(), 3)
    for column in "stimulus", "truth", "phase":
        assert [row[column] for row in broken] == [row[column] for row in whole]
    assert "".join(row["feedback"] for row in broken) == "111011111111000000"
    studied = {row["stimulus"] for row in whole[:12]}
    assert (len(studied), sum(row["stimulus"] in studied for row in whole[12:])) == (4, 2)
