"""The page as a component of a JATOS study."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser import answer, click, export, finish, go_on, reach, rows, sign_in, slowly

from patchyard.storage.readers.trials import read_trials
from patchyard.studies.trials import Trials

# The part of jatos.js that the page uses, as JATOS's reference describes it. Its variables are
# set only once it has loaded, PUT replaces a result, and POST appends to it.
STAND_IN = """
const send = (method) => async (body) => {
  if (!(await fetch("resultData", { method, body })).ok) throw new Error("not stored");
};
var jatos = {
  onLoad: (callback) => setTimeout(() => {
    const [, , studyResultId, componentId] = location.pathname.split("/");
    const urlQueryParameters = Object.fromEntries(new URLSearchParams(location.search));
    const workerId = `7${studyResultId}`;
    Object.assign(jatos, { studyResultId, componentId, workerId, urlQueryParameters });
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
        base = f"http://127.0.0.1:{server.server_port}/publix"
        server.link = lambda run, component=1: f"{base}/{run}/{component}/start"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_under_jatos_every_trial_is_submitted_and_the_export_reads_back(jatos, context, tmp_path):
    page = context.new_page()
    page.on("download", lambda _: pytest.fail("nothing is to be saved on the subject's device"))
    page.goto(jatos.link(1))
    go_on(page, "instructions", "ready")
    with page.expect_response("**/resultData"):
        expected = [["worker-71", slowly(page)]]
    page.reload()
    go_on(page, "instructions", "ready")
    expected += [["worker-71", slowly(page)] for _ in range(2)]
    reach(page, "#finished")
    assert page.title() == "next"

    page.goto(jatos.link(2) + "?subject=José")  # who gives up after a trial
    go_on(page, "instructions", "ready")
    with page.expect_response("**/resultData"):
        expected.append(["José", slowly(page)])
    assert [len(result.splitlines()) for result in jatos.results] == [1, 3, 1]
    (tmp_path / "jatos_results.txt").write_text("\n".join(jatos.results), "utf-8")
    frame = read_trials(Trials(files=str(tmp_path / "jatos_results.txt")), None).frame
    assert frame[["subject", "stimulus"]].to_numpy().tolist() == expected
    assert frame[["response", "rt", "confidence"]].to_numpy().tolist() == [["female", 0.5, 2]] * 4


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


def test_two_components_with_the_same_pictures_both_run(jatos, context):
    page = context.new_page()
    for component in (1, 2):
        page.goto(jatos.link(1, component) + "?PROLIFIC_PID=5f3a9c&STUDY_ID=77")
        go_on(page, "instructions", "ready")
        for _ in range(3):
            answer(page, lambda name, key="fm"[component - 1]: (key, 1))
        reach(page, "#finished")
    first, second = ([json.loads(line) for line in sent.splitlines()] for sent in jatos.results)
    assert [row["response"] for row in first + second] == ["female"] * 3 + ["male"] * 3
    assert first[0]["session_uuid"] != second[0]["session_uuid"]
    assert {(row["subject"], row["link"]) for row in first + second} == {
        ("5f3a9c", "PROLIFIC_PID=5f3a9c&STUDY_ID=77")
    }


def test_a_link_that_never_answers_leaves_a_way_on(jatos, context):
    page = context.new_page()
    page.route("**/resultData", lambda route: None)
    page.goto(jatos.link(1))
    go_on(page, "instructions", "ready")
    shown = [answer(page) for _ in range(3)]
    with page.expect_download() as download:
        click(page, "#sending #save")
    assert [row["stimulus"] for row in rows(download)] == shown

    page.route("**/jatos.js", lambda route: route.fulfill(body="var jatos = { onLoad() {} };"))
    page.goto(jatos.link(2))
    click(page, "#connecting #offline")
    go_on(sign_in(page, "ann"), "instructions", "ready")
    assert len(finish(page, 3)) == 3
