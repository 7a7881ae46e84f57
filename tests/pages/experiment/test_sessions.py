"""Names, tabs and reloads: no answer is lost, and none goes to another person."""

import json
import re

import pytest
from browser import (
    STIMULI,
    answer,
    begin,
    click,
    export,
    finish,
    go_on,
    open_page,
    reach,
    rows,
    sign_in,
    visit,
)


def resume(page, *screens):
    click(page, ".resume")
    go_on(page, *screens)
    return page


def kept(context, folder):
    """The line and the rows of each session that the first screen offers."""
    page = visit(context, folder)
    click(page, "summary")
    sessions = []
    for number in range(1, page.locator("details div").count() + 1):
        line = f"details div:nth-of-type({number})"
        with page.expect_download() as download:
            click(page, f"{line} button:first-of-type")
        sessions.append((reach(page, line), rows(download)))
    return sessions


def test_a_subjects_name_decides_the_subset(device, tmp_path):
    export(tmp_path, trials=3)
    sat = [finish(begin(device(), tmp_path, subject), 3) for subject in ("ann", "bob", "ann")]
    subsets = [[row["stimulus"] for row in session] for session in sat]
    assert subsets[0] == subsets[2]
    assert set(subsets[0]) != set(subsets[1])
    assert len(set(subsets[0])) == 3
    assert len({row["session_uuid"] for session in sat for row in session}) == 3


def test_a_closed_tab_loses_nothing_and_a_picture_seen_twice_is_marked(device, tmp_path):
    context = device(locale="en-GB")
    page = begin(context, export(tmp_path, trials=3), "José")
    first, second = answer(page, lambda name: ("m", 3)), reach(page, "#stimulus")
    page.close()
    ((line, so_far),) = kept(context, tmp_path)
    assert re.match(r"José: 1 trial, \d+ \w+ \d{4}, \d\d:\d\d", line)
    assert [(row["stimulus"], row["confidence"]) for row in so_far] == [(first, "3")]
    whole = finish(resume(open_page(context, tmp_path, "José"), "instructions", "ready"), 2)
    assert whole[:1] == so_far
    assert len({row["stimulus"] for row in whole}) == 3
    assert whole[1]["stimulus"] == second
    assert [(row["subject"], row["showings"]) for row in whole] == [("José", n) for n in "121"]


def test_a_reload_before_the_rating_keeps_the_answer_and_asks_again(context, tmp_path):
    page = begin(context, export(tmp_path, trials=2), "ann")
    for screen, rating in (("#stimulus", "2"), ("#confidence", "3")):
        reach(page, "#stimulus")
        page.keyboard.press("m")
        reach(page, screen)
        page.reload()
        resume(sign_in(page, "ann"))
        assert "Your last answer was: male" in reach(page, "#confidence")
        if screen == "#stimulus":
            page.keyboard.press(rating)
            go_on(page, "instructions", "ready")
    with page.expect_download() as download:
        page.keyboard.press(rating)
    saved = [[row[c] for c in ("confidence", "rated_late", "exposure")] for row in rows(download)]
    assert saved == [["2", "1", ""], ["3", "1", "2"]]


def test_an_older_tab_cannot_undo_a_finished_session(context, tmp_path):
    waiting = open_page(context, export(tmp_path, trials=4), "ann")
    reach(waiting, "#instructions")
    older = begin(context, tmp_path, "ann")
    answer(older)
    reach(older, "#stimulus")
    whole = finish(resume(open_page(context, tmp_path, "ann"), "instructions", "ready"), 3)
    older.keyboard.press("m")
    go_on(waiting, "instructions", "ready")
    for page in (older, waiting):
        assert "another tab" in reach(page, "#superseded")
    assert [saved for _, saved in kept(context, tmp_path)] == [whole]
    assert len(whole) == 4


def test_a_name_that_was_used_asks_whether_to_resume(context, tmp_path):
    first = finish(begin(context, export(tmp_path, trials=1), "anna"), 1)
    page = open_page(context, tmp_path, "Anna")
    assert "anna: 1 trial," in reach(page, "#resume")
    click(page, "#other")
    go_on(sign_in(page, "Anna B"), "instructions", "ready")
    assert finish(page, 1)[0]["subject"] == "Anna B"

    page.goto(f"{page.url}?subject=ANNA")
    click(page, "#again")
    go_on(page, "instructions", "ready")
    (again,) = finish(page, 1)
    assert again["subject"] == "anna"
    assert again["session_uuid"] != first[0]["session_uuid"]
    assert [saved for _, saved in kept(context, tmp_path)][1:] == [first, [again]]


