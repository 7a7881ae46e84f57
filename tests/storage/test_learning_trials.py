"""Trials of learning are read in the order shown, with all that taught, or are refused."""

import numpy as np
import pandas as pd
import pytest

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials.learning import read_learning_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.learning import LearningTrials


def trials():
    """Two subjects, with three blocks of 12 images. The last block has no feedback."""
    rng = np.random.default_rng(0)
    stimulus = np.concatenate([rng.permutation(12) for _ in range(6)])
    return pd.DataFrame(
        {
            "subject": np.repeat(["a", "b"], 36),
            "block": np.tile(np.repeat([1, 2, 3], 12), 2),
            "trial": np.tile(np.arange(1, 13), 6),
            "stimulus": stimulus,
            "category": np.array(["cat", "dog"])[stimulus % 2],
            "response": np.array(["cat", "dog"])[(stimulus + (rng.random(72) < 0.1)) % 2],
            "rt": rng.uniform(0.5, 1, 72).round(3),
        }
    )


@pytest.fixture
def read(tmp_path):
    np.save(tmp_path / "images.npy", np.zeros((12, 5, 5), np.uint8))
    images = open_collection(Dataset(images=str(tmp_path / "images.npy")))

    def read(*tables, **keys):
        files = [str(tmp_path / f"{number}.csv") for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            table.to_csv(file, index=False)
        keys = {"truth": "category", "feedback": {"block": [1, 2]}, "stimulus_base": 0} | keys
        return read_learning_trials(LearningTrials(files=files, **keys), images, [])

    return read


def assert_as_shown(table):
    frame, expected = table.frame.sort_values("subject", kind="stable"), trials()
    assert frame["image"].tolist() == expected["stimulus"].tolist()
    assert frame["truth"].tolist() == expected["category"].tolist()
    assert frame["feedback"].tolist() == (expected["block"] < 3).tolist()


def test_subjects_may_be_interleaved(read):
    assert_as_shown(read(trials().sort_values(["block", "trial"])))


@pytest.mark.parametrize(
    "disorder",
    [
        lambda x: x.sort_values(["subject", "category"], kind="stable"),
        lambda x: x.sort_values(["subject", "block", "stimulus"]),
        lambda x: x.sort_values(["subject", "trial", "block"]),
        lambda x: x.sort_values(["subject", "block", "trial"], key=lambda c: c.astype(str)),
        lambda x: x.sort_values(["subject", "block", "trial"], ascending=[True, False, True]),
        lambda x: x[::-1],
        lambda x: x.sample(frac=1, random_state=0),
    ],
)
def test_rows_out_of_order_are_refused_until_the_order_is_named(read, disorder):
    with pytest.raises(InputError, match=r'out of order by "(block|trial)".* under "order"'):
        read(disorder(trials()))
    assert_as_shown(read(disorder(trials()), order=["block", "trial"]))


@pytest.mark.parametrize(("column", "word"), [("stimulus", "stimulus"), ("category", "class")])
def test_a_sorted_table_with_no_count_is_refused_unless_confirmed(read, column, word):
    table = trials().drop(columns=["block", "trial"])
    assert len(read(table, feedback=None).frame) == 72
    table = table.sort_values(["subject", column], kind="stable")
    with pytest.raises(InputError, match=rf'sorted by {word}.*confirm = \["order"\]'):
        read(table, feedback=None)
    assert len(read(table, feedback=None, confirm="order").frame) == 72


def test_files_of_one_subject_need_an_order_which_may_be_a_time(read):
    table = trials().rename(columns={"block": "part"})
    table["when"] = table["part"].map({1: "2026-01-09", 2: "2026-01-10", 3: "2026-02-01"})
    files, keys = [table[table["part"] == n] for n in (2, 1, 3)], {"feedback": {"part": [1, 2]}}
    with pytest.raises(InputError, match="are in several files"):
        read(*files, **keys)
    with pytest.raises(InputError, match=r'"cat" in the column "category" is no number'):
        read(*files, order="category", **keys)
    assert_as_shown(read(*files, order="when", **keys))


def test_whatever_was_seen_stays_though_its_answer_goes(read):
    table = trials().assign(phase=lambda x: np.where(x["block"] == 1, "study", "test"))
    table.loc[table["block"] == 1, ["response", "rt"]] = None  # a phase of study, in its own file
    table.loc[12, "rt"], table.loc[13:14, "response"] = 0.01, ["?", "fox"]
    files = table[table["block"] == 1], table[table["block"] > 1]
    found = read(*files, rt_limits=(0.1, 5), responses={"?": ""})
    assert_as_shown(found)
    assert found.missed.sum() == 24 + 3
    assert [*found.dropped.values()] == [1, 1, 1]
    table.loc[0, "stimulus"] = 99
    with pytest.raises(InputError, match=r'row 2: stimulus "99" is not an image'):
        read(table)


def test_a_screen_of_feedback_is_no_further_trial(read):
    table = pd.concat([trials(), trials().assign(response=None, rt=None)]).sort_index(kind="stable")
    with pytest.raises(InputError, match='join them with "trial"'):
        read(table)
    assert_as_shown(read(table, trial="trial"))


def test_keys_may_mean_other_classes_for_other_subjects(read):
    table, first = trials(), trials()["subject"] == "a"
    table["version"] = np.where(first, 1, 2)
    table["response"] = np.where((table["response"] == "cat") == first, "f", "j")
    one, other = {"f": "cat", "j": "dog"}, {"f": "dog", "j": "cat"}
    with pytest.raises(InputError, match=r'"b" answered far worse than chance.*"keys"'):
        read(table, responses=one, feedback=True)
    found = read(table, keys={"version": {"1": one, "2": other}})
    assert found.frame["response"].tolist() == trials()["response"].tolist()
    with pytest.raises(InputError, match=r'row 38: the response "." has no meaning where version'):
        read(table, keys={"version": {"1": one}})


def test_a_column_of_feedback_is_read_unless_it_could_say_who_was_right(read):
    table = trials()
    assert_as_shown(read(table.assign(feedback=table["block"] < 3), feedback=None))
    for cells in table["response"] == table["category"], "correct":
        with pytest.raises(InputError, match="set feedback = true"):
            read(table.assign(feedback=cells), feedback=None)
        assert read(table.assign(feedback=cells), feedback=True).frame["feedback"].all()
    with pytest.raises(InputError, match='no row has "4" in the column "block"'):
        read(table, feedback={"block": 4})
    table.loc[table["block"] == 3, "category"] = None
    assert read(table, feedback=None).frame["feedback"].sum() == 48
    with pytest.raises(InputError, match="row 26: feedback was given, but there is no true class"):
        read(table, feedback={"block": 3})


def test_a_column_of_tasks_must_be_named_or_denied(read):
    table = trials().assign(task=lambda x: np.where(x["block"] == 1, "one", "two"))
    with pytest.raises(InputError, match='set task = "task"'):
        read(table)
    assert read(table, task="task").frame["task"].tolist() == table["task"].tolist()
    assert read(table, task=False).frame["task"].isna().all()


def test_dots_are_drawn_where_the_files_put_them_and_give_the_published_accuracies(real_data):
    images = open_collection(Dataset(images="builtin:dots"))
    section = LearningTrials(files="builtin:dots", truth="category")
    table = read_learning_trials(section, images, ["condition", "kind"])
    frame = table.frame.join(table.conditions)
    assert (len(frame), frame["feedback"].sum(), len(images)) == (107_616, 304 * 270, 99_403)
    high = frame[frame["kind"] == "new high"]
    right = (high["response"] == high["truth"]).groupby(high["condition"]).mean().round(3)
    assert right[["low", "medium", "high", "mixed"]].tolist() == [0.637, 0.631, 0.512, 0.593]
    row = frame["image"][frame["subject"] == "cond3_sub12"].iloc[300]
    x, y = np.loadtxt(real_data / "dots/dot_cond3_sub12.txt", int)[300, 10:].reshape(9, 2).T + 25
    (image,) = images.batch(row, row + 1).read()
    assert {*zip(*np.nonzero(image), strict=True)} == {*zip(y, x, strict=True)}
