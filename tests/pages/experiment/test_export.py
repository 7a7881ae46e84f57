"""The folder of the page, and its keys."""

import numpy as np
import pytest
from browser import KEYS, STRIPES, export

from patchyard.methods.noise import pink_noise
from patchyard.pages.experiment.export import answer_keys, export_page
from patchyard.pages.experiment.library import Library, find_library
from patchyard.studies.errors import InputError
from patchyard.studies.experiment import Experiment


def test_exporting_again_replaces_the_stimuli_and_keeps_other_files(tmp_path):
    export(tmp_path, jspsych=None)
    (tmp_path / "ann.csv").write_text("trials")
    export_page(tmp_path, [("new.png", STRIPES)], KEYS, Experiment(), Library({}, {}), 0)
    assert [file.name for file in (tmp_path / "stimuli").iterdir()] == ["new.png"]
    assert (tmp_path / "ann.csv").read_text() == "trials"


def test_a_folder_of_other_things_is_refused_untouched(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not an exported experiment"):
        export(tmp_path, jspsych=None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_folder_without_jspsych_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path} holds none of"):
        find_library(str(tmp_path))


def test_keys_are_initials_or_else_numbers():
    assert answer_keys(Experiment(), ["Female", "male"]) == {"f": "Female", "m": "male"}
    assert answer_keys(Experiment(), ["cat", "cow"]) == {"1": "cat", "2": "cow"}
    with pytest.raises(InputError, match='"man" is not a class'):
        answer_keys(Experiment(responses={"f": "female", "m": "man"}), ["female", "male"])
    with pytest.raises(InputError, match="0 classes"):
        answer_keys(Experiment(), [])


@pytest.mark.parametrize(("count", "last"), [(9, "9"), (10, "0"), (16, "p"), (100, "button100")])
def test_any_number_of_classes_can_be_answered(count, last):
    classes = [f"class {number}" for number in range(count)]
    keys = answer_keys(Experiment(), classes)
    assert list(keys.values()) == classes
    assert list(keys)[-1] == last


def test_a_mask_has_amplitudes_of_one_over_frequency():
    noise = pink_noise((128, 96, 3), np.random.default_rng(0))
    assert (noise.shape, noise.dtype) == ((128, 96, 3), np.uint8)
    frequency = np.hypot(np.fft.fftfreq(128)[:, None], np.fft.fftfreq(96)).ravel()[1:]
    amplitude = np.abs(np.fft.fft2(noise[..., 1])).ravel()[1:]
    assert np.polyfit(np.log(frequency), np.log(amplitude), 1)[0] == pytest.approx(-1, abs=0.06)
