"""What a subject sees in a trial, and how they answer."""

import io
import json

import numpy as np
import pytest
from browser import (
    JSPSYCH,
    answer,
    begin,
    click,
    export,
    finish,
    go_on,
    open_page,
    reach,
    rows,
    wait,
)
from PIL import Image
from scipy.signal.windows import tukey

from patchyard.pages.experiment.export import answer_keys
from patchyard.pages.experiment.library import VERSION
from patchyard.studies.experiment import Experiment


def test_contrast_follows_the_papers_window_and_time_runs_from_onset(context, tmp_path):
    page = begin(context, export(tmp_path, trials=1), "ann")
    with page.expect_download() as download:
        answer(page, lambda name: wait(page, 42) or ("m", 2))
    time, _, contrast = zip(*page.evaluate("clock.painted"), strict=True)
    assert np.subtract(time, time[0]) == pytest.approx(np.arange(120) * 1000 / 60)
    # Half a second up and half a second down, in two seconds, is a Tukey window of one half.
    assert contrast == pytest.approx(tukey(121, 0.5)[:-1], abs=1e-4)
    (row,) = rows(download)
    assert (row["rt"], row["exposure"], row["mask"]) == ("0.7", "2", "")
    assert (row["subject"], row["response"], row["confidence"]) == ("ann", "male", "2")
    assert (row["key"], row["device"], row["jspsych"]) == ("m", "keyboard", VERSION)


def test_opacity_scales_contrast_around_the_mean_on_the_screen(context, tmp_path):
    page = begin(context, export(tmp_path), "ann")
    reach(page, "#stimulus")
    page.add_style_tag(content="#stimulus { opacity: 0.5 !important }")
    screen = np.array(Image.open(io.BytesIO(page.screenshot())).convert("L"))
    assert np.unique(screen) == pytest.approx([78, 128, 178], abs=1)


def test_an_exposure_is_the_nearest_whole_frames_and_is_recorded_as_given(context, tmp_path):
    page = open_page(context, export(tmp_path, trials=3, exposure=0.04, mask=0.2), "ann")
    text = reach(page, "#instructions")
    assert "0.04 seconds" in text
    assert "noise" in text
    assert "fade" not in text
    go_on(page, "instructions", "ready")

    def stall(name):
        page.evaluate("clock.now += 100")
        return "f", 1

    with page.expect_download() as download:
        answer(page)
        painted = page.evaluate("clock.painted.splice(0).map((frame) => frame.slice(1))")
        assert painted == [["stimulus", 1]] * 2 + [["mask", 1]] * 12
        answer(page, stall)
        page.evaluate("clock.period = 1000 / 144")
        answer(page)
    given = [
        [float(r[key]) for key in ("exposure", "mask", "longest_frame")] for r in rows(download)
    ]
    expected = [
        [2 / 60, 0.2, 1 / 60],
        [0.1 + 1 / 60, 0.2, 0.1 + 1 / 60],
        [6 / 144, 29 / 144, 1 / 144],
    ]
    assert np.array(given) == pytest.approx(np.array(expected), abs=0.0006)


def test_on_the_browsers_own_clock_the_record_is_what_the_screen_was_given(browser, tmp_path):
    export(tmp_path, trials=1, exposure=0.05, mask=0.05, grace=600, confidence=False)
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        page = open_page(context, tmp_path, "ann")
        page.evaluate("""() => {
          window.seen = {};
          new MutationObserver(() => {
            const what = document.querySelector("img")?.id ?? (seen.mask && "blank");
            seen[what] ??= document.timeline.currentTime;
          }).observe(document, { subtree: true, childList: true });
        }""")
        for screen in ("instructions", "ready"):
            page.click(f"#{screen} button")
        page.wait_for_function("seen.blank")
        with page.expect_download() as download:
            page.keyboard.press("m")
        (row,), seen = rows(download), page.evaluate("seen")
    assert 1000 * float(row["exposure"]) == pytest.approx(seen["mask"] - seen["stimulus"], abs=1)
    assert 1000 * float(row["mask"]) == pytest.approx(seen["blank"] - seen["mask"], abs=1)
    assert (row["response"], row["confidence"]) == ("male", "")


