import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import opaque_names, read_ratings, read_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Ratings, Trials

KEYS = {"f": "female", "m": "male"}


@pytest.fixture
def faces(tmp_path):
    for name in ["female/001_03.png", "male/002_03.png"]:
        (tmp_path / "faces" / name).parent.mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / "faces" / name)
    return open_collection(Dataset(images=str(tmp_path / "faces")))


@pytest.fixture
def trials(tmp_path):
    def read(text, collection=None, conditions=(), seed=0, **keys):
        (tmp_path / "p07.csv").write_text(text)
        section = Trials(files=str(tmp_path / "p07.csv"), **keys)
        return read_trials(section, collection, conditions, seed=seed).answered()

    return read


def rows(table, *columns):
    return list(table.frame[list(columns)].itertuples(index=False, name=None))


def test_the_standard_columns_need_no_mapping(trials, faces):
    text = "subject,stimulus,response,rt,confidence\n007,002_03,female,0.5,3\n007,001_03,,,\n"
    table = trials(text, faces)
    assert table.frame.to_dict("records") == [
        {"subject": "007", "stimulus": "male/002_03.png", "image": 1, "response": "female",
         "truth": "male", "rt": 0.5, "confidence": 3.0}
    ]  # fmt: skip
    assert (table.rows_read, table.dropped) == (2, {"no response": 1})


def test_psychopy_blocks_lists_and_instructions(trials, faces):
    text = (
        "\ufeffimage,a.keys,a.rt,b.keys,b.rt,participant,\n,,,,,06,\n"
        "img\\001_03.jpg,['f'],[0.61],,,06,\nimg\\002_03.jpg,,,\"['m', 'f']\",\"[0.7, 0.9]\",06,\n"
        "img\\002_03.jpg,,,None,[None],06,\n"
    )
    columns = {"response": ["a.keys", "b.keys"], "rt": ["a.rt", "b.rt"], "stimulus": "image"}
    table = trials(text, faces, subject="participant", responses=KEYS, **columns)
    assert rows(table, "subject", "response", "rt") == [("06", "female", 0.61), ("06", "male", 0.7)]
    assert table.dropped == {"no stimulus": 1, "no response": 1}


def test_jspsych_records_with_a_truth_column_and_the_space_bar(trials):
    records = [
        {"stimulus": "<p>Ready?</p>", "response": "f", "rt": 5000},
        {"stimulus": "a.png", "response": " ", "rt": 612, "real": True, "answer": "j"},
        {"stimulus": "b.png", "response": None, "rt": None, "real": True, "answer": " "},
    ]
    keys = {"responses": {" ": "go", "j": "stop"}, "keep": {"real": True}, "truth": "answer"}
    table = trials(json.dumps([*records, records[1] | {"response": "J"}]), rt_unit="ms", **keys)
    expected = [("p07", -1, "go", "stop", 0.612), ("p07", -1, "stop", "stop", 0.612)]
    assert rows(table, "subject", "image", "response", "truth", "rt") == expected
    assert table.dropped == {"left out by keep.real": 1, "no response": 1}


def test_gorilla_zones_and_footer(trials):
    text = (
        "Event Index,Zone Type,image,Response,Reaction Time\n"
        "1,fixation,a,,250\n2,keys,a,Old,812.5\nEND OF FILE"
    )
    keys = {"stimulus": "image", "rt": "Reaction Time", "keep": {"Zone Type": "keys"}}
    assert rows(trials(text, rt_unit="ms", **keys), "response", "rt") == [("Old", 0.8125)]


def test_every_row_is_kept_or_counted(trials):
    text = (
        "stimulus;response;rt;block;level\na;f;0,5;main;1.0\na;f;0,1;main;2\na;f;9;main;2\n"
        "a;f;0,5;practice;2\na;esc;1;main;2\na;NA;1;main;2\nb;m;-1;main;3\n"
    )
    keys = {"keep": {"block": "main"}, "rt_limits": (0.2, 5), "missing": -1}
    table = trials(text, None, ["level"], responses=KEYS | {"esc": ""}, **keys)
    np.testing.assert_array_equal(table.frame["rt"], [0.5, np.nan])
    assert table.frame["truth"].tolist() == [None, None]
    assert table.conditions["level"].tolist() == ["1", "3"]
    assert list(table.dropped.values()) == [1] * 5
    assert table.rows_read == 7


def test_a_class_called_none_is_no_missed_trial(trials):
    assert rows(
        trials("stimulus,response\na,none\n", responses={"none": "absent"}), "response"
    ) == [("absent",)]


@pytest.mark.parametrize(
    ("body", "keys", "message"),
    [
        ("001_03,f,1\n001_03,x,1", {}, r'p07\.csv, row 3: response "x" is not one of "f", "m"'),
        ("003_03,f,1", {}, 'row 2: stimulus "003_03" is not among the images'),
        ("001_03,f,612", {}, 'rt_unit = "ms"'),
        ("001_03,f,0.6", {"rt_unit": "ms"}, 'rt_unit = "s"'),
        ("001_03,f,-1", {}, "negative"),
        ("001_03,f,slow", {}, 'rt "slow" is not a number'),
        ("001_03,f,1", {"confidence": "sure"}, 'no column "sure"'),
        ("001_03,f,1", {"rt": ["rt", "rt2"]}, 'no file has the column "rt2"'),
        ("001_03,f,1", {"keep": {"rt": 2}}, 'no row has "2"'),
        ("001_03,f,1", {"keep": {"rt": [1, 2]}}, 'no row has "2"'),
        ("001_03,f,1", {"responses": {"f": "femal"}}, '"femal", which is not one of the classes'),
        ("001_03,f,1\n001_03,f,2", {"truth": "rt"}, "has the true classes"),
        ("001_03,,1", {}, "no response: 1"),
    ],
)
def test_bad_trials_are_refused_with_their_cause(trials, faces, body, keys, message):
    with pytest.raises(InputError, match=message):
        trials(f"stimulus,response,rt\n{body}\n", faces, **{"responses": KEYS} | keys)


