"""`check` and `init`."""

import os
import re
import subprocess
import sys

import pytest
from PIL import Image
from small_study import write_study

from patchyard.studies.loading import builtin_studies


def test_check_shows_what_was_understood_and_computes_nothing(cli, tmp_path):
    status, out, _ = cli("check", write_study(tmp_path))
    assert status == 0
    assert "3 classes: across (10), down (10), slant (10)" in out
    assert f"{3 * (64 - 12 - 3) ** 2:,} patches" in out
    assert "learn dictionaries" in out
    (sheet,) = (tmp_path / "runs").iterdir()
    assert Image.open(sheet).format == "PNG"


def test_check_shows_the_first_trials_and_its_doubts_under_an_ascii_locale(tmp_path):
    trials = "subject,stimulus,response,truth\n" + "José,1,a,a\nJosé,2,b,b\n"
    (tmp_path / "a.csv").write_text(trials, "utf-8")
    (tmp_path / "b.csv").touch()
    (tmp_path / "s.toml").write_text('[observers.o.trials]\nfiles = "*.csv"\ntruth = "truth"\n')
    # With a handler on the root, as Prefect sets, Python itself would show no warning.
    code = "import logging, patchyard.cli as c; logging.basicConfig(filename='log'); c.main()"
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", code, "check", "s.toml"]
    done = subprocess.run(command, cwd=tmp_path, env=locale, capture_output=True, check=True)
    assert 'a.csv, row 2: subject "José", stimulus "1", response "a"' in done.stdout.decode()
    assert re.fullmatch(r'warning: .*1 of 2 files left out.*"b\.csv"\.\n', done.stderr.decode())


def test_the_template_passes_its_own_check(cli, tmp_path):
    (tmp_path / "mine.toml").write_text(cli("init").out)
    assert cli("check", "mine.toml").status == 0


@pytest.mark.parametrize("name", list(builtin_studies()))
def test_a_built_in_study_works_as_a_file(real_data, cli, tmp_path, name):
    (tmp_path / "mine.toml").write_text(cli("init", name).out)
    status, out, err = cli("check", "mine.toml")
    assert status == 0, err
    assert "Plan" in out
