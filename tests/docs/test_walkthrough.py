"""Each walk-through does what it says, block by block as the page has them."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from example_files import write_files

from patchyard.storage import open_results

pytestmark = pytest.mark.cluster  # three runs and five reports are too slow for `make test`

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text("utf-8")


@pytest.fixture
def follow(cli, prefect_api, scheduler, monkeypatch):
    """follow(word) takes the steps of the section whose title ends with that word."""
    monkeypatch.setenv("PATCHYARD_DEBUG", "1")
    write_files()

    def command(line):
        words, _, target = line.partition(" > ")
        program, *arguments = shlex.split(words)
        assert program == "patchyard"
        outcome = cli(*arguments, *["--scheduler", scheduler] * (arguments[0] == "run"))
        assert outcome.status == 0, outcome.err
        if target:
            Path(target).write_text(outcome.out)

    def follow(word):
        section = re.search(rf"^## .* {word}\?\n((?s:.*?))^## ", PAGE, re.MULTILINE)[1]
        for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
            first, *rest = lines = code.splitlines()
            if language == "sh":
                for line in lines:
                    command(line)
            elif language == "python":
                exec(code, {})
            elif first.startswith("# Add to "):
                study = Path(first.split()[-1][:-1])
                study.write_text(f"{study.read_text()}\n{code}")
            else:
                assert set(rest) <= set(Path(first.split()[-1][:-1]).read_text().splitlines())
        figures = re.findall(r'[`"](figures/\S+\.pdf)', section)
        assert figures
        for figure in figures:
            assert Path(figure).read_bytes().startswith(b"%PDF")
        assert "</text>" in Path(figures[0]).with_suffix(".svg").read_text("utf-8")

    return follow


def test_from_images_to_a_figure_of_errors_and_to_labels(follow):
    follow("classes")
    assert all(name in Path("errors.tex").read_text() for name in ("pixels", "gabor", "both"))
    labels = pd.read_csv("labels.csv")
    digits = labels["label"].map({"three": "3", "five": "5", "eight": "8"})
    assert (digits == labels["file"].str.extract(r"(\d)-\d\.png$")[0]).sum() >= 5


def test_from_trials_to_a_figure_of_models(follow):
    follow("subjects")
    trials = pd.concat(map(pd.read_csv, Path("lab/data").iterdir())).query("block == 'main'")
    meant = trials["key_resp.keys"].map({"j": "three", "k": "five", "l": "eight"})
    right = (meant == trials["image"].str.split("/").str[1]).groupby(trials["participant"]).mean()
    people = open_results("runs/people.zarr")["choices/people"]
    assert people["accuracy"].to_series().to_dict() == pytest.approx(right.to_dict())
    assert "gabor" in Path("people.csv").read_text()
