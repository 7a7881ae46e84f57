"""What is understood of an observers section, what it costs, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from serial import run_serially
from small_experiment import trials, write_experiment

from patchyard.storage import load_study
from patchyard.storage.files.locations import locate
from patchyard.storage.results.definitions import differences
from patchyard.studies import InputError
from patchyard.tasks.plan import make_plan
from patchyard.tasks.planning.planner import Planner

PEOPLE = """
[observers.people]
dataset = "bars"
pairs = [["across", "down"]]
trials = { files = "trials.csv" }
"""
SIMULATED = PEOPLE.replace('trials = { files = "trials.csv" }', "simulate = {}")


def plan(study, *overrides):
    planner = Planner(load_study(study, overrides), locate(study.parent / "cache"))
    return make_plan(planner, locate(study.parent / "store.zarr"), overwrite=False)


def test_check_shows_subjects_trials_and_exclusions(cli, tmp_path):
    table = trials()
    kept = len(table.query("stimulus < 40 and response in ['across', 'down']"))
    out = cli("check", write_experiment(tmp_path, PEOPLE)).out
    assert f"9 subjects, {kept} of {len(table)} trials kept, 40 stimuli" in out
    assert "left out, no response: 1" in out
    assert "left out, stimulus in no pair: 48" in out
    assert 'with one answer throughout: "left", "stuck"' in out


def test_a_foil_is_a_wrong_answer_in_a_task_of_two_classes(tmp_path):
    rows = [f"{n},{'ab'[n % 2]},{answer}\n" for n, answer in enumerate("abxbaaax")]
    (tmp_path / "t.csv").write_text("stimulus,truth,response\n" + "".join(rows))
    section = '[observers.o]\nresamples = 100\ntrials = { files = "t.csv", truth = "truth" }'
    (tmp_path / "s.toml").write_text(section)
    node = run_serially(tmp_path / "s.toml", tmp_path / "s.zarr")["observers/o"]
    assert "".join(node["trial_response"].values) == "abxbaaax"
    assert node["n_trials"].item() == 8
    assert node["subject_mean"].sel(measure="error").item() == 3 / 8


def test_all_pairs_can_be_asked_for_over_a_list(tmp_path):
    layout = plan(write_experiment(tmp_path, PEOPLE), "observers.people.pairs=all").layouts[-1]
    assert list(layout.known["pair"]) == ["across vs down", "across vs slant", "down vs slant"]


def test_only_the_stimuli_are_encoded(tmp_path):
    study = write_experiment(tmp_path, SIMULATED)
    cost = plan(study, "observers.people.simulate.stimuli_per_class=7").cost()
    assert [len(unit.run.args[1]) for unit in cost.units["encode images"]] == [14, 14]


def test_ten_times_the_subjects_take_ten_times_as_long_in_the_same_memory(tmp_path):
    study = write_experiment(tmp_path, SIMULATED)
    few, many = (plan(study, f"observers.people.simulate.subjects={n}").cost() for n in (64, 640))
    assert many.seconds <= 11 * few.seconds
    assert many.memory[0] <= 1.3 * few.memory[0]


@pytest.mark.parametrize(
    "change", ["folds=5", "grids.svm=[1]", "control=block", "trials.rt_limits=[0.1, 9]"]
)
def test_a_change_that_would_alter_results_does_not_extend_a_store(tmp_path, change):
    study = write_experiment(tmp_path, PEOPLE)
    old, new = (
        plan(study, *x).layouts[-1].definition for x in ([], [f"observers.people.{change}"])
    )
    assert any(lost for _, lost in differences(old, new, ""))


@pytest.mark.parametrize(
    ("sections", "change", "message"),
    [
        (PEOPLE, "observers.people.pairs=[['across', 'up']]", 'no stimulus has the class "up"'),
        (PEOPLE, "observers.people.trials.keep.stimulus=[0, 1]", 'the class "down"'),
        (PEOPLE, "observers.people.by=rt", "conditions exceed the limit of 100"),
        (SIMULATED, "observers.people.simulate.features=deep", 'no features "deep"'),
        (SIMULATED, "datasets.bars.labels=false", "has no labels"),
        (SIMULATED, "observers.people.simulate={subjects=9000, repeats=9}", "simulated trials"),
    ],
)
def test_what_cannot_be_analysed_is_refused_by_name(tmp_path, sections, change, message):
    with pytest.raises(InputError, match=message):
        plan(write_experiment(tmp_path, sections), change)


def test_one_group_and_too_many_stimuli_are_refused(tmp_path):
    study = write_experiment(tmp_path, SIMULATED)
    pd.read_csv(tmp_path / "labels.csv").assign(group="a").to_csv(tmp_path / "labels.csv")
    with pytest.raises(InputError, match="all 40 stimuli are in one group"):
        plan(study)
    labels = np.resize(["across", "down"], 5000)
    np.savez(tmp_path / "many.npz", images=np.tile(np.eye(4), (5000, 1, 1)), labels=labels)
    with pytest.raises(InputError, match="5,000 stimuli exceed the limit of 4,096"):
        plan(study, "datasets.bars={images='many.npz'}")
