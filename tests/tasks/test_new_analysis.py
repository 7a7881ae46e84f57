"""The analysis in tests/toy resumes, extends and is shown, with only its own code and keys."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from serial import execute, know_inputs

import patchyard.analyses
from patchyard.pages import write_report
from patchyard.storage import open_results
from patchyard.studies import Study
from patchyard.studies.analysis import AnalysisSection, module_of
from patchyard.studies.errors import InputError
from patchyard.tasks.plan import make_plan
from patchyard.tasks.planning.planner import Planner, places

TOY = Path(__file__).parents[1] / "toy"
LEVELS = {"dark": 60, "dim": 61, "light": 200}


class Brightness(AnalysisSection):
    dataset: str
    classes: list[str]


class WithBrightness(Study):
    brightness: dict[str, Brightness] = {}


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setattr(patchyard.analyses, "__path__", [*patchyard.analyses.__path__, str(TOY)])
    monkeypatch.setattr("patchyard.storage.results.writing.Study", WithBrightness)
    yield
    for name in [each for each in sys.modules if each.startswith("patchyard.analyses.brightness")]:
        del sys.modules[name]


@pytest.fixture
def images(tmp_path):
    means = np.repeat([*LEVELS.values()], 20) + np.random.default_rng(0).normal(0, 10, 60)
    images = np.broadcast_to(means[:, None, None], (60, 8, 8)).astype(np.float32)
    np.savez(tmp_path / "images.npz", images=images, labels=np.repeat([*LEVELS], 20))
    return images


def planned(folder, classes):
    keys = {"datasets": {"lamps": {"images": str(folder / "images.npz")}}}
    study = WithBrightness(**keys, brightness={"lamps": {"dataset": "lamps", "classes": classes}})
    store, cache = places(study, str(folder / "store.zarr"), None)
    planner = Planner(study, cache)
    make_plan(planner, store, overwrite=False)
    know_inputs(planner)
    return make_plan(planner, store, overwrite=False)


def kinds(stages):
    return [each.entry.kind for each in stages if each.entry.kind.startswith("brightness-")]


def test_it_is_stored_with_its_meanings_and_its_interval_is_students(tmp_path, images):
    execute(planned(tmp_path, ["dim"]))
    node = open_results(tmp_path / "store.zarr")["brightness/lamps"]
    interval = stats.ttest_1samp(images[20:40, 0, 0], 0).confidence_interval()
    found = [node[f"brightness_{end}"].item() for end in ("low", "high")]
    np.testing.assert_allclose(found, interval, rtol=1e-5)
    assert node["brightness_low"].attrs == {
        "long_name": "lower end of the 95% interval of `brightness`",
        "units": "grey level",
    }


def test_it_resumes_and_extends(tmp_path, images, monkeypatch):
    output = module_of("brightness", "output")
    with monkeypatch.context() as patch:  # it works once, and the run stops at the second class
        working = [output.estimates]
        patch.setattr(output, "estimates", lambda *args, **kwargs: working.pop()(*args, **kwargs))
        with pytest.raises(IndexError):
            execute(planned(tmp_path, ["dark", "dim"]))
    assert kinds(execute(planned(tmp_path, ["dark", "dim"]))) == ["brightness-measure"]
    assert not execute(planned(tmp_path, ["dark", "dim"]))
    assert kinds(execute(planned(tmp_path, [*LEVELS]))) == ["brightness-measure"]
    stored = open_results(tmp_path / "store.zarr")["brightness/lamps"]["brightness"]
    np.testing.assert_allclose(stored, images.reshape(3, -1).mean(axis=1), 1e-5)
    with pytest.raises(InputError, match="class light would be dropped"):
        planned(tmp_path, ["dark", "dim"])


def test_it_is_in_the_report_and_the_exports(tmp_path, images, cli):
    execute(planned(tmp_path, [*LEVELS]))
    rows = json.loads(cli("results", "store.zarr", "--format", "json").out)
    assert [row["class"] for row in rows] == [*LEVELS]
    np.testing.assert_allclose([row["value"] for row in rows], images.reshape(3, -1).mean(1), 1e-5)
    page = Path(write_report(tmp_path / "store.zarr", figures=tmp_path / "figures")).read_text()
    assert "Brightness: lamps" in page
    assert "mean level of a class" in page
    assert (tmp_path / "figures/brightness-lamps-levels.pdf").exists()


def test_the_manual_shows_it():
    manual = (TOY.parents[1] / "docs/architecture.md").read_text("utf-8")
    for name in "output", "variables", "chapter":
        code = (TOY / f"brightness/{name}.py").read_text("utf-8")
        assert code.rpartition(" import ")[2].partition("\n")[2].strip() in manual
