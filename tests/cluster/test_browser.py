"""A member who has only a browser."""

import httpx
import pandas as pd
import pytest
from cluster.lab import completed, listed, of_run, progress, signed_in, start
from cluster.processes import wait_until

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate

pytestmark = pytest.mark.cluster
VARIANT = "/results/ana/small.zarr"
OWN = """
title = "Bars of %s"
datasets.bars.images = "../bars.npz"
features.pixels.type = "pixels"
recognition.bars = { dataset = "bars", shots = [1], splits = 3 }
"""


@pytest.fixture(scope="module")
def member(stack):
    with signed_in(stack) as page_and_home:
        yield page_and_home


@pytest.fixture(scope="module")
def variant(member, api, deployed):
    """The deployed study with another seed, started from the form into a store of the same name."""
    page, home = member
    deployment = api.get("/deployments/name/run-study/patchyard").json()["id"]
    page.goto(f"{home}/deployments/deployment/{deployment}/run")
    page.get_by_role("textbox", name="Run Name").fill("variant")
    inputs = locate("s3://lab/inputs")
    (inputs / "ana/small.toml").write(
        b"seed = 1\n"
        + (inputs / "small.toml")
        .read()
        .replace(b'"bars.n', b'"../bars.n')
        .replace(b'"scenes.n', b'"../scenes.n')
    )
    for index, kind, text in [
        (0, "str", "s3://lab/inputs/ana/small.toml\n"),
        (1, "str", "ana/small.zarr\n"),
        (4, "int", "1"),  # workers
    ]:
        field = page.get_by_role("tabpanel", name="Form").get_by_role("tablist").nth(index)
        field.get_by_role("tab", name=kind).click()
        field.locator("xpath=..").locator("textarea, input").first.press_sequentially(text)
    page.get_by_role("button", name="Submit").click()
    (run,) = wait_until(lambda: listed(api, "flow_runs", flow_runs={"name": {"any_": ["variant"]}}))
    return completed(api, run["id"])


def test_enter_in_a_field_and_a_number_of_workers_still_give_a_run(variant, api):
    given = api.get(f"/flow_runs/{variant}").json()["parameters"]
    assert (given["study"][-6:], given["workers"]) == (".toml\n", 1)
    assert given["cluster"]
    assert open_results("s3://lab/runs/ana/small.zarr").attrs["complete"]


def test_a_member_follows_the_link_to_the_report_and_saves_a_table(member, variant):
    from playwright.sync_api import expect

    page, home = member
    page.goto(f"{home}/runs/flow-run/{variant}")
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("100% done")).to_have_count(1)
    page.get_by_role("heading", name="small-report").click()
    page.wait_for_url("**/artifacts/artifact/*")
    page.get_by_role("link", name="Report", exact=True).first.click()
    expect(page.get_by_role("link", name="Save report")).to_be_visible()
    assert page.url.endswith(f"{VARIANT}/report.html?run={variant}")
    page.wait_for_function("() => document.images[0]?.naturalWidth > 0")
    page.get_by_role("link", name="Tables as CSV").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="recognition/bars/error", exact=True).click()
    assert saving.value.suggested_filename == "small-recognition-bars-error.csv"
    saved = pd.read_csv(saving.value.path()).set_index(["features", "classifier", "shots"])
    stored = open_results("s3://lab/runs/ana/small.zarr")["recognition/bars"]["error"].mean("split")
    stored = stored.transpose(*saved.index.names).to_series()
    assert saved["error"].to_dict() == pytest.approx(stored.to_dict(), abs=1e-6)
    assert saved[["low", "high"]].notna().all(axis=None)


def test_a_link_that_is_passed_on_asks_for_the_password(member, variant, stack):
    from playwright.sync_api import expect

    page = member[0].context.browser.new_page()
    page.goto(f"{stack.home}{VARIANT}/report.html")
    for password, shown in [("admin:пароль", "password is wrong"), (stack.auth, "Save report")]:
        expect(page.locator("img")).to_have_count(0)
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()


def test_nothing_is_served_without_the_password_or_outside_the_store_root(variant, stack):
    locate("s3://lab/runs/ana/small.zarr").copy_node(locate("s3://lab/runs-2/small.zarr"))
    locate("s3://lab/runs-2/small.html").write(b"private")
    with httpx.Client(base_url=stack.home, trust_env=False, timeout=120) as client:
        for file in ("report.html", "tables.html", "tables.csv"):
            refused = client.get(f"{VARIANT}/{file}")
            assert (refused.status_code, "bars" in refused.text) == (401, False)
            signed = {"auth": stack.client.auth}
            assert "bars" in client.get(f"{VARIANT}/{file}", **signed).text
            outside = client.get(f"/results/%2e%2e/runs-2/small.zarr/{file}", **signed)
            assert outside.status_code == 404
        asked = client.get("/api/patchyard/address", params={"store": "s3://lab/runs/small.zarr"})
        assert asked.status_code == 401


