import unicodedata

import numpy as np
import pytest
from PIL import Image

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.landmarks import read_landmarks
from patchyard.storage.readers.names import AmbiguousName, NameIndex, UnknownName
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError

POINTS = np.array([[[2, 3], [15.5, 4], [9, 8]], [[1, 2], [16, 3], [8, 9]]])


@pytest.fixture
def opened(tmp_path):
    """Opens two pictures, after writing some files beside them."""
    (tmp_path / "img").mkdir()
    for name in ["f_ann.png", "m_bob.png"]:
        Image.new("L", (20, 10)).save(tmp_path / "img" / name)

    def open_with(files=(), **keys):
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(files[name])
        context = {"folder": str(tmp_path)}
        return open_collection(Dataset.model_validate({"images": "img", **keys}, context=context))

    return open_with


NAMES = [
    "female/01.png",
    "male/01.png",
    "male/007.JPG",
    "x/a.png",
    "x/A.png",
    "x/s1.sad",
    "x/s1.wink",
]


@pytest.mark.parametrize(
    ("spelling", "row"),
    [("C:\\lab\\male\\01.png", 1), ("./female/01", 0), ("007", 2), ("stimuli/007.png", 2),
     ("MALE/01.PNG", 1), ("A.png", 4), ("a", None), ("01.png", None), ("s1.wink", 6)],
)  # fmt: skip
def test_names_match_unless_that_is_ambiguous(spelling, row):
    if row is None:
        with pytest.raises(AmbiguousName):
            NameIndex(NAMES).find(spelling)
    else:
        assert NameIndex(NAMES).find(spelling) == row


@pytest.mark.parametrize("spelling", ["7", "female/007.jpg", "s1", "s1.happy"])
def test_a_near_name_is_no_match(spelling):
    with pytest.raises(UnknownName, match="not among"):
        NameIndex(NAMES).find(spelling)


def test_accents_match_as_macos_stores_them():
    assert NameIndex(["a.png", unicodedata.normalize("NFD", "Müller.png")]).find("Müller") == 1


def test_a_table_gives_labels_and_groups_in_the_images_order(opened):
    table = "pic;Gender;gender;who\nimg\\M_BOB;x;=1+1;007\nf_ann.jpg;y;<script>;7\n"
    keys = {"path": "l.csv", "file": "pic", "label": "gender", "group": "who"}
    images = opened({"l.csv": table}, labels=keys)
    assert (images.labels, images.groups) == (("<script>", "=1+1"), ("7", "007"))


def test_a_pattern_gives_labels_and_groups(opened):
    images = opened(labels={"pattern": r"^(\w)_(?P<group>\w+)"})
    assert (images.labels, images.groups) == (("f", "m"), ("ann", "bob"))
    with pytest.raises(InputError, match=r'no label in "m_bob\.png"'):
        opened(labels={"pattern": "^(f)_"})


def test_rows_and_images_without_a_partner_are_errors_unless_the_table_is_partial(opened):
    files = {"l.csv": "file,label\nf_ann,f\nf_eve,f\n"}
    with pytest.raises(InputError, match=r'(?s)row 3: "f_eve".*no label for "m_bob\.png"'):
        opened(files, labels="l.csv")
    images = opened(labels={"path": "l.csv", "partial": True})
    assert images.names == ("f_ann.png",)
    assert dict(images.skipped) == {"m_bob.png": "no label", "l.csv, row 3": "no such image"}
    assert opened(images="img/f*", labels="l.csv").labels == ("f",)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("f_ann,f\nm_bob,m\nf_ann,m", "unlike in row 2"), ("f_ann,Male\nm_bob,male", "almost alike"),
     ("", "no label for"), ("f_ann,NA\nm_bob,m", 'no label for "f_ann')],
)  # fmt: skip
def test_doubtful_labels_are_refused(opened, rows, message):
    with pytest.raises(InputError, match=message):
        opened({"l.csv": f"file,label\n{rows}"}, labels="l.csv")


def lines(points):
    return "".join(f"{x}\t{y}\r\n" for x, y in points)


