import csv
import json
import re

import numpy as np
import pytest
from PIL import Image

IN_COLOUR = """
[features.rgb]
type = "pixels"
colour = true
[encode.set]
dataset = "set"
features = "rgb"
"""


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def array_study(folder, images, labels, text=""):
    np.savez(folder / "set.npz", images=images, labels=labels)
    (folder / "study.toml").write_text(f'[datasets.set]\nimages = "set.npz"\n{text}')
    return folder / "study.toml"


def test_only_classes_with_a_key_are_shown_and_nothing_in_the_folder_names_one(cli, tmp_path):
    images = np.arange(6, dtype=np.uint8)[:, None, None] * np.ones((6, 5, 4), np.uint8)
    keys = '[experiment]\nresponses = { a = "=cat", b = "dog" }'
    study = array_study(tmp_path, images, ["=cat", "dog", "eel"] * 2, keys)
    assert "4 of 4 stimuli" in cli("experiment", study, "-o", "page").out
    key = read_rows(tmp_path / "page-key.csv")
    assert [row["label"] for row in key] == ["'=cat", "dog"] * 2
    files = {file.name: file for file in (tmp_path / "page/stimuli").iterdir()}
    assert [np.array(Image.open(files.pop(row["stimulus"]))).max() for row in key] == [0, 1, 3, 4]
    assert not files
    assert not list((tmp_path / "page").rglob("*.csv"))


def shown_greys(cli, folder, values, text=""):
    images = values[:, None, None] * np.ones((1, 5, 6), values.dtype)
    told = cli("experiment", array_study(folder, images, list("abab"), text), "-o", "page")
    if told.status:
        return told.err
    names = [row["stimulus"] for row in read_rows(folder / "page-key.csv")]
    return [np.array(Image.open(folder / "page/stimuli" / name)).max() for name in names]


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.475, 0.49, 0.51, 0.525]),
        np.float32([121, 125, 130, 134]),
        257 * np.uint16([121, 125, 130, 134]),
    ],
)
def test_faint_images_of_any_type_are_shown_faint(cli, tmp_path, values):
    assert shown_greys(cli, tmp_path, values) == [121, 125, 130, 134]


def test_images_without_an_agreed_white_need_their_levels(cli, tmp_path):
    values = np.array([-0.6, -0.2, 0.2, 0.6])
    assert re.search(r'-0\.6 to 0\.6.*"levels"', shown_greys(cli, tmp_path, values))
    assert shown_greys(cli, tmp_path, values, "levels = [-1, 1]") == [51, 102, 153, 204]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[datasets.more]\nimages = "set.npz"', 'set "dataset" to one of more, set'),
        ('[experiment]\ndataset = "sett"', 'there is no dataset "sett"'),
        ("size = 4096", "pixels of stimuli exceed the limit"),
        ("[experiment]\nstimuli = [3, 12]", '"12" is not an image\'s number, from 0 to 11'),
        ('[experiment]\nstimuli = "none.csv"', "none.csv: there is no such file"),
        ("[experiment]\nexposure = 0.05\nrise = 0.1", '"exposure" takes the place of "rise"'),
        ("[experiment]\ncolour = true", "datasets.set is grey"),
        ("[experiment]\nmask = true", "experiment.mask"),
    ],
)
def test_unclear_or_huge_stimuli_are_refused_and_nothing_is_written(cli, tmp_path, text, message):
    study = array_study(tmp_path, np.zeros((12, 5, 4), np.uint8), list("ab" * 6), text)
    status, _, error = cli("experiment", study, "-o", "page")
    assert status == 2
    assert message in error
    assert not list(tmp_path.glob("page*"))


@pytest.mark.parametrize(
    "listing",
    [
        "cat/cat 1.png\ndog/dog 2.png\n",
        "DOG 2\r\ncat 1.png\r\n\r\ndog 2.png",
        "note;File\nhard;photos\\cat\\cat 1.png\n;dog/dog 2.png\n",
        "group,table,stimulus\nc,other,cat/cat 0.png\nc,disagreements,cat/cat 1.png\n"
        "c,disagreements,dog/dog 2.png\n",
    ],
)
def test_a_list_is_shown_and_practice_takes_other_images(cli, tmp_path, listing):
    for label in ("cat", "dog", "eel"):
        (tmp_path / "photos" / label).mkdir(parents=True)
        for number in range(3):
            Image.new("L", (4, 4), number).save(tmp_path / f"photos/{label}/{label} {number}.png")
    (tmp_path / "list.txt").write_text(listing)
    text = 'datasets.photos.images = "photos"\n[experiment]\nstimuli = "list.txt"\npractice = 3'
    (tmp_path / "study.toml").write_text(text)
    outcome = cli("experiment", "study.toml", "-o", "page")
    assert "2 of 2 stimuli" in outcome.out, outcome.err
    assert "e = eel" in outcome.out
    key = {row["stimulus"]: row["image"] for row in read_rows(tmp_path / "page-key.csv")}
    page = json.loads(
        re.search(r'json">(.*)</script>', (tmp_path / "page/index.html").read_text())[1]
    )
    assert {key.pop(name) for name in page["stimuli"]} == {"cat/cat 1.png", "dog/dog 2.png"}
    assert sorted(key) == page["spare"]
    assert len(key) == 3

    narrowed = cli(
        "experiment", "study.toml", "-o", "page", "--set", 'experiment.responses={c="cat",e="eel"}'
    )
    assert 'no key answers the class of "dog/dog 2.png"' in narrowed.err


@pytest.mark.parametrize(
    ("text", "coloured"),
    [
        ("", False),
        ("[experiment]\ncolour = true", True),
        (IN_COLOUR, True),
        (IN_COLOUR + "[experiment]\ncolour = false", False),
    ],
)
def test_stimuli_have_colour_if_an_analysis_sees_it_or_the_study_asks(
    cli, tmp_path, text, coloured
):
    images = np.random.default_rng(0).integers(256, size=(4, 6, 5, 3), dtype=np.uint8)
    outcome = cli("experiment", array_study(tmp_path, images, list("abab"), text), "-o", "page")
    assert ("stimuli are grey" in outcome.out) == (not text)
    names = [row["stimulus"] for row in read_rows(tmp_path / "page-key.csv")]
    shown = np.array([Image.open(tmp_path / "page/stimuli" / name) for name in names])
    assert shown == pytest.approx(images if coloured else images @ [0.299, 0.587, 0.114], abs=1)
