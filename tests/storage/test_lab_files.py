"""Files as labs have them: each gives the right trials, or is refused with what settles it."""

import gzip
import json
import re
import zipfile

import numpy as np
import pytest
from PIL import Image

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import read_counts, read_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Counts, Trials

HEADER = "stimulus,response,rt\n"
FIRST = HEADER + "1.png,cat,0.51\n2.png,dog,0.52\n3.png,dog,0.53\n"
SECOND = HEADER + "1.png,dog,0.61\n2.png,dog,0.62\n3.png,cat,0.63\n"


@pytest.fixture
def pets(tmp_path):
    for name in ["cat/1.png", "dog/2.png", "dog/3.png", "cat/a b.png"]:
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(tmp_path / "pets" / name)
    return open_collection(Dataset(images=str(tmp_path / "pets")))


@pytest.fixture
def read(tmp_path_factory):
    def read_files(files, images=None, conditions=(), **keys):
        folder = tmp_path_factory.mktemp("data")
        for name, text in (files if isinstance(files, dict) else {"p.csv": files}).items():
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_trials(Trials(files=str(folder), **keys), images, conditions)

    return read_files


@pytest.fixture
def confirmed(read):
    """confirmed(advice, ...) is what is read once the refusal with that advice is answered."""

    def read_again(advice, *arguments, **keys):
        with pytest.raises(InputError, match=re.escape(advice)) as raised:
            read(*arguments, **keys)
        lists = re.findall(r"set confirm = (\[.*?\])", str(raised.value))
        kinds = {kind for each in lists for kind in json.loads(each)}
        return read(*arguments, **keys, confirm=sorted(kinds))

    return read_again


def column(table, name):
    return table.answered().frame[name].tolist()


def told(table):
    return " ".join(table.warnings)


def with_column(text, name, value):
    head, *rows = text.splitlines()
    return f"{head},{name}\n" + "".join(f"{row},{value}\n" for row in rows)


def body(text):
    return text.partition("\n")[2]


def records(text, **more):
    head, *rows = (line.split(",") for line in text.splitlines())
    return [dict(zip(head, row, strict=True)) | more for row in rows]


def test_ordinary_files_earn_no_warning(read, pets):
    files = {
        f"{subject}-{day}.csv": with_column(with_column(text, "subject", subject), "session", day)
        for subject, first in [("a", FIRST), ("b", SECOND)]
        for day, text in enumerate([first, first.replace("0.", "1.")])
    }
    table = read(files, pets)
    assert (len(table.frame), table.warnings) == (12, ())
    assert table.preview[0] == (
        'a-0.csv, row 2: subject "a", stimulus "cat/1.png", response "cat", truth "cat", rt 0.51 s'
    )


def numbered(text):
    head, *rows = text.splitlines()
    return f"{head},trial\n" + "".join(f"{row},{n}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"a.csv": with_column(FIRST, "subject", 0), "b.csv": with_column(SECOND, "subject", 0)},
         "subject = false"),
        (FIRST + SECOND, 'subject = "(part)"'),
        (f"{json.dumps(records(FIRST))}\n{json.dumps(records(SECOND))}", 'subject = "(part)"'),
        (with_column(FIRST, "runId", 7) + body(with_column(SECOND, "", 8)), 'subject = "runId"'),
        (HEADER[:-1] + ",Participant\n1,a,1,x\n1,a,2,y\n2,a,1,x\n", 'subject = "Participant"'),
        (numbered(FIRST) + body(numbered(SECOND)), "start again, first in"),
        (numbered(FIRST).replace("trial", "loop.thisN") + body(numbered(SECOND)), "start again"),
        (with_column(FIRST, "name", "Ann") + body(with_column(SECOND, "", "Bo")), '= "name"'),
        (with_column(FIRST, "expStart", 9) + body(with_column(SECOND, "", 11)), '= "expStart"'),
        (with_column(FIRST, "subject", "undefined"), "may be a lost name"),
        (with_column(FIRST, "subject", "1.23E+11"), "may be a lost name"),
        (with_column(FIRST, "subject", "a") + body(SECOND), "row 5: some answers have no"),
        (HEADER[:-1] + ",subject\n" + "".join(body(with_column(FIRST, "", n)) for n in "1231"),
         '("1") start again'),
    ],
)  # fmt: skip
def test_people_who_became_one_are_refused_until_confirmed(confirmed, files, advice):
    assert confirmed(advice, files).warnings == ()


