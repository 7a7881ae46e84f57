"""The chapter of a choices group that release 1.1.0 stored."""

import shutil
from pathlib import Path

from patchyard.analyses.choices.chapter import VIEWS
from patchyard.pages.style import drawing_style
from patchyard.storage import open_results


def test_its_informed_readout_is_not_shown_as_an_observer(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "promises/release-1.1.tar.xz", tmp_path)
    results = open_results(tmp_path / "store.zarr")
    node = results["choices/people"].to_dataset()
    assert node["kappa"].sel(readout="informed").count()
    with drawing_style():
        chapter = VIEWS["choices"].chapter(results, "choices/people")
    tables = {table.name: table for table in [*VIEWS["choices"].tables(node), *chapter.tables]}
    shown = set(tables["models"].tidy.query("readout == 'informed'")["figure"])
    assert "log_loss" in shown
    assert not shown & {"kappa", "model_accuracy"}
    assert "informed" not in tables["disagreements"].caption
    assert not any("(informed)" in each.caption for each in chapter.figures)
    assert "not corrected" in chapter.methods
