"""Headless Chromium that reaches only files and loopback, and a subject who sits in front of it."""

import csv
import io
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from patchyard.pages.experiment.export import export_page
from patchyard.pages.experiment.library import find_library
from patchyard.studies.experiment import Experiment

JSPSYCH = Path(__file__).parent / "pages" / "node_modules" / "jspsych"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
KEYS = {"f": "female", "m": "male"}
STRIPES = np.tile(np.repeat(np.uint8([28, 228]), 128), (256, 1))
STIMULI = {f"{number:02}.png": STRIPES for number in range(20)}
# The page's time stands still until a test lets frames pass, so the machine's load changes nothing.
CLOCK = """
window.clock = { now: 0, period: 1000 / 60, waiting: [], painted: [] };
performance.now = () => clock.now;
window.requestAnimationFrame = (callback) => clock.waiting.push(callback);
clock.until = async (done) => {
  const channel = new MessageChannel(), start = Date.now();
  while (!done()) {
    if (Date.now() - start > 60000) throw new Error(`still at ${document.body.innerHTML}`);
    if (clock.waiting.length) {
      const image = document.querySelector("img");
      if (image) clock.painted.push([clock.now, image.id, +getComputedStyle(image).opacity]);
      clock.now += clock.period;
      clock.waiting.splice(0).forEach((callback) => callback(clock.now));
      channel.port2.postMessage(0);
      await new Promise((resolve) => (channel.port1.onmessage = resolve));
    } else await new Promise((resolve) => setTimeout(resolve, 2));
  }
};
"""


@contextmanager
def chromium(*, jspsych=True):
    """The browser. Without it or jsPsych a test skips, except in CI, where it fails."""
    program = shutil.which("chromium")
    if not (program and (JSPSYCH.is_dir() or not jspsych)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs chromium on PATH, and `npm install --no-package-lock --prefix tests/pages`"
        )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


def export(folder, keys=KEYS, jspsych=str(JSPSYCH), stimuli=STIMULI, **settings):
    chosen = Experiment(**{"practice": 0, "fixation": 0.05} | settings)
    export_page(folder, stimuli.items(), keys, chosen, find_library(jspsych), 0)
    return folder


def visit(context, folder):
    page = context.new_page()
    page.goto((folder / "index.html").as_uri())
    return page


def sign_in(page, subject):
    page.fill("#subject", subject)
    page.keyboard.press("Enter")
    return page


def open_page(context, folder, subject):
    return sign_in(visit(context, folder), subject)


def reach(page, selector):
    """Let time pass until the page has such an element, and give its text or its picture's name."""
    return page.evaluate(
        """async (selector) => {
          await clock.until(() => document.querySelector(selector));
          const found = document.querySelector(selector);
          return found.src?.split("/").pop() ?? found.innerText;
        }""",
        selector,
    )


def wait(page, frames):
    page.evaluate(
        "(n) => { const end = clock.now + (n - 0.5) * clock.period;"
        " return clock.until(() => clock.now > end); }",
        frames,
    )


def click(page, selector, *, touch=False):
    """Where the element is on the screen. Playwright's own click waits for frames."""
    reach(page, selector)
    box = page.locator(selector).bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    (page.touchscreen.tap if touch else page.mouse.click)(*place)


def go_on(page, *screens):
    for screen in screens:
        reach(page, f"#{screen}")
        page.keyboard.press("Space")


def answer(page, choose=lambda name: ("f", 1)):
    """One trial. `choose` takes the stimulus's name to a key and a confidence, or to None."""
    name = reach(page, "#stimulus")
    if (choice := choose(name)) is None:
        go_on(page, "missed")
    else:
        page.keyboard.press(choice[0])
        reach(page, "#confidence")
        page.keyboard.press(str(choice[1]))
    return name


def slowly(page, key="f"):
    """A faster median would be refused as implausible."""
    return answer(page, lambda name: wait(page, 30) or (key, 2))


def rows(download):
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8"))))


def finish(page, trials):
    """The saved rows, after these last trials."""
    with page.expect_download() as download:
        for _ in range(trials):
            answer(page)
    return rows(download)


def begin(context, folder, subject):
    page = open_page(context, folder, subject)
    go_on(page, "instructions", "ready")
    return page