def test_an_empty_subject_column_is_as_none(read):
    assert column(read(with_column(FIRST, "subject", "")), "subject") == ["p"] * 3


def test_a_blocked_condition_explains_files_and_counts_that_start_again(read):
    fast, slow = (with_column(numbered(t), "pace", n) for t, n in [(FIRST, 1), (SECOND, 2)])
    files = {"1.csv": with_column(fast, "subject", "a"), "2.csv": with_column(slow, "subject", "a")}
    for text in (files, fast + body(slow)):
        assert len(read(text, None, ["pace"]).frame) == 6
        with pytest.raises(InputError, match="confirm"):
            read(text)


def test_values_that_are_spelt_almost_alike_are_refused_until_confirmed(confirmed):
    text = with_column(FIRST, "level", "Easy") + body(with_column(SECOND, "", "easy"))
    table = confirmed('level has the values "Easy", "easy"', text, None, ["level"])
    assert table.conditions["level"].nunique() == 2


def test_the_parts_of_a_joined_file_can_be_subjects(read):
    table = read(FIRST + "\ufeff" + SECOND, subject="(part)")
    assert (column(table, "subject"), table.warnings) == (["p/1"] * 3 + ["p/2"] * 3, ())


def test_a_copy_counts_once_but_people_who_answer_alike_count_each(read, confirmed):
    start = "".join(FIRST.splitlines(True)[:3])
    table = read({"a.csv": start, "a (1).csv": FIRST, "a - Copy.csv": start, "b.csv": SECOND})
    assert column(table, "subject") == ["a (1)"] * 3 + ["b"] * 3
    assert table.dropped == {"in a copy of another file": 4}
    renamed = confirmed('b.csv" repeats', {"a.csv": FIRST, "b.csv": FIRST})
    assert len(renamed.frame) == 6
    assert read({"a.csv": FIRST, "b.csv": FIRST}, rt=False).warnings == ()


def test_one_person_who_counts_twice_is_noticed(read, confirmed):
    a, b = with_column(FIRST, "subject", "a"), with_column(SECOND, "subject", "b")
    pooled = read({"a.csv": a, "b.csv": b, "all.csv": a + body(b)})
    assert column(pooled, "subject") == ["a"] * 3 + ["b"] * 3
    doubled = confirmed('every trial of "a" is there more than once', a + body(a) + body(b))
    assert len(doubled.frame) == 9
    alike = confirmed("may be one subject", {"a.csv": FIRST, "a (1).csv": SECOND})
    assert alike.frame["subject"].nunique() == 2


