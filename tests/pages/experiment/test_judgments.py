"""Ratings, pairs and triplets, from the browser to their readers with no keys for columns."""

import csv
from collections import Counter

import numpy as np
import pytest
from browser import JSPSYCH, click, export, go_on, open_page, reach, rows, sign_in
from PIL import Image

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.similarity import read_similarity
from patchyard.storage.readers.study_files import load_study
from patchyard.storage.readers.trials.ratings import read_scales

STUDY = f"""
datasets.spots.images = "spots"
features.pixels.type = "pixels"
experiment.jspsych = '{JSPSYCH}'
"""
RATINGS = 'ratings.look = { dataset = "spots", trials.files = "data" }\n'
SCALES = 'experiment.scales = { light = "How light?", dark = "How dark?" }\n'
PAIRS = 'similarity.look = { dataset = "spots", pairs.files = "data" }\n'


def write_study(folder, sections):
    """Five unlabelled images, each lighter than the last."""
    (folder / "spots").mkdir()
    for number in range(5):
        pixels = np.eye(8, dtype=np.uint8) * 20 + 40 * number
        Image.fromarray(pixels).save(folder / f"spots/spot{number}.png")
    (folder / "study.toml").write_text(STUDY + sections)


def shown(page):
    reach(page, "#stimulus")
    return [image.get_attribute("src").split("/")[-1] for image in page.locator("img").all()]


@pytest.fixture
def sit(cli, context, tmp_path):
    """sit(sections) opens the page for a subject, and gives the number of each opaque name."""

    def sit(sections):
        write_study(tmp_path, sections)
        outcome = cli("experiment", "study.toml", "-o", "page")
        assert outcome.status == 0, outcome.err
        lines = (tmp_path / "page-key.csv").read_text("utf-8-sig").splitlines()
        numbers = {row["stimulus"]: int(row["image"][4]) for row in csv.DictReader(lines)}
        page = open_page(context, tmp_path / "page", "s01")
        go_on(page, "instructions")
        return page, numbers

    return sit


def saved_twice(download, folder):
    for copy in ("s01.csv", "s01 (1).csv"):
        download.value.save_as(folder / "data" / copy)
    study = load_study(str(folder / "study.toml"))
    return study, open_collection(study.datasets["spots"])


def test_each_scale_is_a_block_of_the_same_pictures(sit, tmp_path):
    page, numbers = sit(RATINGS + SCALES)
    with page.expect_download() as download:
        for _ in range(2):
            go_on(page, "block")
            for _ in range(5):
                (name,) = shown(page)
                light = reach(page, "#question") == "How light?"
                page.evaluate("clock.now += 500")
                page.keyboard.press(str(1 + numbers[name] if light else 7 - numbers[name]))
    assert {row["rt"] for row in rows(download)} == {"0.5"}
    study, images = saved_twice(download, tmp_path)
    frame = read_scales(study.ratings["look"].trials, images).frame
    table = frame.pivot(index="scale", columns="image", values="rating")
    assert table.loc[["light", "dark"]].to_numpy().tolist() == [[1, 2, 3, 4, 5], [7, 6, 5, 4, 3]]


def test_all_pairs_of_a_small_set_are_rated_once(sit, tmp_path):
    page, numbers = sit(PAIRS)
    with page.expect_download() as download:
        for _ in range(10):
            one, other = map(numbers.get, shown(page))
            page.keyboard.press(str(7 - abs(one - other)))
    study, images = saved_twice(download, tmp_path)
    judged = read_similarity(study.similarity["look"].answers, images)
    assert len({frozenset(pair) for pair in judged.shown}) == len(judged.shown) == 10
    assert np.array_equal(judged.value, 7 - np.ptp(judged.shown, axis=1))


def test_the_picture_that_is_tapped_is_the_odd_one(sit, tmp_path):
    page, numbers = sit(PAIRS.replace("pairs", "triplets"))
    with page.expect_download() as download:
        for _ in range(10):
            click(page, f"img[src$='{max(shown(page), key=numbers.get)}']")
    study, images = saved_twice(download, tmp_path)
    judged = read_similarity(study.similarity["look"].answers, images)
    assert (judged.kind, len(judged.shown)) == ("odd", 10)
    assert np.array_equal(judged.shown[:, 2], judged.shown.max(axis=1))


def test_pictures_come_equally_often_and_a_reload_goes_on(context, tmp_path):
    page = open_page(context, export(tmp_path, {}, task="pairs", trials=10), "ann")
    go_on(page, "instructions")
    shown(page)
    page.keyboard.press("1")
    second = shown(page)
    page.reload()
    click(sign_in(page, "ann"), ".resume")
    go_on(page, "instructions")
    assert shown(page) == second
    with page.expect_download() as download:
        for _ in range(9):
            shown(page)
            page.keyboard.press("2")
    saved = rows(download)
    assert "".join(row["similarity"] for row in saved) == "1" + "2" * 9
    assert {*Counter(row[side] for row in saved for side in ("first", "second")).values()} == {1}


@pytest.mark.parametrize(
    ("sections", "refusal"),
    [
        (RATINGS, "say what to ask"),
        (RATINGS + PAIRS, 'set "task" to one of ratings, pairs'),
        (PAIRS + "experiment.exposure = 0.1", 'exposure does not apply to the task "pairs"'),
        ("experiment.steps = 5", 'steps does not apply to the task "classes"'),
        (PAIRS + 'experiment.stimuli = ["spot0.png"]', "pairs need 2 images"),
    ],
)
def test_a_task_in_doubt_is_refused(cli, tmp_path, sections, refusal):
    write_study(tmp_path, sections)
    assert refusal in cli("experiment", "study.toml", "-o", "page").err
    assert not (tmp_path / "page").exists()