def test_numbers_count_the_rows_of_an_array(trials, tmp_path):
    np.savez(tmp_path / "a.npz", images=np.zeros((3, 5, 5)), labels=[2, 7, 7])
    digits = open_collection(Dataset(images=str(tmp_path / "a.npz")))
    table = trials("stimulus,response\n1,2.0\n3.0,7\n", digits, stimulus_base=1)
    assert rows(table, "image", "response", "truth") == [(0, "2", "2"), (2, "7", "7")]
    with pytest.raises(InputError, match=r"from 0 to 2.*stimulus_base"):
        trials("stimulus,response\n3,7\n", digits)
    text = "stimulus,response\n0,\n1,7\n2,7\n"
    with pytest.raises(InputError, match=r"from 1 to 2, .* from 0 or from 1. Set stimulus_base"):
        trials(text, digits)
    assert rows(trials(text, digits, stimulus_base=0), "image") == [(1,), (2,)]
    assert rows(trials(text + "0,2\n", digits), "image") == [(1,), (2,), (0,)]


def test_files_name_their_subjects_without_the_path_above_them(tmp_path):
    for name in ["s10/data.csv", "s2/data.csv", "s2/data.log", "s2/~$data.xlsx", "README.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("stimulus,response\na,b\n")
    table = read_trials(Trials(files=[str(tmp_path), str(tmp_path / "s2/*.csv")]), None)
    assert table.frame["subject"].tolist() == ["s2/data", "s10/data"]
    (tmp_path / "s2/data.json").write_text('[{"stimulus": "a", "response": "b"}]')
    with pytest.raises(InputError, match="seem to hold the same trials"):
        read_trials(Trials(files=str(tmp_path)), None)


def test_opaque_names_are_read_back_only_with_the_same_seed_and_images(trials, faces):
    with open(faces.files[1], "rb") as file:  # noqa: PTH123
        digest = hashlib.sha256(file.read()).hexdigest()
    expected = hashlib.sha256(f'[5, "male/002_03.png", "{digest}", 0]'.encode()).hexdigest()
    assert opaque_names(faces, 5)[1] == f"{expected[:8]}.png"
    text = f"stimulus,response\n{expected[:8]}.png,male\n"
    assert rows(trials(text, faces, seed=5), "stimulus") == [("male/002_03.png",)]
    with pytest.raises(InputError, match="use the seed"):
        trials(text, faces, seed=6)
    Image.new("L", (4, 4), 9).save(faces.files[1])
    with pytest.raises(InputError, match="image files"):
        trials(text, faces, seed=5)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("subject,stimulus,rating\n1,001,3\n1,002,4.5\n2,001,NA\n2,002,7\n", {}),
        ("age,X001,X002\n20,3,4.5\n30,NA,7\n", {"layout": "rater-rows", "prefix": "X"}),
        ("subject;age;001;002\n1;20;3;4,5\n2;30;;7\n", {"layout": "rater-rows", "ignore": "age"}),
        (",stimulus,1,2\n0,001,3,\n1,002,4.5,7\n", {"layout": "stimulus-rows"}),
    ],
)
def test_long_and_wide_ratings_agree(tmp_path, faces, text, keys):
    (tmp_path / "r.csv").write_text(text)
    section = Ratings(files=str(tmp_path / "r.csv"), stimulus_name="{}_03", **keys)
    table = read_ratings(section, faces)
    assert rows(table, "subject", "image", "rating") == [("1", 0, 3), ("1", 1, 4.5), ("2", 1, 7)]
    assert (table.rows_read, table.dropped) == (4, {"no rating": 1})


def test_a_raters_conditions_follow_each_rating(tmp_path, faces):
    (tmp_path / "r.csv").write_text("sex,ok,001_03,002_03\nf,1,1,\nm,0,2,2\nx,1,3,4\n")
    section = Ratings(files=str(tmp_path / "r.csv"), layout="rater-rows", keep={"ok": 1})
    table = read_ratings(section, faces, ["sex"])
    assert list(zip(table.conditions["sex"], table.frame["rating"], strict=True)) == [
        ("f", 1),
        ("x", 3),
        ("x", 4),
    ]
    assert table.dropped == {"left out by keep.ok": 2, "no rating": 1}
    assert '"sex" hold no number' in read_ratings(section, faces).warnings[0]
    with pytest.raises(InputError, match=r'column "ok".*"ignore"'):
        read_ratings(section.model_copy(update={"keep": {}}), faces)


def test_rtnet_agrees_with_pandas_and_with_the_labels_of_mnist(real_data):
    section = Trials(files="builtin:rtnet", stimulus="mnist_index", stimulus_base=1, rt="resp_rt")
    frame = read_trials(section, open_collection(Dataset(images="builtin:mnist-test"))).frame
    expected = pd.read_csv(real_data / "rtnet/behavioral data.csv")
    np.testing.assert_array_equal(frame["truth"].astype(int), expected["stim"])
    np.testing.assert_allclose(frame["rt"], expected["resp_rt"])
    assert frame[["truth", "response"]].isin(["2", "7"]).all(axis=1).sum() == 12_092