def test_a_count_that_starts_again_in_each_loop_is_no_second_person(read):
    rows = [{"outer.thisN": n // 6, "inner.thisN": n % 6, "rt": n + 1} for n in range(12)]
    assert read(json.dumps([row | {"stimulus": 1, "response": 1} for row in rows])).warnings == ()


def test_a_trial_that_was_saved_twice_counts_once_at_its_fullest(read):
    whole = records(numbered(FIRST), subject="a", session_uuid="1f", confidence=3)
    again = records(numbered(FIRST), subject="a", session_uuid="2e", confidence=1)
    lines = [whole[0], whole[1] | {"confidence": None}, *whole, *again]
    table = read({"results.txt": "\n\n".join(map(json.dumps, lines))})
    assert (column(table, "confidence"), table.warnings) == ([3, 3, 3, 1, 1, 1], ())


def test_an_answer_takes_the_time_of_its_own_event(read, confirmed):
    text = (
        "stimulus,try.keys,try.rt,main.keys,main.rt\n"
        "1,j,2.4,f,0.5\n2,,,j,0.6\n3,None,3.0,f,0.7\n4,f,,,0.8\n"
    )
    for rt in [["try.rt", "main.rt"], ["main.rt", "try.rt"]]:
        table = confirmed(
            "row 2: the row fills two", text, response=["try.keys", "main.keys"], rt=rt
        )
        assert column(table, "response") == ["f", "j", "f", "f"]
        np.testing.assert_array_equal(column(table, "rt"), [0.5, 0.6, 0.7, np.nan])
    clicks = confirmed(
        "several clicks", HEADER + "1,['a'],\"[0.2, 0.9]\"\n2,\"['a', 'b']\",\"[0.3, 0.8]\"\n"
    )
    assert column(clicks, "rt") == [0.9, 0.3]
    assert column(read(HEADER + '1,"[None, \'b\']","[0.3, 0.8]"\n'), "rt") == [0.8]
    first = confirmed("fills two", text, response="main.keys", rt=["try.rt", "main.rt"])
    assert column(first, "rt")[0] == 2.4


def test_an_answer_takes_the_stimulus_of_its_own_event(read):
    text = "try_image,main_image,try.keys,main.keys\n1,,f,\n1,2,,j\n3,,,f\n"
    table = read(text, stimulus=["try_image", "main_image"], response=["main.keys", "try.keys"])
    assert column(table, "stimulus") == ["1", "2", "3"]


def test_a_trial_may_take_several_rows(read, pets):
    text = (
        "stimulus,response,rt,confidence\n<p>Ready?</p>,cat,9,\n"
        "1.png,,0.1,\n+,,,\n<p>Which?</p>,dog,0.5,\n<p>Sure?</p>,,2,4\n"
        "2.png,,0.1,\n+,,,\n<p>Which?</p>,,,\n3.png,,0.1,\n<p>Which?</p>,cat,0.6,\n"
    )
    table = read(text.replace("cat,9", ",9"), pets)
    found = (
        table.frame[["stimulus", "response", "rt", "confidence"]]
        .astype(object)
        .fillna(0)
        .to_numpy()
        .tolist()
    )
    assert found == [
        ["cat/1.png", "dog", 0.5, 4],
        ["dog/2.png", 0, 0, 0],
        ["dog/3.png", "cat", 0.6, 0],
    ]
    text = "n,stimulus,response,rt,sure\n1,a,,9,\n1,a,x,0.5,\n1,a,,2,4\n2,a,y,0.6,\n2,a,,2,1\n"
    assert '"confidence" names, is empty' in told(read(text, confidence="sure"))
    table = read(text, confidence="sure", trial="n")
    assert (column(table, "rt"), column(table, "confidence")) == ([0.5, 0.6], [4, 1])


def test_a_rating_does_not_stand_in_for_a_missed_answer(read, pets):
    answers = {"1.png": "cat", "2.png": "", "3.png": "dog"}
    text = "".join(f"{name},,\nWhich?,{said},0.5\nSure?,3,2\n" for name, said in answers.items())
    table = read(HEADER + text, pets)
    assert (column(table, "response"), column(table, "rt")) == (["cat", "dog"], [0.5, 0.5])
    assert table.frame["stimulus"][table.missed].tolist() == ["dog/2.png"]


@pytest.mark.parametrize("keys", [{}, {"trial": "n"}])
def test_an_answer_to_a_mask_belongs_to_the_picture_before_it(read, confirmed, pets, keys):
    text = "n,stimulus,response,rt\n1,+,,\n1,1.png,cat,0.2\n1,mask.png,,\n"
    text += "".join(f"{n},+,,\n{n},{n}.png,,\n{n},mask.png,dog,0.{n}5\n" for n in (2, 3))
    found = read(text, pets, **keys).frame[["stimulus", "response", "rt"]].to_numpy().tolist()
    assert found == [
        ["cat/1.png", "cat", 0.2],
        ["dog/2.png", "dog", 0.25],
        ["dog/3.png", "dog", 0.35],
    ]
    with pytest.raises(InputError, match=r"4\.png|mask\.png"):
        read(text + "4,4.png,,\n4,mask.png,dog,1\n", pets, **keys)
    masked = confirmed("If that is a mask", text.replace("cat,0.2", ","))
    assert set(column(masked, "stimulus")) == {"mask.png"}


def test_a_second_header_is_read_by_name_or_refused(read):
    table = read(FIRST + "RT,extra,Stimulus,response\n0.7,x,9.png,cat\n", subject="(part)")
    assert table.frame.iloc[3][["stimulus", "response", "rt"]].tolist() == ["9.png", "cat", 0.7]
    with pytest.raises(InputError, match='row 5 is a second header, which lacks "rt"'):
        read(FIRST + "response,stimulus,time\ncat,9.png,0.7\n")
    with pytest.raises(InputError, match='row 3 is a second header, which adds "rt"'):
        read("response,stimulus\ncat,9.png\n" + FIRST)
    for text in (FIRST + SECOND.replace(",", ";"), FIRST.replace(",", ";") + SECOND):
        with pytest.raises(InputError, match="row 5 is a second header, which has another sep"):
            read(text)
    unlike = read(
        "stimulus,response,a,b,c\n1,x,,,\nresponse,stimulus,d,e,f\ny,2,,,\n", subject="(part)"
    )
    assert column(unlike, "response") == ["x", "y"]


def test_two_paths_are_never_one_stimulus_in_silence(read, confirmed, pets):
    table = read(HEADER + "blurred/1.png,dog,1\nimg/cat/1.png,cat,1\nblurred/2.png,cat,1\n", pets)
    assert (column(table, "response"), table.dropped) == (
        ["cat"],
        {"an image of another folder": 2},
    )
    twins = HEADER + "upright/1.png,cat,1\ninverted/1.png,dog,2\n"
    with pytest.raises(InputError, match=r'"inverted/1\.png", "upright/1\.png" fit the same'):
        read(twins, pets)
    assert len(read(twins, pets, stimulus_pattern=r"([^/\\]+)$").frame) == 2
    apart = {"a.csv": HEADER + "upright/1.png,cat,1\n", "b.csv": HEADER + "inverted/1.png,dog,2\n"}
    assert column(confirmed("fit one image", apart, pets), "image") == [0, 0]
    for cells in [("1.png", "1.jpg"), ("1.png?blur=1", "1.png?blur=8"), ("try/1.png", "dog/2.png")]:
        table = confirmed(cells[1], HEADER + "".join(f"{cell},cat,1\n" for cell in cells), pets)
        assert len(table.frame) == 2


@pytest.mark.parametrize(
    "cell",
    ['<div><IMG alt="x" src="img/cat/a%20b.png"></div>', "<img src='a b.png'/>", '"a b.png"',
     "https://lab.example/cat/a%20b.png?v=2#top", "['cat/a b.png']", '"<img src=\\"a b.png\\">"',
     "<p style='background: url(img/a%20b.png)'>", '""a b.png""'],
)  # fmt: skip
def test_a_name_is_found_in_its_wrapper(read, pets, cell):
    table = read(json.dumps([{"stimulus": cell, "response": "cat"}] * 2), pets)
    assert column(table, "stimulus") == ["cat/a b.png"] * 2


def test_a_prefix_is_pointed_out_and_a_pattern_takes_it_off(read, confirmed, pets):
    files = {f"{who}.csv": f"{HEADER}{who}_0_1.png,cat,{n}\n" for n, who in enumerate("ab", 1)}
    assert confirmed("stimulus_pattern", files).frame["stimulus"].nunique() == 2
    assert "no stimulus is shared" in told(read({"a.csv": FIRST, "b.csv": HEADER + "4.png,cat,1"}))
    with pytest.raises(InputError, match="stimulus_pattern"):
        read(files, pets)
    assert column(read(files, pets, stimulus_pattern="_([^_]+)$"), "image") == [0, 0]
    with pytest.raises(InputError, match='finds nothing in "a_0_1'):
        read(files, stimulus_pattern="-(.*)")


def test_abandoned_files_are_left_out_but_misnamed_columns_are_not(read):
    others = {"c.csv": "", "d.csv": "welcome.rt,subject\n3,d\n", "e.csv": HEADER, "f.json": "[]"}
    others |= {"g.json": '[{"stimulus": "1.p', "h.csv": HEADER + '"1.p'}
    others |= {"i.csv.gz": gzip.compress(SECOND.encode())[:30]}
    table = read({"a.csv": FIRST, "b.csv": SECOND, **others})
    assert len(table.frame) == 6
    assert all(name in told(table) for name in ["7 of 9 files", *others])
    with pytest.raises(InputError, match=r'"b\.log" also hold trials'):
        read({"a.csv": FIRST, "b.log": SECOND})
    with pytest.raises(InputError, match="truncated"):
        read({"a.csv": FIRST, "b.json": json.dumps(records(SECOND))[:-9]})
    with pytest.raises(
        InputError, match=r'b\.csv has no column "response".*response = "key\.keys"'
    ):
        read({"a.csv": FIRST, "b.csv": SECOND.replace("response", "key.keys")})


@pytest.mark.parametrize(
    "files",
    [
        {"a.iqdat": FIRST, "b.iqdat": SECOND, "notes.txt": "Two came today."},
        {"a.log": FIRST, "b.log": SECOND},
        {"a.csv.gz": gzip.compress(FIRST.encode()), "b.csv": SECOND, "b.csv.gz": b"old"},
        {"all.txt": "".join(json.dumps({"subject": who, "data": {"trials": records(text)}})
                            for who, text in [("a", FIRST), ("b", SECOND)])},
        {"all.json": json.dumps([{"data": records(text, subject=who), "context": {"os": 1}}
                                 for who, text in [("a", FIRST), ("b", SECOND)]])},
        {"all.jsonl": "\n".join(json.dumps(row) for who, text in [("a", FIRST), ("b", SECOND)]
                                for row in records(text, subject=who, mouse=[{"x": 1}, {"x": 2}]))},
        {"all.json": json.dumps({"a": {"subject": "a", "trials": records(FIRST)},
                                 "b": {"subject": "b", "trials": records(SECOND)}})},
        {"all.txt": json.dumps(records(FIRST, subject="a"))[:-1] + ",\n"
                    + json.dumps(records(SECOND, subject="b")) + ",\nnull"},
        {"all.txt": "".join(f"Consent given.\r\n{json.dumps(records(text, subject=who))}\r\n"
                            for who, text in [("a", FIRST), ("b", SECOND)])},
        {"all.json": json.dumps([{"subject": who, "data": json.dumps(records(text))}
                                 for who, text in [("a", FIRST), ("b", SECOND)]])},
        {"a.csv": with_column(FIRST, "say", '"a 5" screen, or more"'), "b.csv": SECOND},
        {"a.csv": with_column(FIRST, "say", '"Press "f", or "j" now"'), "b.csv": SECOND},
    ],
)  # fmt: skip
def test_every_packing_gives_the_same_trials(read, files):
    table, expected = read(files), read({"a.csv": FIRST, "b.csv": SECOND})
    assert table.frame.equals(expected.frame)


def test_a_zip_of_results_reads_as_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "results.zip", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"data": [{"studyId": 1}]}))
        for number, text in enumerate([FIRST, SECOND, ""]):
            archive.writestr(f"result_{number}/data.txt", text)
    table = read_trials(Trials(files=str(tmp_path / "results.zip")), None)
    assert column(table, "subject") == ["result_0/data"] * 3 + ["result_1/data"] * 3


