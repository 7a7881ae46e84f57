"""Ratings, pairs, triplets and matrices, as people save them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydantic import ValidationError
from scipy.io import savemat
from scipy.spatial.distance import squareform

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.similarity import read_similarity
from patchyard.storage.readers.trials.ratings import read_scales
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.ratings import ScaledRatings
from patchyard.studies.similarity import Matrices, Pairs, Triplets

NAMES = list("abcde")
VALUES = np.arange(1, 11) + 0.5
SQUARE = squareform(VALUES) + 99 * np.eye(5)
TABLE = pd.DataFrame(SQUARE, NAMES, NAMES)


def collection(folder, names):
    for level, name in enumerate(names):
        Image.new("L", (4, 4), level).save(folder / f"{name}.png")
    return open_collection(Dataset(images=str(folder)))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("images"), NAMES)


@pytest.fixture
def read(images, tmp_path):
    def read(kind, text, **keys):
        (file := tmp_path / "answers.csv").write_text(text.replace(" ", "\n") + "\n")
        reader = read_scales if kind is ScaledRatings else read_similarity
        return reader(kind(files=str(file), **keys), images)

    return read


def struct(*matrices):
    fields = [("RDM", object), ("name", object), ("color", object)]
    return np.array([[(x, f"s{i}", [0, 0, 1]) for i, x in enumerate(matrices)]], fields)


SAVED = {
    "named.csv": TABLE.to_csv,
    "corner.csv": lambda path: TABLE.to_csv(path, index_label="image"),
    "reordered.csv": TABLE.iloc[::-1, [2, 0, 1, 4, 3]].to_csv,
    "european.csv": lambda path: TABLE.to_csv(path, sep=";", decimal=","),
    "r.txt": lambda path: TABLE.to_csv(path, sep=" ", index_label=False),
    "header.csv": lambda path: TABLE.to_csv(path, index=False),
    "titled.csv": lambda path: path.write_text("Mean ratings\n\n" + TABLE.to_csv()),
    "dashes.csv": TABLE.replace(99, "-").to_csv,
    "lower.csv": TABLE.where(np.tri(5, k=-1) > 0).to_csv,
    "book.xlsx": TABLE.to_excel,
    "bare.txt": lambda path: np.savetxt(path, SQUARE),
    "gaps.csv": lambda path: TABLE.replace(99, np.nan).to_csv(path, header=False, index=False),
    "square.npy": lambda path: np.save(path, SQUARE),
    "upper.npy": lambda path: np.save(path, np.triu(SQUARE)),
    "flat.npy": lambda path: np.save(path, [VALUES, VALUES]),
    "first.npy": lambda path: np.save(path, [SQUARE] * 5),
    "last.mat": lambda path: savemat(path, {"rdms": np.dstack([SQUARE] * 5), "age": [20, 30]}),
    "struct.mat": lambda path: savemat(path, {"RDMs": struct(SQUARE, VALUES)}),
    "cells.mat": lambda path: savemat(path, {"all": struct(SQUARE, SQUARE)["RDM"]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_spelling_of_a_matrix_gives_its_pairs(name, images, tmp_path):
    SAVED[name](tmp_path / name)
    found = read_similarity(Matrices(files=str(tmp_path / name), holds="dissimilarity"), images)
    means = pd.Series(found.value).groupby([found.subject.codes, *np.sort(found.shown).T]).mean()
    subjects = {"flat": 2, "struct": 2, "cells": 2, "first": 5, "last": 5}.get(name[:-4], 1)
    assert means.tolist() == [*-VALUES] * subjects


def test_a_matrix_without_names_must_fit_and_have_one_order(images, tmp_path):
    np.save(file := tmp_path / "m.npy", SQUARE[:4, :4])
    keys = {"files": str(file), "holds": "similarity"}
    with pytest.raises(InputError, match=r"\(4, 4\), but the dataset has 5 images.*\"stimuli\""):
        read_similarity(Matrices(**keys), images)
    assert read_similarity(Matrices(**keys, stimuli=[*"edcb"]), images).shown[0].tolist() == [4, 3]
    (folder := tmp_path / "numbered").mkdir()
    numbered = collection(folder, [1, 2, 3, 10])
    with pytest.raises(InputError, match='order = "natural"'):
        read_similarity(Matrices(**keys), numbered)
    assert read_similarity(Matrices(**keys, order="alphabetical"), numbered).shown[0].tolist() == [
        0,
        3,
    ]


def test_the_direction_of_a_scale_is_never_guessed(read):
    with pytest.raises(ValidationError, match='set holds = "similarity"'):
        Matrices(files="m.npy")
    text = "first,second,rating a,b,1 a,c,2"
    with pytest.raises(InputError, match='under "similarity" if higher means more alike'):
        read(Pairs, text)
    with pytest.raises(InputError) as refusal:
        read(Pairs, "one,second,similarity a,b,1")
    assert "dissimilarity" not in str(refusal.value)
    assert read(Pairs, text, dissimilarity="rating").value.tolist() == [-1, -2]
    assert read(Pairs, text.replace("rating", "Similarity")).value.tolist() == [1, 2]


def test_pairs_that_say_nothing_are_left_out_and_counted(read):
    text = "subject,first,second,similarity 1,a,b,1 1,c,a,2 1,b,b,9 1,a,z,4 1,d,e, 2,a,b,5 2,a,c,5"
    with pytest.raises(InputError, match=r'row 5: stimulus "z" is not among.*partial = true'):
        read(Pairs, text)
    found = read(Pairs, text, partial=True)
    assert found.shown.tolist() == [[0, 1], [2, 0]]
    assert found.dropped == {
        "no answer": 1,
        "a stimulus that the dataset lacks": 1,
        "an image with itself": 1,
        "a subject whose ratings are equal": 2,
    }
    with pytest.raises(InputError, match="no judgment is left"):
        read(Pairs, "first,second,similarity a,a,1 b,b,2")


@pytest.mark.parametrize(
    ("text", "keys", "kind"),
    [
        ("reference,chosen,other,count a,b,c,2 e,d,a,1", {}, "reference"),
        ("reference,first,second,chosen,n a,b,c,b,2 e,a,d,d,1", {"count": "n"}, "reference"),
        ("first,second,odd,count a,b,c,2 a,c,b,0 e,d,a,1", {}, "odd"),
        ("first,second,third,odd,count a,c,b,c,2 a,e,d,a,1", {}, "odd"),
        ("first,second,third,count a,b,c,2 e,d,a,1", {"odd": "third"}, "odd"),
    ],
)
def test_every_form_of_triplets_gives_the_same_answers(read, text, keys, kind):
    found = read(Triplets, text, **keys)
    assert (found.kind, found.shown.tolist()) == (kind, [[0, 1, 2], [4, 3, 0]])
    assert found.value.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z a,b,c", 'under "reference", "chosen" and "other"'),
        ("first,second,odd,count a,b,c,0.5", "is no number of people"),
        ("first,second,third,odd a,b,c,d", 'the answer "d" is none of'),
        ("first,second,last,odd a,b,c,a b,c,d,c", "have one image twice"),
    ],
)
def test_triplets_that_could_be_misread_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(Triplets, text)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("scale,stimulus,rating x,a,1 x,b,2 y,a,3 y,b,4", {}),
        ("stimulus,x,y a,1,3 z,7,7 b,2,4", {"scales": ["x", "y"], "partial": True}),
        (
            "trait,a,z,b x,1,7,2 y,3,7,4",
            {"layout": "rater-rows", "scale": "trait", "partial": True},
        ),
        ("scale,stimulus,ann x,a,1 x,b,2 y,a,3 y,b,4", {"layout": "stimulus-rows"}),
    ],
)
def test_every_layout_of_scales_gives_the_same_ratings(read, text, keys):
    frame = read(ScaledRatings, text, **keys).frame
    assert frame.pivot(index="scale", columns="image", values="rating").values.tolist() == [
        [1, 2],
        [3, 4],
    ]


def test_scales_are_not_averaged_in_silence(read):
    text = "dimension,stimulus,rating x,a,1 y,a,3"
    with pytest.raises(InputError, match='scale = "dimension"'):
        read(ScaledRatings, text)
    assert set(read(ScaledRatings, text, scale=False).frame["scale"]) == {"rating"}
    assert set(read(ScaledRatings, text, scale="(file)").frame["scale"]) == {"answers"}


def test_the_built_in_judgments_are_whole(real_data):
    materials, faces = (
        open_collection(Dataset(images=f"builtin:{x}")) for x in ("materials", "london")
    )
    assert read_similarity(Triplets(files="builtin:materials"), materials).value.sum() == 104_692
    assert (
        len(read_scales(ScaledRatings(files="builtin:london-ratings"), faces).frame) == 2513 * 102
    )
