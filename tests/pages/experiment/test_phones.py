"""The page on the smallest phone, which leaves it 320 by 454 pixels."""

import pytest
from browser import click, export, open_page, reach, rows, wait

from patchyard.pages.experiment.export import answer_keys
from patchyard.studies.experiment import Experiment

LONG = [f"German short-haired pointer, kind {number}" for number in range(10)]
SHORT = (
    "airplane bear bicycle bird boat bottle car cat chair clock dog elephant keyboard knife oven "
    "truck"
)


@pytest.fixture
def phone(device):
    return device(viewport={"width": 320, "height": 454}, has_touch=True, is_mobile=True)


def in_view(page, selector):
    """For each such element, whether a tap at its corners would reach it."""
    return page.locator(selector).evaluate_all("""(nodes) => nodes.map((node) => {
      const { left, right, top, bottom } = node.getBoundingClientRect();
      const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
      return corners.every(([x, y]) => node.contains(document.elementFromPoint(x, y)));
    })""")


@pytest.mark.parametrize("classes", [LONG, SHORT.split(), ["female", "male"]])
def test_every_button_is_in_view_and_no_key_is_spoken_of(phone, tmp_path, classes):
    export(tmp_path, answer_keys(Experiment(), classes), trials=1, confidence=9)
    page = open_page(phone, tmp_path, "ann")
    for screen in ("#instructions", "#ready"):
        text = reach(page, screen)
        assert "space bar" not in text
        assert "key" not in text
        assert in_view(page, "button") == [True]
        click(page, f"{screen} button", touch=True)
    reach(page, "#stimulus")
    assert in_view(page, "button") == [True] * len(classes)
    assert page.locator("#stimulus").bounding_box()["height"] > 150
    click(page, "button:last-child", touch=True)
    reach(page, "#confidence")
    assert in_view(page, "button") == [True] * 9


def test_a_double_tap_answers_one_screen(phone, tmp_path):
    page = open_page(phone, export(tmp_path, trials=1, exposure=0.05), "ann")
    for screen in ("#instructions", "#ready"):
        click(page, f"{screen} button", touch=True)
    reach(page, "#stimulus")
    wait(page, 30)
    click(page, "button[value=m]", touch=True)
    wait(page, 15)
    for x in range(20, 320, 40):  # wherever a rating's button may come to lie
        for y in range(200, 454, 40):
            page.touchscreen.tap(x, y)
    assert page.locator("#confidence, #finished").count() == 0
    with page.expect_download() as download:
        click(page, "#confidence button[value='3']", touch=True)
    assert [(row["response"], row["confidence"]) for row in rows(download)] == [("male", "3")]


@pytest.mark.parametrize(("task", "pictures", "buttons"), [("pairs", 2, 7), ("triplets", 3, 3)])
def test_pictures_to_compare_stand_side_by_side(phone, tmp_path, task, pictures, buttons):
    page = open_page(phone, export(tmp_path, {}, task=task, trials=1), "ann")
    click(page, "#instructions button", touch=True)
    reach(page, "#stimulus")
    assert in_view(page, "img") == [True] * pictures
    assert in_view(page, "button") == [True] * buttons
    assert len({image.bounding_box()["y"] for image in page.locator("img").all()}) == 1
