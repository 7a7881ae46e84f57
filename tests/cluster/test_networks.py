"""A network whose weights reach the workers through S3."""

import numpy as np
import pytest
from small_networks import photographs, save_vit

from patchyard.storage.files.locations import locate

pytestmark = [pytest.mark.cluster, pytest.mark.thorough]

STUDY = """
datasets.photos.images = "photos.npz"
features.last = { type = "network", model = "vit", input_size = 64 }
encode.all = { dataset = "photos", features = ["last"] }
"""


def test_workers_and_resuming_change_no_feature(run, tmp_path):
    save_vit(tmp_path / "vit")
    np.savez(tmp_path / "photos.npz", images=photographs(4200, 8, 8), labels=np.arange(4200) % 2)
    (study := tmp_path / "study.toml").write_text(STUDY)

    def features(store, **options):
        return run(study, store, **options)["encoded/all/last/encoding"].values

    alone = features(tmp_path / "one.zarr", workers=1)
    np.testing.assert_array_equal(features("s3://lab/networks/two.zarr"), alone)
    cache = locate("s3://lab/networks/cache/activations")
    markers = [name for name, _ in cache.walk() if "/done/" in name]
    assert len(markers) > 2
    for marker in markers[::2]:
        (cache / marker).delete()
    np.testing.assert_array_equal(features("s3://lab/networks/resumed.zarr"), alone)
    assert all((cache / marker).is_file() for marker in markers)