def test_answers_are_classes_in_any_case_or_else_foils(read, pets):
    text = "stimulus,truth,response\n1,cat,CAT\n2,dog,Dog\n3,dog,fox\n"
    for table in [read(text, truth="truth"), read(text, pets)]:
        assert column(table, "response") == ["cat", "dog", "fox"]
        assert '"fox" are no stimulus' in told(table)
    assert read(text, pets, responses={"fox": "fox"}).warnings == ()
    cased = read("stimulus,truth,response\n1,a,A\n2,A,a\n", truth="truth")
    assert column(cased, "response") == ["A", "a"]
    for bad in ["1,f\n2,j\n3,cat\n", "1,cat\n2,dog\n3,dogg\n"]:
        with pytest.raises(InputError, match="not among the true classes"):
            read("stimulus,response\n" + bad, pets)


def test_a_column_of_right_and_wrong_gives_the_truth_where_it_can(read):
    text = "stimulus,response,ok\n1,a,1\n1,b,0\n2,a,False\n3,{},TRUE\n"
    assert column(read(text.format("b"), correct="ok"), "truth") == ["a", "a", "b", "b"]
    table = read(text.format("c"), correct="ok")
    assert (column(table, "truth"), column(table, "correct")) == (
        ["a", "a", None, "c"],
        [1, 0, 0, 1],
    )