def test_practice_is_left_out_and_a_miss_is_kept_empty(context, tmp_path):
    page = open_page(context, export(tmp_path, practice=1, trials=2), "b")
    text = reach(page, "#instructions")
    for fact in (
        "Each fades",
        "2 pictures, after 1 for practice",
        "cross",
        "until 2 seconds after",
    ):
        assert fact in text
    assert "1 (unsure) to 3 (sure)" in text
    go_on(page, "instructions", "practice")
    practised = answer(page)
    go_on(page, "ready")
    with page.expect_download() as download:
        shown = [
            answer(page, lambda name: page.keyboard.press("x")),
            answer(page, lambda n: ("F", 3)),
        ]
    missed, answered = rows(download)
    assert [missed["stimulus"], answered["stimulus"]] == shown
    assert practised not in shown
    assert missed["response"] == missed["rt"] == missed["confidence"] == ""
    assert (answered["response"], answered["confidence"]) == ("female", "3")


@pytest.mark.parametrize(("classes", "width", "height"), [(2, 1024, 768), (30, 360, 640)])
def test_a_tablet_or_a_phone_has_buttons_for_everything(device, tmp_path, classes, width, height):
    keys = answer_keys(Experiment(), [f"kind {number}" for number in range(classes)])
    screen = device(viewport={"width": width, "height": height}, has_touch=True, is_mobile=True)
    page = open_page(screen, export(tmp_path, keys, trials=1), "ann")
    for name in ("instructions", "ready"):
        click(page, f"#{name} button", touch=True)
    reach(page, "#stimulus")
    picture, buttons = (page.locator(each).bounding_box() for each in ("#stimulus", ".options"))
    assert 0 <= picture["y"] < picture["y"] + picture["height"] <= buttons["y"]
    assert page.locator(".options button").count() == classes
    click(page, ".options button:nth-child(2)", touch=True)
    reach(page, ".chosen")
    with page.expect_download() as download:
        click(page, "#confidence button[value='3']", touch=True)
    (row,) = rows(download)
    assert (row["response"], row["confidence"], row["device"]) == ("kind 1", "3", "touch")


def test_keys_work_in_any_layout_and_shortcuts_are_no_answers(context, tmp_path):
    page = begin(context, export(tmp_path, trials=4), "ann")
    keyboard = context.new_cdp_session(page)

    def press(key, code, **more):
        for kind in ("keyDown", "keyUp"):
            keyboard.send(
                "Input.dispatchKeyEvent", {"type": kind, "key": key, "code": code, **more}
            )

    presses = [
        (("m", "Semicolon"), ("é", "Digit2")),  # AZERTY
        (("ь", "KeyM"), ("3", "Numpad3")),  # Russian
        (("\N{CYRILLIC CAPITAL LETTER A}", "KeyF"), ("End", "Numpad1")),  # Caps Lock, no Num Lock
        (("m", "KeyF"), ("1", "Digit1")),  # a Latin letter is itself, wherever it lies
    ]
    with page.expect_download() as download:
        for choice, rating in presses:
            reach(page, "#stimulus")
            for alt_ctrl_meta in (1, 2, 4):
                press("f", "KeyF", modifiers=alt_ctrl_meta)
            press("f", "KeyF", autoRepeat=True)
            press(",", "KeyM")  # AZERTY has a comma there
            assert page.locator(".chosen").count() == 0
            press(*choice)
            reach(page, "#confidence")
            press(*rating)
    given = [row["key"] + row["confidence"] for row in rows(download)]
    assert given == ["m2", "m3", "f1", "m1"]


def test_instructions_and_labels_stay_text(context, tmp_path):
    text, label = "</script><b>bold</b> & {{ 7 * 7 }}", '=<i>é</i>, "so"'
    export(tmp_path, {"f": label, "m": "male"}, trials=1, instructions=text)
    page = open_page(context, tmp_path, "ann")
    shown = reach(page, "#instructions")
    assert text in shown
    assert label in shown
    assert "You will see 1 picture." in shown
    go_on(page, "instructions", "ready")
    assert finish(page, 1)[0]["response"] == f"'{label}"


@pytest.mark.parametrize("tampered", [False, True])
def test_the_pinned_release_is_the_one_on_npm_and_no_other_runs(context, tmp_path, tampered):
    def from_disk(route):
        file = JSPSYCH / route.request.url.partition(f"jspsych@{VERSION}/")[2]
        body = file.read_bytes() + b" " * tampered
        kind = "text/css" if file.suffix == ".css" else "text/javascript"
        route.fulfill(body=body, content_type=kind, headers={"Access-Control-Allow-Origin": "*"})

    context.route(lambda url: url.startswith("https:"), from_disk)
    page = context.new_page()
    page.goto((export(tmp_path, jspsych=None) / "index.html").as_uri())
    assert page.get_attribute("section", "id") == ("failed" if tampered else "start")
    assert ("Open Sans" in page.evaluate("getComputedStyle(document.body).fontFamily")) != tampered
    assert json.loads((JSPSYCH / "package.json").read_text())["version"] == VERSION
