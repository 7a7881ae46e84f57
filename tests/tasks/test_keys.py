"""A change of code reaches all that follows from it, and nothing else."""

import io
import pickle

import pytest
from serial import execute, plan_of
from whole_study import write_whole_study

from patchyard.methods.representations import gabor, pixels, sparse, texture_shape
from patchyard.storage.cache import Entry
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import outstanding


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study, its first plan, and every stage that it ran in the cache."""
    study = write_whole_study(tmp_path_factory.mktemp("keys"))
    plan = plan_of(study, study.parent / "first.zarr")
    return study, plan, cached(plan, execute(plan))


def cached(plan, stages):
    return [each for each in stages if each.entry.location.parent.parent == plan.planner.cache]


def entries_in(unit):
    """The entries that a unit holds, and so can read. This does not rely on its stage's needs."""
    found = set()

    class Finder(pickle.Pickler):
        def persistent_id(self, thing):
            if isinstance(thing, Entry):
                found.add(thing)

    Finder(io.BytesIO()).dump(None if unit.on_driver else unit.run)
    return found


def following(stages, changed):
    """The entries of the stages that change, or that hold an entry that does. They are in order."""
    reached = set()
    for stage in stages:
        if changed(stage) or any(entries_in(unit) & reached for unit in stage.units):
            reached.add(stage.entry)
    return reached


def check(finished, tmp_path, changed, planner=Planner):
    study, first, stages = finished
    reached = following(stages, changed)
    assert reached
    plan = plan_of(study, tmp_path / "next.zarr", cache=first.planner.cache.url, planner=planner)
    works = outstanding(stage for output in plan.outputs for stage in output.needs)
    again = [work.stage for work in works]
    assert sorted(s.entry.kind for s in again) == sorted(entry.kind for entry in reached)
    for old, new in zip(first.outputs, plan.outputs, strict=True):
        units = [unit for each in old.writers.values() for unit in each]
        if any(entries_in(unit) & reached for unit in units):
            assert old.layout.definition != new.layout.definition


def test_raising_each_stages_version_recomputes_what_follows_it(finished, tmp_path):
    kinds = {stage.entry.kind for stage in finished[2]}
    assert kinds >= {
        "images",
        "faces",
        "basis",
        "features",
        "observers-find-space",
        "observers-fit-subject",
    }
    for raised in sorted(kinds):

        class Raised(Planner):
            def stage(self, kind, version, *rest, raised=raised):
                return super().stage(kind, version + (kind == raised), *rest)

        check(finished, tmp_path / raised, lambda s, kind=raised: s.entry.kind == kind, Raised)


@pytest.mark.parametrize(
    "kind", [pixels.Pixels, gabor.Gabor, sparse.Sparse, texture_shape.TextureShape]
)
def test_raising_a_representations_version_recomputes_what_used_it(
    finished, tmp_path, monkeypatch, kind
):
    mention = f'"type":"{kind.model_fields["type"].default}"'.encode()
    sent = [stage for stage in finished[2] if not stage.units[0].on_driver]
    calling = {stage.entry for stage in sent if mention in pickle.dumps(stage.units[0].run)}
    monkeypatch.setattr(kind, "version", kind.version + 1)
    check(finished, tmp_path, lambda stage: stage.entry in calling)