def test_a_column_of_right_and_wrong_may_not_contradict_the_truth(read, pets):
    text = "stimulus,response,ok\n1,cat,1\n2,cat,1\n3,dog,1\n"
    with pytest.raises(InputError, match=r'row 3: "correct" says 1, .* true class "dog".* 1 of 3'):
        read(text, pets, correct="ok")
    assert column(read(text, pets), "truth") == ["cat", "dog", "dog"]
    by_column = read(text, pets, correct="ok", truth="majority")
    assert column(by_column, "truth") == ["cat", "cat", "dog"]


def test_the_majority_does_not_stand_in_for_an_empty_column_of_truth(read):
    files = {"a.csv": with_column(FIRST, "kind", "cat"), "b.csv": with_column(SECOND, "kind", "")}
    with pytest.raises(
        InputError, match=r'b\.csv: the column "kind", which "truth" names, is empty'
    ):
        read(files, truth="kind", responses={"dog": "dog"})


def test_trials_with_no_answer_stay_countable(read, pets):
    text = "subject,level,stimulus,response\na,1,Hello,\n"
    text += "a,1,1.png,cat\na,2,2.png,na\nb,2,2.png,dog\n"
    for images in [pets, None]:
        table = read(text, images, ["level"])
        assert table.missed.tolist() == [False, True, False]
        assert table.conditions["level"].tolist() == ["1", "2", "2"]
        assert table.dropped == {"no response": 2}