def test_a_session_can_go_on_after_another_export_but_not_in_another_experiment(context, tmp_path):
    page = begin(context, export(tmp_path, trials=2), "ann")
    first = answer(page)
    reach(page, "#fixation")
    export(tmp_path, trials=3, plateau=0.5)
    page.reload()
    assert "has changed" in reach(sign_in(page, "ann"), "#resume")
    whole = finish(resume(page, "instructions", "ready"), 2)
    assert whole[0]["stimulus"] == first
    assert len({row["stimulus"] for row in whole}) == 3
    assert whole[0]["page"] != whole[1]["page"] == whole[2]["page"]

    export(tmp_path, stimuli={f"other{name}": pixels for name, pixels in STIMULI.items()})
    page.reload()
    assert "in another experiment" in reach(sign_in(page, "ann"), "#resume")
    assert page.locator(".resume").count() == 0


def test_a_session_that_a_released_page_stored_goes_on(context, tmp_path):
    row = {"subject": "ann", "trial": 1, "stimulus": "03.png", "response": "male", "rt": 0.5}
    row |= {"confidence": 2, "time": "2026-01-02T03:04:05.678Z"}
    page = visit(context, export(tmp_path, trials=2))
    key = "patchyard-experiment/0123456789ab/ann"
    page.evaluate("([key, rows]) => localStorage.setItem(key, rows)", [key, json.dumps([row])])
    whole = finish(resume(sign_in(page, "ann"), "instructions", "ready"), 1)
    assert whole[0].items() >= {key: str(value) for key, value in row.items()}.items()
    assert whole[1]["stimulus"] != "03.png"
    assert json.loads(page.evaluate("(key) => localStorage.getItem(key)", key)) == [row]


def test_a_storage_that_fills_up_does_not_end_the_session(context, tmp_path):
    page = begin(context, export(tmp_path, trials=2), "ann")
    page.evaluate("""() => {
      for (let size = 2 ** 23, n = 0; size >= 1; size /= 2)
        try { for (;;) localStorage.setItem(n++, "x".repeat(size)); } catch {}
    }""")
    assert [row["confidence"] for row in finish(page, 2)] == ["1", "1"]


@pytest.mark.parametrize(
    ("query", "subject"),
    [
        ("PROLIFIC_PID=5f3a9c0b1d2e3f4a5b6c7d8e&STUDY_ID=1", "5f3a9c0b1d2e3f4a5b6c7d8e"),
        ("subject=ann+lab@example.org", "ann+lab@example.org"),
        ("PROLIFIC_PID=abc&subject=s01", "s01"),
    ],
)
def test_the_id_in_a_link_is_kept(context, tmp_path, query, subject):
    page = context.new_page()
    page.goto(f"{(export(tmp_path, trials=1) / 'index.html').as_uri()}?{query}")
    go_on(page, "instructions", "ready")
    (row,) = finish(page, 1)
    assert row["subject"] == subject
    assert row["link"] == query.replace("@", "%40")


def test_a_browser_that_forbids_storage_says_so_and_saves_the_file(context, tmp_path):
    context.add_init_script("""Object.defineProperty(window, "localStorage", {
      get() { throw new DOMException("Access is denied", "SecurityError"); },
    })""")
    page = open_page(context, export(tmp_path, trials=2), "ann@example.org")
    assert "do not reload" in reach(page, "#instructions")
    go_on(page, "instructions", "ready")
    assert [row["subject"] for row in finish(page, 2)] == ["ann@example.org"] * 2


def test_a_picture_that_did_not_load_can_be_tried_again(context, tmp_path):
    picture = export(tmp_path) / "stimuli" / "07.png"
    aside = picture.rename(tmp_path / "aside.png")
    page = open_page(context, tmp_path, "ann")
    assert "07.png did not load" in reach(page, "#failed")
    aside.rename(picture)
    click(page, "#retry")
    assert "20 pictures" in reach(page, "#instructions")
