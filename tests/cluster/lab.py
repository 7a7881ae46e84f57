"""Starting `patchyard stack`, and using it through its API and its UI."""

import signal
from contextlib import contextmanager
from shutil import which
from types import SimpleNamespace

import httpx
from browser import FLAGS
from cluster.processes import PATCHYARD, free_port, require, started, wait_until


@contextmanager
def running_stack(folder, *options, env=None):
    port = free_port()
    command = [*PATCHYARD, "stack", folder, "--port", port, *options]
    with started(command, folder.with_name("log"), env) as process:
        process.until(lambda: "Ready" in process.output, every=0.2)
        home, auth = f"http://127.0.0.1:{port}", (folder / "auth").read_text()
        signed = {"auth": tuple(auth.split(":")), "timeout": 120, "trust_env": False}
        with httpx.Client(base_url=f"{home}/api", **signed) as client:
            yield SimpleNamespace(
                process=process,
                folder=folder,
                cluster=folder / "cluster.toml",
                home=home,
                api=f"{home}/api",
                auth=auth,
                client=client,
                env={"PREFECT_API_URL": f"{home}/api", "PREFECT_API_AUTH_STRING": auth},
            )
        process.send_signal(signal.SIGINT)
        process.ends_with(130)
        wait_until(lambda: not process.family(), 20)


def start(api, name="patchyard", **parameters):
    deployment = api.get(f"/deployments/name/run-study/{name}").raise_for_status().json()
    path = f"/deployments/{deployment['id']}/create_flow_run"
    response = api.post(path, json={"parameters": parameters})
    assert response.is_success, response.text
    return response.json()["id"]


def ended(api, run):
    state = api.get(f"/flow_runs/{run}").json()["state"]
    return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state


def final_state(api, run):
    return wait_until(lambda: ended(api, run), every=1)


def listed(api, kind, **filters):
    return api.post(f"/{kind}/filter", json=filters).raise_for_status().json()


def completed(api, run):
    state = final_state(api, run)
    assert state["type"] == "COMPLETED", state["message"]
    return run


def of_run(api, kind, run):
    """The logs or artifacts of a run."""
    return listed(api, kind, **{kind: {"flow_run_id": {"any_": [run]}}})


def progress(api, run):
    return [each for each in of_run(api, "artifacts", run) if each["type"] == "progress"]


@contextmanager
def signed_in(stack):
    """A page of the UI, in a browser that can reach nothing else, and the UI's address."""
    require("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium"), args=FLAGS)
        context = browser.new_context(viewport={"width": 1200, "height": 1400})
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(stack.home)
        page.fill("input[type=password]", stack.auth)
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")
        yield page, page.url.partition("/dashboard")[0]
