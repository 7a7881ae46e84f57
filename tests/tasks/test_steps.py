"""A dataset's pixel steps: their order, and that each reaches all that depends on it."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from patchyard.methods.images import fit_image, recentre
from patchyard.storage.files.locations import locate
from patchyard.studies import Study
from patchyard.studies.datasets import Dataset, ImageSource
from patchyard.tasks.images.decoding import as_analysed, plan_images
from patchyard.tasks.images.steps import STEP_KEYS
from patchyard.tasks.planning.planner import Planner

CHANGES = {
    "grey": True,
    "prepare": "face",
    "recentre": True,
    "size": [24, 20],
    "fit": "pad",
    "blur": 1.5,
    "levels": [10, 200],
}


def test_every_key_of_a_dataset_is_a_step_or_is_known_to_be_none():
    others = {"labels", "label_variable", "landmarks", "odd_landmarks", "reference"}
    assert set(Dataset.model_fields) - set(ImageSource.model_fields) - others == STEP_KEYS
    assert set(CHANGES) == STEP_KEYS


@pytest.mark.parametrize("key", CHANGES)
def test_each_key_changes_the_cache_key_and_the_definition(tmp_path, key):
    Image.new("RGB", (30, 40), "red").save(tmp_path / "a.png")

    def planned(**keys):
        dataset = {"images": str(tmp_path / "a.png"), "size": 20} | keys
        study = Study.model_validate({"name": "s", "datasets": {"d": dataset}})
        return plan_images(Planner(study, locate(tmp_path / "cache")), "d").in_colour

    before, after = planned(), planned(**{key: CHANGES[key]})
    assert before.stage.key != after.stage.key
    assert before.definition != after.definition


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_an_image_is_recentred_resized_blurred_and_rescaled_in_that_order(dtype):
    image = np.zeros((30, 40, 3), dtype)
    image[2:12, 3:15] = np.random.default_rng(0).integers(50, 256, (10, 12, 3))
    dataset = Dataset(images="-", recentre=True, fit="crop", blur=1.5, levels=(10, 200))

    def by_hand(channel):
        blurred = ndimage.gaussian_filter(fit_image(channel, (16, 16), "crop"), 1.5)
        return (blurred - 10) * (255 / 190)

    expected = np.dstack([by_hand(recentre(image)[..., channel]) for channel in range(3)])
    np.testing.assert_array_equal(as_analysed(image, (16, 16), dataset), expected, strict=True)
    grey = image[..., 0]
    expected = by_hand(recentre(grey))
    np.testing.assert_array_equal(as_analysed(grey, (16, 16), dataset), expected, strict=True)
