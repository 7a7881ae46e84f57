"""From `patchyard experiment`, through the browser, into the store."""

import csv
import json

import drawn_faces
import numpy as np
import pytest
from browser import JSPSYCH, answer, begin, click, export, reach, slowly, wait
from PIL import Image
from serial import run_serially

from patchyard.storage.readers.trials import read_trials
from patchyard.studies.trials import Trials

FACES = f"""
[datasets.faces]
images = "faces"
prepare = "face"
landmarks = "points"
size = 48

[features.texture-shape]
type = "texture-shape"

[observers.width]
dataset = "faces"
learners = ["prototype"]
folds = 2
resamples = 100
trials.files = "data/*.csv"

[experiment]
trials = 10
practice = 0
jspsych = '{JSPSYCH}'
"""
OBJECTS = f"""
datasets.objects.images = "objects"
features.rgb = {{ type = "pixels", colour = true }}
features.grey.type = "pixels"

[choices.objects]
dataset = "objects"
folds = 2
trials.files = "data"

[experiment]
exposure = 0.05
mask = 0.05
practice = 0
jspsych = '{JSPSYCH}'
"""


def read_key(folder):
    lines = (folder / "page-key.csv").read_text("utf-8-sig").splitlines()
    return {row["stimulus"]: row for row in csv.DictReader(lines)}


def test_answers_given_in_the_browser_reach_the_store(cli, context, tmp_path):
    drawn_faces.write(tmp_path, per_class=6)
    (tmp_path / "study.toml").write_text(FACES)
    given = []

    def choose(name):
        """Right and sure, but for the first trial."""
        wrong = not given
        label = "wide" if (key[name]["label"] == "wide") != wrong else "narrow"
        given.append((key[name]["image"], label, 1 if wrong else 3))
        wait(page, 30 + len(given))
        return label[0], given[-1][2]

    assert cli("experiment", "study.toml", "-o", "page").status == 0
    key = read_key(tmp_path)
    page = begin(context, tmp_path / "page", "s01")
    with page.expect_download() as download:
        for _ in range(10):
            answer(page, choose)
    download.value.save_as(tmp_path / "data/s01.csv")

    results = run_serially(tmp_path / "study.toml", tmp_path / "study.zarr")
    trials = results["observers/width"]
    kept = [trials[f"trial_{column}"].values for column in ("stimulus", "response", "confidence")]
    assert list(zip(*kept, strict=True)) == given
    assert trials["trial_rt"].values == pytest.approx(np.arange(31, 41) / 60, abs=0.0006)
    assert set(trials["trial_subject"].values) == {"s01"}

    shown = {row["image"]: tmp_path / "page/stimuli" / name for name, row in key.items()}
    analysed = results["datasets/faces"]
    pixels = [np.array(Image.open(shown[name])) for name in analysed["example_image"].values]
    assert np.array_equal(pixels, analysed["example_pixels"])


def test_ten_classes_go_into_choices_and_its_disagreements_are_shown_next(cli, context, tmp_path):
    rng = np.random.default_rng(0)
    classes = [f"class {letter}" for letter in "abcdefghij"]
    for label in classes:
        (tmp_path / "objects" / label).mkdir(parents=True)
        for number, pixels in enumerate(rng.integers(256, size=(2, 8, 8, 3), dtype=np.uint8)):
            Image.fromarray(pixels).save(tmp_path / "objects" / label / f"{number}.png")
    (tmp_path / "study.toml").write_text(OBJECTS)
    assert cli("experiment", "study.toml", "-o", "page").status == 0
    key, confusion = read_key(tmp_path), np.zeros((10, 10))

    def choose(name):
        """Right, but the next class in about a third of the trials."""
        source, shown = tmp_path / "objects" / key[name]["image"], tmp_path / "page/stimuli" / name
        assert np.array_equal(Image.open(shown), Image.open(source))
        truth = classes.index(key[name]["label"])
        chosen = (truth + (rng.random() < 0.3)) % 10
        confusion[truth, chosen] += 1
        wait(page, int(rng.integers(6, 12)))
        return "1234567890"[chosen], rng.integers(1, 4)

    for subject in ("José", "Zoë"):
        page = begin(context, tmp_path / "page", subject)
        with page.expect_download() as download:
            for _ in range(20):
                answer(page, choose)
        download.value.save_as(tmp_path / "data" / download.value.suggested_filename)

    choices = run_serially(tmp_path / "study.toml", tmp_path / "study.zarr")["choices/objects"]
    assert list(choices["subject"].values) == ["José", "Zoë"]
    assert np.array_equal(choices["confusion"].sel(truth=classes, answer=classes), confusion)
    assert np.isfinite(choices["log_loss"]).all()

    for kind in ("csv", "json"):
        (tmp_path / f"next.{kind}").write_text(cli("results", "study.zarr", "--format", kind).out)
        outcome = cli(
            "experiment", "study.toml", "-o", "page", "--set", f"experiment.stimuli=next.{kind}"
        )
        assert outcome.status == 0, outcome.err
    records = json.loads((tmp_path / "next.json").read_text())
    listed = {row["stimulus"] for row in records if row["table"] == "disagreements"}
    assert {row["image"] for row in read_key(tmp_path).values()} == listed


def test_the_files_of_one_session_count_once(context, tmp_path):
    page = begin(context, export(tmp_path / "page", trials=3), "José")
    shown = [slowly(page), reach(page, "#stimulus")]
    wait(page, 30)
    page.keyboard.press("f")
    reach(page, "#confidence")
    other = context.new_page()
    other.goto(page.url)
    click(other, "summary")
    with other.expect_download() as unfinished:
        click(other, "details button:first-of-type")
    page.keyboard.press("2")
    with page.expect_download() as automatic:
        shown.append(slowly(page))
    with page.expect_download() as again:
        click(page, "#save")
    for download, copy in ((unfinished, ""), (automatic, " (1)"), (again, " (2)")):
        download.value.save_as(tmp_path / f"data/José{copy}.csv")
    frame = read_trials(Trials(files=str(tmp_path / "data")), None).frame
    assert frame[["subject", "stimulus", "confidence"]].to_numpy().tolist() == [
        ["José", name, 2] for name in shown
    ]