def test_a_variant_can_be_told_from_its_study(variant, deployed, api):
    tags = [api.get(f"/flow_runs/{run}").json()["tags"] for run in (deployed, variant)]
    assert tags == [["small"], ["ana/small", "small"]]
    first, second = (
        [each for each in of_run(api, "artifacts", run) if each not in progress(api, run)]
        for run in (deployed, variant)
    )
    assert len(first) == len(second) > 1
    for field in ("key", "description"):
        assert not {each[field] for each in first} & {each[field] for each in second}


def test_the_ui_shows_steps_logs_and_tables(member, deployed, api):
    from playwright.sync_api import expect

    page, home = member
    assert "learn dictionaries" in {task["name"] for task in listed(api, "task_runs")}
    (table,) = listed(api, "artifacts", artifacts={"type": {"any_": ["table"]}}, limit=1)
    page.goto(f"{home}/runs/flow-run/{deployed}")
    expect(page.get_by_text("whiten scenes: 1 unit").first).to_be_visible()
    page.goto(f"{home}/artifacts/artifact/{table['id']}")
    expect(page.get_by_role("cell", name="ridge-cv").first).to_be_visible()


def follow_report(member, api, run):
    page, home = member
    (card,) = [each for each in of_run(api, "artifacts", run) if each["type"] == "markdown"]
    page.goto(f"{home}/artifacts/artifact/{card['id']}")
    page.get_by_role("link", name="Report", exact=True).first.click()
    return page


@pytest.fixture(scope="module")
def namesakes(api, deployed):
    """The runs of two members' own study.toml, which are submitted together."""
    inputs = locate("s3://lab/inputs")
    for who in "ana", "ben":
        (inputs / f"{who}/study.toml").write((OWN % who).encode())
    runs = [start(api, study=f"s3://lab/inputs/{who}/study.toml") for who in ("ana", "ben")]
    return [completed(api, run) for run in runs]


def test_members_keep_their_own_results_and_find_them_in_the_list(member, api, namesakes):
    from playwright.sync_api import expect

    for who, run in zip(("ana", "ben"), namesakes, strict=True):
        page = follow_report(member, api, run)
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Bars of {who}")
    page.get_by_role("link", name="All studies").click()
    entry = page.locator("dt", has_text="Bars of ana")
    expect(entry.locator("+ dd")).to_contain_text("s3://lab/inputs/ana/study.toml · 20")
    expect(entry.locator("+ dd + dd")).to_contain_text("where guessing gives")
    entry.get_by_role("link").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save report").click()
    assert "tables.html" not in saving.value.path().read_text()


@pytest.mark.thorough
def test_a_run_with_overrides_replaces_nothing_unless_it_is_sent_there(member, api, namesakes):
    from playwright.sync_api import expect

    study, changes = (
        "s3://lab/inputs/ana/study.toml",
        ["title=Mine", "recognition.bars.shots=[1,2]"],
    )
    completed(api, start(api, study=study, overrides=changes))
    page = follow_report(member, api, namesakes[0])
    expect(page.get_by_role("heading", level=1)).to_have_text("Bars of ana")
    store = page.url.partition("/results/")[2].partition("/")[0]
    later = completed(api, start(api, study=study, overrides=changes, store=store))
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("These results were replaced")
    expect(
        page.get_by_role("link", name=api.get(f"/flow_runs/{later}").json()["name"])
    ).to_be_visible()


@pytest.mark.thorough
def test_a_run_that_goes_on_after_its_cards_were_made_has_one_set(member, api, namesakes):
    """As when it is paused while its report is written."""
    from playwright.sync_api import expect

    run, (page, home) = namesakes[1], member
    before = len(of_run(api, "artifacts", run))
    again = {"state": {"type": "SCHEDULED", "name": "AwaitingRetry"}, "force": True}
    api.post(f"/flow_runs/{run}/set_state", json=again).raise_for_status()
    assert len(of_run(api, "artifacts", completed(api, run))) == before == 3
    page.goto(f"{home}/runs/flow-run/{run}")
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_role("heading", name="-report")).to_have_count(1)
