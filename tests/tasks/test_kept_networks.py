"""A kept classifier's network gives the features that it was fitted to, or says why it cannot."""

import json

import numpy as np
import pytest
from network_families import save
from small_networks import photographs

from patchyard.methods.representations.network import Network
from patchyard.studies import InputError
from patchyard.tasks.classifiers.recipe import Recipe, state_text
from patchyard.tasks.features.states import Packed

IMAGES = photographs(2)


def kept(folder, version, libraries=None, **keys):
    settings = {"type": "network", "model": str(folder), **keys}
    features = {"settings": settings, "version": version, "parts": []}
    if libraries:
        features["libraries"] = libraries
    recipe = {"features": features, "preparing": {}, "reading": {}, "shape": [24, 40]}
    state = state_text(Packed("network", version, ""), None)
    return Recipe.read(json.dumps(recipe | {"landmarks": 0}), state, None).features.representation


@pytest.mark.parametrize("family", ["dinov2", "clip", "convnext", "swin"])
def test_one_of_the_first_version_goes_on_where_its_features_were_right(family, tmp_path):
    save(family, tmp_path)
    expected = Network(model=str(tmp_path)).encode(IMAGES)
    np.testing.assert_array_equal(kept(tmp_path, 1).encode(IMAGES), expected)


@pytest.mark.parametrize(
    ("family", "keys", "fault"),
    [
        ("mae", {}, "masked"),
        ("siglip", {"sha256": "0" * 64}, "processor_config.json was not read"),
        ("mobilevit", {}, "steps of its processor"),
        ("efficientnet", {}, "steps of its processor"),
        ("mobilenet-v2", {"untrained": True}, "would vanish"),
    ],
)
def test_one_of_the_first_version_is_refused_where_they_were_wrong(family, keys, fault, tmp_path):
    save(family, tmp_path)
    with pytest.raises(InputError, match=f"patchyard 1.* were wrong: .*{fault}.* --overwrite"):
        kept(tmp_path, 1, **keys).encode(IMAGES)


def test_another_library_is_named_where_it_changes_the_features(tmp_path):
    save("vit", tmp_path)
    earlier = {"transformers": "5.0.0"}
    assert kept(tmp_path, 2, earlier).encode(IMAGES).shape == (2, 16)
    for keys, change in [({"layer": "encoder.layer.1"}, "has no"), ({"untrained": True}, "draws")]:
        with pytest.raises(InputError, match=rf"fitted with transformers 5\.0\.0.* {change}"):
            kept(tmp_path, 2, earlier, **keys).encode(IMAGES)
