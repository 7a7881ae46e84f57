"""From `distort`, through the page and a browser, to people's curve beside a model's."""

import numpy as np
import pandas as pd
from browser import JSPSYCH, answer, begin, go_on, open_page, reach
from PIL import Image
from serial import run_serially

from patchyard.pages import views
from patchyard.pages.style import drawing_style

STUDY = f"""
datasets.bars.images = "bars"
datasets.noisy = {{ of = "bars", distort = [{{ contrast = 0.1 }}, {{ noise = [0, 0.1, 0.6] }}] }}
features.rgb = {{ type = "pixels", colour = true }}
encode.all.dataset = "noisy"
choices.noise = {{ dataset = "noisy", folds = 2, resamples = 100, trials.files = "data" }}
experiment = {{ exposure = 0.02, fixation = 0.02, practice = 0, jspsych = '{JSPSYCH}' }}
"""


def write(folder):
    rng, bar = np.random.default_rng(0), np.repeat([60, 180], 4)[:, None, None]
    for label, pattern in ("across", bar), ("down", bar.swapaxes(0, 1)):
        (folder / "bars" / label).mkdir(parents=True)
        for number in range(6):
            image = np.uint8(pattern + rng.integers(0, 40, (8, 8, 3)))
            Image.fromarray(image).save(folder / "bars" / label / f"{number}.png")
    (folder / "study.toml").write_text(STUDY)


def key_of(folder):
    key = pd.read_csv(folder / "page-key.csv", index_col="stimulus")
    return key.join(key["image"].str.extract(r"(?P<source>.*) \[(?P<level>.*)\]"))


def test_subjects_see_each_image_once_and_models_see_the_same_pixels(tmp_path, cli, context):
    write(tmp_path)
    assert "Each subject sees 12 of 36" in cli("experiment", "study.toml", "-o", "page").out
    key, seen = key_of(tmp_path), []

    def choose(name):
        guess = key["level"][name] == "noise=0.6"
        return "a" if guess else key["label"][name][0], 1

    for subject in "s1", "s2", "s3":
        page = begin(context, tmp_path / "page", subject)
        with page.expect_download() as download:
            seen.append(key.loc[[answer(page, choose) for _ in range(12)]])
        download.value.save_as(tmp_path / "data" / f"{subject}.csv")
        assert seen[-1]["source"].is_unique
        assert (seen[-1].groupby(["label", "level"]).size() == 2).all()
    assert sorted(pd.concat(seen).index) == sorted(key.index)

    results = run_serially(tmp_path / "study.toml", tmp_path / "store.zarr")
    analysed = results["encoded/all/rgb"]["encoding"].sel(image=key["image"].to_numpy())
    shown = [np.ravel(Image.open(tmp_path / "page" / "stimuli" / name)) for name in key.index]
    np.testing.assert_array_equal(analysed, shown)
    node = results["choices/noise"]
    np.testing.assert_array_equal(node["condition_pooled_accuracy"], [1, 1, 0.5])
    model = node["condition_model_accuracy"].sel(features="rgb", readout="truth")
    assert model[0] == 1 > model[2]
    with drawing_style():
        figure = views.chapter_of(results, "choices/noise").figures[0].drawing
    assert [each.get_text() for each in figure.legends[0].texts] == ["people", "rgb (truth)"]


def test_a_part_of_the_images_has_every_level_and_practice_gives_none_away(tmp_path, cli, context):
    write(tmp_path)
    changes = "--set", "experiment.practice=2", "--set", "experiment.trials=6"
    cli("experiment", "study.toml", "-o", "page", *changes)
    key, page = key_of(tmp_path), open_page(context, tmp_path / "page", "anna")
    go_on(page, "instructions", "practice")
    practised = [answer(page, lambda _: ("a", 1)) for _ in range(2)]
    go_on(page, "ready")
    tried = [answer(page, lambda _: ("a", 1)) for _ in range(5)] + [reach(page, "#stimulus")]
    assert key["source"][practised + tried].is_unique
    assert key["level"][tried].value_counts().tolist() == [2, 2, 2]
    assert (
        "Each subject sees 10 of 30"
        in cli("experiment", "study.toml", "-o", "page", *changes[:2]).out
    )