def test_repeats_of_one_problem_hide_no_other(read, pets):
    text = HEADER + "".join(f"x{number}.png,f,1\n" for number in range(40)) + "1.png,q,1\n"
    with pytest.raises(InputError, match=r'(?s)20 more problems.*response "q"') as raised:
        read(text, pets, responses={"f": "cat"})
    assert len(raised.value.problems) == 5


def test_counts_give_a_row_for_each_answer_that_was_given(tmp_path, pets):
    def counts(text, **keys):
        (tmp_path / "c.csv").write_text(text)
        table = read_counts(Counts(files=str(tmp_path / "c.csv"), **keys), pets)
        return table.frame[["image", "truth", "response", "count"]].to_numpy().tolist()

    expected = [[2, "dog", "cat", 1], [2, "dog", "dog", 9], [0, "cat", "cat", 7]]
    assert counts("stimulus,cat,dog,remark\n2.png,1,9,fine\n1.png,7,0,\n") == expected
    assert (
        counts(",CAT,d,n\n2.png,1,9,10\n1.png,7,,7\n", responses={"d": "dog"}, ignore="n")
        == expected
    )
    with pytest.raises(InputError, match='"n" is a total'):
        counts("stimulus,cat,dog,n\n1,1,9,10\n2,7,0,7\n3,2,2,4\n")
    with pytest.raises(InputError, match=r'row 2: cat "0\.1" is no count'):
        counts("stimulus,cat,dog\n1,0.1,0.9\n")
