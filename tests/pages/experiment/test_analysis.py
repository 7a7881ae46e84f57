"""From `patchyard experiment`, through the browser or JATOS, into the store."""

import csv
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import drawn_faces
import numpy as np
import pytest
from browser import JSPSYCH, answer, begin, click, export, go_on, reach, rows, wait
from PIL import Image
from serial import run_serially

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
# The part of jatos.js that the page uses, as JATOS's reference describes it. Its variables are
# set only once it has loaded, PUT replaces a result, and POST appends to it.
STAND_IN = """
const send = (method) => async (body) => {
  if (!(await fetch("resultData", { method, body })).ok) throw new Error("not stored");
};
var jatos = {
  onLoad: (callback) => setTimeout(() => {
    const [, , studyResultId] = location.pathname.split("/");
    const urlQueryParameters = Object.fromEntries(new URLSearchParams(location.search));
    Object.assign(jatos, { studyResultId, workerId: `7${studyResultId}`, urlQueryParameters });
    callback();
  }),
  submitResultData: send("PUT"),
  appendResultData: send("POST"),
  startNextComponent: () => (document.title = "next"),
};
"""


class Jatos(SimpleHTTPRequestHandler):
    """Serves the page as a component. As in JATOS, each load of it begins a new result."""

    def do_GET(self):
        self.path = "/" + self.path.partition("?")[0].split("/", 4)[4]
        if self.path == "/start":
            self.server.results.append("")
            self.path = "/index.html"
        super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if not self.server.down:
            self.server.results[-1] = self.server.results[-1] * (self.command == "POST") + body
        self.send_response(503 if self.server.down else 200)
        self.end_headers()

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def jatos(tmp_path):
    (export(tmp_path, trials=3) / "jatos.js").write_text(STAND_IN)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Jatos, directory=tmp_path)) as server:
        server.results, server.down = [], False
        server.link = f"http://127.0.0.1:{server.server_port}/publix/{{}}/component/start".format
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def slowly(page, key="f"):
    """A faster median would be refused as implausible."""
    return answer(page, lambda name: wait(page, 30) or (key, 2))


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


def test_answers_that_jatos_does_not_take_can_be_saved_or_sent_again(jatos, context):
    jatos.down = True
    page = context.new_page()
    page.goto(jatos.link(1))
    go_on(page, "instructions", "ready")
    shown = [answer(page) for _ in range(3)]
    with page.expect_download() as download:
        click(page, "#unsent #save")
    assert [row["stimulus"] for row in rows(download)] == shown
    assert page.title() != "next"
    jatos.down = False
    click(page, "#retry")
    reach(page, "#finished")
    assert [json.loads(line)["stimulus"] for line in jatos.results[0].splitlines()] == shown
