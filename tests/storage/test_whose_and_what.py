"""Who gave an answer, and what a cell means: read rightly, or refused with a remedy that works."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from serial import plan_of

from patchyard.storage.files import limits
from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import read_counts, read_ratings, read_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Counts, Ratings, Trials


def trials(subjects=("p1", "p2", "p3"), classes=("cat", "dog"), seed=0):
    """Each answers 16 stimuli, and is wrong about the first."""
    rng, rows = np.random.default_rng(seed), []
    for subject in subjects:
        for number in range(16):
            truth, said = classes[number % len(classes)], classes[(number or 1) % len(classes)]
            rt, sure = round(rng.uniform(0.4, 1), 3), 1 + number % 4
            rows.append([subject, f"{number}.png", truth, said, rt, sure])
    columns = ["subject", "stimulus", "truth", "response", "rt", "confidence"]
    return pd.DataFrame(rows, columns=columns)


def read(folder, table=None, **keys):
    if table is not None:
        table.to_csv(folder / "trials.csv", index=False)
    return read_trials(Trials(**{"files": str(folder), "truth": "truth"} | keys), None)


def refusal(*arguments, **keys):
    with pytest.raises(InputError) as refused:
        read(*arguments, **keys)
    return str(refused.value)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("sub-{who}/func/sub-{who}_task-pets_run-{run}_events.csv", "sub-([^_/]+)"),
        ("sub-{who}/ses-{run}/sub-{who}_ses-{run}_beh.csv", "sub-([^_/]+)"),
        ("{who}/2026-03-0{run}.csv", "([^/]+)/[^/]+$"),
        ("{who}_Session{run}.csv", "([^/]+)_Session"),
    ],
)
def test_a_persons_files_are_not_taken_for_several_people(tmp_path, path, pattern):
    for who in "ab":
        for run in 1, 2:
            file = tmp_path / path.format(who=who, run=run)
            file.parent.mkdir(parents=True, exist_ok=True)
            own = trials([who], seed=ord(who) * run).drop(columns="subject")
            own.assign(trial=range(16)).to_csv(file, index=False)
    assert "would count as two subjects" in refusal(tmp_path)
    counts = read(tmp_path, subject_pattern=pattern).frame["subject"].value_counts()
    assert counts.to_dict() == {"a": 32, "b": 32}
    assert read(tmp_path, subject=False).frame["subject"].nunique() == 4
    assert "finds no subject" in refusal(tmp_path, subject_pattern="nobody(.)")


def test_counterbalanced_keys_are_named_and_can_be_mapped(tmp_path):
    table = trials()
    table["version"] = np.where(table["subject"] == "p2", 2, 1)
    pressed = table.assign(
        response=np.where((table["response"] == "cat") == (table["version"] == 1), "f", "j")
    )
    one, two = {"f": "cat", "j": "dog"}, {"f": "dog", "j": "cat"}
    assert '"p2" answered far worse than chance' in refusal(tmp_path, pressed, responses=one)
    assert len(read(tmp_path, responses=one, confirm="keys").frame) == 48
    found = read(tmp_path, keys={"version": {"1": one, "2": two}})
    assert found.frame["response"].tolist() == table["response"].tolist()
    assert 'no meaning where version is "2"' in refusal(tmp_path, keys={"version": {"1": one}})


def test_guessers_are_rarely_taken_to_have_other_keys(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(50):
        try:
            read(tmp_path, trials().assign(response=rng.choice(["cat", "dog"], 48, p=[0.7, 0.3])))
        except InputError:
            refused += 1
    assert refused <= 2


def test_shuffled_buttons_are_read_from_their_columns(tmp_path):
    table, rng = trials(), np.random.default_rng(0)
    sides = np.array([rng.permutation(["cat", "dog"]) for _ in table.index])
    place = (sides[:, 1] == table["response"]).astype(int)
    shown = table.assign(left=sides[:, 0], right=sides[:, 1], response=place)
    shown["choices"] = [json.dumps(each) for each in sides.tolist()]
    for buttons in "choices", {"0": "left", "1": "right"}:
        assert read(tmp_path, shown, buttons=buttons).frame["response"].equals(table["response"])
    assert "count from 0" in refusal(tmp_path, shown.assign(response=place + 1), buttons="choices")


def test_a_code_belongs_to_a_column(tmp_path):
    table = trials().assign(confidence=lambda x: x["confidence"] - 1)
    table.loc[[5, 6], "response"] = "0"
    assert 'as in missing = { "response" = "0" }' in refusal(tmp_path, table, missing=["0"])
    found = read(tmp_path, missing={"response": "0"})
    assert found.missed.sum() == 2
    assert found.frame["confidence"].mean() == table["confidence"].drop([5, 6]).mean()
    assert 'no file has the column "answer"' in refusal(tmp_path, missing={"answer": "0"})


def test_a_code_that_marks_whole_time_outs_needs_no_column(tmp_path):
    table = trials().astype(object)
    table.loc[[5, 6], ["response", "rt", "confidence"]] = -1
    assert read(tmp_path, table, missing=["-1"]).missed.sum() == 2


@pytest.mark.parametrize("word", ["none", "NA", "Null"])
def test_a_class_that_is_spelt_like_no_value_does_not_vanish(tmp_path, word):
    table = trials(classes=(word, "mild", "severe"))
    assert f'responses = {{ "{word}" = "{word}" }}' in refusal(tmp_path, table)
    found = read(tmp_path, responses={word: word}).frame
    assert found["response"].tolist() == table["response"].tolist()
    assert found["truth"].tolist() == table["truth"].tolist()
    as_nothing = read(tmp_path, missing=[word])
    assert as_nothing.dropped["no response"] == (table["response"] == word).sum()


@pytest.mark.parametrize(
    ("column", "scale", "code"),
    [
        ("confidence", [1, 2, 3, 4], -1),
        ("confidence", [0.5, 0.62, 0.9, 1], -1),
        ("confidence", [0, 30, 71, 100], 999),
        ("confidence", [0, 30, 71, 100], -9),
        ("confidence", [1, 2, 6, 7], 99),
        ("rt", [0.4, 0.51, 0.9, 2.2], 999),
    ],
)
def test_a_value_like_a_code_is_refused_by_name(tmp_path, column, scale, code):
    table = trials().assign(**{column: np.resize(scale, 48) * 1.0})
    table.loc[[3, 20], column] = code
    assert f'row 5: the {column} "{code}" lies far' in refusal(tmp_path, table)
    found = read(tmp_path, missing={column: code}).frame[column]
    assert found.mean() == pytest.approx(table[column].drop([3, 20]).mean())
    assert read(tmp_path, confirm="values").frame[column][3] == code


@pytest.mark.parametrize("scale", [[-1, 0, 1], [-3, -2, 0, 3], [0, 50, 100], [1, 2, 3, 5], [0, 1]])
def test_scales_are_no_codes_and_are_printed(tmp_path, scale):
    found = read(tmp_path, trials().assign(confidence=np.resize(scale, 48)))
    assert f"confidence: {', '.join(map(str, scale))}" in found.preview
    assert f"rt: {found.frame['rt'].min()} to {found.frame['rt'].max()}" in found.preview


@pytest.mark.parametrize("cell", ['{"Q0":%s}', '{"sure": "%s"}', "{'Q0': %s}"])
def test_confidence_is_read_from_a_surveys_one_answer(tmp_path, cell):
    table = trials().assign(confidence=lambda x: [cell % each for each in x["confidence"]])
    assert read(tmp_path, table).frame["confidence"].tolist() == trials()["confidence"].tolist()


def test_confidence_in_words_needs_their_order(tmp_path):
    words = ["none", "guess", "Unsure", "very sure"]
    table = trials().assign(confidence=lambda x: np.take(words, x["confidence"] - 1))
    assert '"scale_labels"' in refusal(tmp_path, table)
    found = read(tmp_path, scale_labels=[word.lower() for word in words])
    assert found.frame["confidence"].tolist() == trials()["confidence"].tolist()


@pytest.mark.parametrize("margin", ["All", "Grand Total"])
def test_a_table_of_counts_with_margins_is_refused(tmp_path, margin):
    table = trials()
    counts = pd.crosstab(table["stimulus"], table["response"], margins=True, margins_name=margin)
    counts.to_csv(tmp_path / "counts.csv")
    keys = {"files": str(tmp_path), "ignore": margin}
    with pytest.raises(InputError, match=f'the stimulus "{margin}" is a total'):
        read_counts(Counts(**keys), None)
    assert read_counts(Counts(**keys, missing=margin), None).frame["count"].sum() == 48


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(4):
        picture = Image.fromarray(np.full((2, 2), number, np.uint8))
        picture.save(tmp_path / "images" / f"face{number}.png")
    return open_collection(Dataset(images=str(tmp_path / "images")))


SURVEY = pd.DataFrame(
    [["R_a", 1, 5, 2, 7], ["R_b", 2, 4, 2, 6], ["R_c", 1, 7, 3, 6]],
    columns=["ResponseId", "face0", "face1", "face2", "face3"],
)
QUESTIONS = ["Response ID", *["How old, in your view, is this face?"] * 4]
IDENTIFIERS = [json.dumps({"ImportId": f"QID{number}"}) for number in range(5)]


@pytest.mark.parametrize(
    ("rows", "keys"),
    [([QUESTIONS, IDENTIFIERS], {}), ([QUESTIONS], {}), ([["who", *"abcd"]], {"header_rows": 2})],
)
def test_a_header_may_take_several_rows(tmp_path, images, rows, keys):
    file = tmp_path / "survey.csv"
    pd.concat([pd.DataFrame(rows, columns=SURVEY.columns), SURVEY]).to_csv(file, index=False)
    section = Ratings(files=str(file), layout="rater-rows", subject="ResponseId", **keys)
    found = read_ratings(section, images).frame
    assert found["rating"].tolist() == SURVEY.iloc[:, 1:].to_numpy().ravel().tolist()


def test_a_row_of_means_is_no_rater(tmp_path, images):
    means = pd.DataFrame([["Average", *SURVEY.iloc[:, 1:].mean().round(2)]], columns=SURVEY.columns)
    pd.concat([SURVEY, means]).to_csv(file := tmp_path / "survey.csv", index=False)
    with pytest.raises(InputError, match='the subject "Average" is a total or mean'):
        read_ratings(Ratings(files=str(file), layout="rater-rows", subject="ResponseId"), images)


def test_a_missed_trial_counts_once_however_often_its_file_was_saved(tmp_path):
    table = trials(["p1", "p2"])
    table.loc[3, ["response", "rt"]] = None
    for name, subject in ("p1", "p1"), ("p1 (1)", "p1"), ("p2", "p2"):
        table[table["subject"] == subject].to_csv(tmp_path / f"{name}.csv", index=False)
    found = read(tmp_path)
    assert found.dropped == {"no response": 1, "in a copy of another file": 16}
    assert found.rows_read == (~found.missed).sum() + sum(found.dropped.values())


def test_the_limit_on_trials_holds_for_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", 40)
    for subject, own in trials().groupby("subject"):
        own.to_csv(tmp_path / f"{subject}.csv", index=False)
    assert "48 answers exceed the limit of 40" in refusal(tmp_path)


LEVELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3))
GREY_MAP = np.tile(np.arange(256, dtype=np.uint16), (3, 1))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (LEVELS[..., 0] / 255, {}, LEVELS[..., 0] / 255),
        (np.float16(LEVELS[..., 0]), {"compression": "zlib"}, LEVELS[..., 0]),
        (np.float32(LEVELS / 255), {"photometric": "rgb"}, LEVELS / 255),
        (
            np.uint16(257 * LEVELS.transpose(2, 0, 1)),
            {"photometric": "rgb", "planarconfig": "separate"},
            LEVELS,
        ),
        (np.uint8(LEVELS[..., 0]), {"colormap": GREY_MAP}, LEVELS[..., 0]),
        (np.uint8(LEVELS[..., 0]), {"colormap": 257 * GREY_MAP}, LEVELS[..., 0]),
    ],
)
def test_tiffs_as_science_saves_them(tmp_path, values, options, expected):
    tifffile.imwrite(tmp_path / "image.tif", values, **options)
    collection = open_collection(Dataset(images=str(tmp_path)))
    (image,) = collection.batch(0, 1, colour=expected.ndim == 3).read()
    assert collection.shapes.tolist() == [[6, 5]]
    np.testing.assert_allclose(image, expected, rtol=1e-6)


def test_images_that_show_nothing_are_refused(tmp_path):
    study = 'datasets.d.images = "d.npy"\nfeatures.p.type = "pixels"\nencode.e.dataset = "d"'
    (tmp_path / "study.toml").write_text(study)
    np.save(tmp_path / "d.npy", images := np.zeros((40, 8, 8), np.uint8))
    with pytest.raises(InputError, match="every pixel of every image is 0"):
        plan_of(tmp_path / "study.toml", tmp_path / "store.zarr")
    images[-1] = 9  # plain patches of several levels are stimuli
    np.save(tmp_path / "d.npy", images)
    assert plan_of(tmp_path / "study.toml", tmp_path / "store.zarr").outputs