def test_landmark_files_and_tables_agree(opened):
    named = dict(zip(["f_ann", "m_bob"], POINTS, strict=True))
    files = {
        "p/f_ann.tem": f"3\n{lines(POINTS[0])}1\n0\n2\n0 1\n",
        "p/m_bob.png.pts": f"version: 1\nn_points:  3\n{{\n{lines(POINTS[1])}}}",
        "p/unused.tem": "",
        "long.csv": "file,point,x,y\n"
        + "".join(f"{n},{i},{p[i, 0]},{p[i, 1]}\n" for i in (2, 0, 1) for n, p in named.items()),
        "wide.csv": "image,age,x_0,x_1,x_2,y_0,y_1,y_2\n"
        + "".join(f"{n},20,{','.join(map(str, p.T.ravel()))}\n" for n, p in named.items()),
        "sorted.csv": "file,x10,x8,x9,y10,y8,y9\n"
        + "".join(f"{n},{','.join(map(str, p[[2, 0, 1]].T.flat))}\n" for n, p in named.items()),
    }
    for source in ["p", "long.csv", "wide.csv", "sorted.csv"]:
        np.testing.assert_array_equal(opened(files, landmarks=source).landmarks, POINTS)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (None, r'no landmarks for "m_bob\.png"'),
        (f"4\n{lines(POINTS[1])}5 5", r'"m_bob\.png" has 4 landmarks, and most images have 3'),
        (f"4\n{lines(POINTS[1])}", "announces 4 points and has 3"),
        (f"3\n{lines(POINTS[1] * 10)}", "does not fit"),
        (f"3\n{lines(POINTS[1] / 20)}", "does not fit"),
        ("3\n1 1\n5 5\nnan 2", "has no value"),
    ],
)
def test_missing_and_mismatched_landmarks_are_named(opened, second, message):
    files = {"p/f_ann.tem": f"3\n{lines(POINTS[0])}"} | ({"p/m_bob.tem": second} if second else {})
    with pytest.raises(InputError, match=message) as raised:
        opened(files, landmarks="p")
    assert len(raised.value.problems) == 1


@pytest.mark.parametrize(
    "table",
    [
        "2\nold label \nf_ann.png  1 -1\nm_bob.png -1  1\n",
        '"label"\n"f_ann.png" -1\n"m_bob.png" 1\n',
        ",label\nm_bob,1\nf_ann,-1\n",
        ",,label\n0,m_bob,1\n1,f_ann,-1\n",
    ],
)
def test_the_column_of_names_needs_no_header(opened, table):
    assert opened({"l.txt": table}, labels="l.txt").labels == ("-1", "1")


def test_points_in_the_picture_beat_points_in_space(opened):
    names = [f"{axis}_{point}" for axis in "xyXYZ" for point in range(3)] + ["gaze_x", "gaze_y"]
    rows = [
        [name, *p.T.flat, *range(11)] for name, p in zip(["f_ann", "m_bob"], POINTS, strict=True)
    ]
    text = "\n".join(" ".join(map(str, row)) for row in [names, *rows])
    np.testing.assert_array_equal(opened({"p.txt": text}, landmarks="p.txt").landmarks, POINTS)


def test_hidden_points_are_filled_in_and_far_ones_are_refused(tmp_path, caplog):
    shape = np.random.default_rng(0).uniform(30, 60, (12, 2))
    truth = np.array([shape, shape + 5, shape @ [[1.1, 0.1], [-0.1, 1.1]], shape - 5])
    marked = truth.copy()
    marked[2, 2], marked[2, 4], marked[3, 7] = -1, 0, (95, 3)
    for name, points in zip("abcd", marked, strict=True):
        (tmp_path / f"{name}.tem").write_text(f"12\n{lines(points)}")
    faces = str(tmp_path), [*"abcd"], np.full((4, 2), 100)
    with pytest.raises(InputError, match=r'"d, point 8" \(counted from 1\) lie far.*odd_landmarks'):
        read_landmarks(*faces)
    with pytest.raises(InputError, match=r'"c, point 3".*Mark them'):
        read_landmarks(str(tmp_path), ["c"], np.full((1, 2), 100))
    found = read_landmarks(*faces, odd=True)
    np.testing.assert_allclose(found[:3], truth[:3], atol=0.5)
    assert '"c, point 5" (counted from 1) lie at 0, 0' in caplog.text
    assert found[3, 7].tolist() == [95, 3]
