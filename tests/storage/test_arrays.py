import gzip
import io
import pickle
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from patchyard.storage.readers.arrays import base
from patchyard.storage.readers.images import open_collection, open_matrix
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 4, 5), dtype=np.uint8)
FORMATS = [
    "npy",
    "fortran.npy",
    "npz",
    "packed.npz",
    "idx",
    "idx.gz",
    "mat",
    "73.mat",
    "h5",
    "zarr",
]


def save_mat73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if isinstance(array, list):  # a cell array of text
                codes = [np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None] for text in array]
                cells = [file.create_dataset(f"#refs#/{i}", data=c) for i, c in enumerate(codes)]
                for cell in cells:
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                file[name] = np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
            else:
                file.create_dataset(name, data=array.T, compression="gzip")
            kind = "cell" if isinstance(array, list) else "double"
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)


def idx(array):
    code = {"uint8": 0x08, "int16": 0x0B, "float64": 0x0E}[array.dtype.name]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def save(folder, kind, array):
    path = folder / f"images.{kind}"
    if kind.endswith("npy"):
        np.save(path, np.asfortranarray(array) if "fortran" in kind else array)
    elif kind.endswith("npz"):
        (np.savez_compressed if "packed" in kind else np.savez)(path, other=[1], images=array)
    elif kind.startswith("idx"):
        path.write_bytes(gzip.compress(idx(array)) if "gz" in kind else idx(array))
    elif kind == "mat":
        savemat(path, {"fea": array}, do_compression=True)
    elif kind == "73.mat":
        save_mat73(path, fea=array)
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            file["scans/all"] = array
    else:
        zarr.create_array(path, data=array, chunks=(4, *array.shape[1:]))
    return path


def opened(path, **keys):
    return open_collection(Dataset(images=str(path), **keys))


def read(images, start=0, stop=10**6):
    return np.array(list(pickle.loads(pickle.dumps(images.batch(start, stop))).read()))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("axis", ["first", "last"])
@pytest.mark.parametrize("order", [None, "row-major", "column-major"])
def test_every_layout_of_every_format_gives_the_same_images(
    tmp_path, monkeypatch, kind, axis, order
):
    monkeypatch.setattr(base, "BLOCK_BYTES", 45)
    array = IMAGES
    if order:
        array = np.stack([image.ravel("C" if order == "row-major" else "F") for image in IMAGES])
    array = array if axis == "first" else np.ascontiguousarray(np.moveaxis(array, 0, -1))
    images = opened(save(tmp_path, kind, array), image_axis=axis, order=order, shape=(4, 5))
    assert images.names == tuple("012345")
    assert read(images).dtype == np.uint8
    np.testing.assert_array_equal(read(images), IMAGES)
    np.testing.assert_array_equal(read(images, 1, 5), IMAGES[1:5])


@given(
    st.sampled_from(FORMATS), st.sampled_from(["i2", "f8"]), st.integers(0, 5), st.integers(1, 6)
)
def test_any_slice_keeps_its_values(tmp_path_factory, kind, dtype, start, count):
    array = (IMAGES * 7.5 - 300).astype(dtype)
    images = opened(save(tmp_path_factory.mktemp("a"), kind, array), image_axis="first")
    found = read(images, start, start + count)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, array[start : start + count])


@given(st.sampled_from(FORMATS[:-1]), st.floats(0, 0.95))
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path_factory, kind, share):
    path = save(tmp_path_factory.mktemp("a"), kind, IMAGES)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        read(opened(path, image_axis="first"))


def test_only_formats_that_can_seek_say_so(tmp_path):
    seekable = {
        k for k in FORMATS if opened(save(tmp_path, k, IMAGES), image_axis="first").seekable
    }
    assert seekable - {"73.mat"} == {"npy", "npz", "idx", "h5", "zarr"}


def test_what_the_file_cannot_say_the_study_must(tmp_path):
    with pytest.raises(InputError, match='order = "column-major"'):
        opened(save(tmp_path, "mat", np.zeros((6, 16))))
    with pytest.raises(InputError, match="image_axis"):
        opened(save(tmp_path, "mat", np.zeros((9, 16))), order="row-major")
    with pytest.raises(InputError, match="image_axis"):
        opened(save(tmp_path, "npy", np.zeros((8, 8, 5))))
    with pytest.raises(InputError, match=r"shape = \[height, width\]"):
        opened(save(tmp_path, "npy", np.zeros((6, 20))), order="row-major", image_axis="first")
    np.savez(tmp_path / "two.npz", train=IMAGES, test=IMAGES[:2])
    with pytest.raises(InputError, match=r'"variable".*"train".*"test"'):
        opened(tmp_path / "two.npz")
    assert len(opened(tmp_path / "two.npz", variable="test")) == 2


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (1, 2, 3, 0)])
def test_colour_channels_are_found_and_become_luma(tmp_path, axes):
    colour = np.random.default_rng(0).random((6, 8, 8, 3))
    np.savez(tmp_path / "a.npz", images=colour.transpose(axes), labels=np.arange(6))
    expected = colour @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(read(opened(tmp_path / "a.npz")), expected, atol=1e-6)


def test_labels_of_any_type_become_text(tmp_path):
    words = ["a", "Müller", "007", "a", "b", "b"]
    stack = np.moveaxis(IMAGES, 0, -1)
    savemat(tmp_path / "numbers.mat", {"fea": stack, "gnd": [1.0, 1, 2, 2, 10, 0.5]})
    assert opened(tmp_path / "numbers.mat").labels == ("1", "1", "2", "2", "10", "0.5")
    savemat(tmp_path / "cells.mat", {"fea": stack, "gnd": np.array(words, object)})
    savemat(tmp_path / "chars.mat", {"fea": stack, "gnd": words})
    save_mat73(tmp_path / "cells73.mat", fea=stack, gnd=words)
    np.savez(tmp_path / "text.npz", images=IMAGES, labels=words)
    group = zarr.open_group(tmp_path / "group.zarr")
    group["images"] = IMAGES
    group.create_array("labels", shape=6, dtype=str)[:] = words
    for name in ["cells.mat", "chars.mat", "cells73.mat", "text.npz", "group.zarr"]:
        assert opened(tmp_path / name).labels == tuple(words), name
        np.testing.assert_array_equal(read(opened(tmp_path / name)), IMAGES)
    np.savez(tmp_path / "hot.npz", images=IMAGES, kinds=np.eye(3)[[0, 1, 2, 2, 1, 0]])
    assert opened(tmp_path / "hot.npz", label_variable="kinds").labels == tuple("012210")


def test_labels_may_lie_in_another_file_and_must_be_as_many(tmp_path):
    images = save(tmp_path, "idx.gz", IMAGES)
    (tmp_path / "labels").write_bytes(idx(np.arange(6, dtype=np.uint8)))
    (tmp_path / "labels.csv").write_text("label\n" + "\n".join("abcdef"))
    assert opened(images, labels=str(tmp_path / "labels")).labels == tuple("012345")
    assert opened(images, labels=str(tmp_path / "labels.csv")).labels == tuple("abcdef")
    (tmp_path / "labels").write_bytes(idx(np.arange(7, dtype=np.uint8)))
    with pytest.raises(InputError, match="7 labels for 6 images"):
        opened(images, labels=str(tmp_path / "labels"))


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([{}] * 6, object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", images=IMAGES, labels=objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(IMAGES))
    codec = {"id": "pickle"}
    zarr.create_array(tmp_path / "d.zarr", data=IMAGES, zarr_format=2, compressors=codec)
    for name in ["a.npy", "b.npz", "c.npy", "d.zarr"]:
        with pytest.raises(InputError, match=f"{name}.*pickle"):
            opened(tmp_path / name)


def test_bombs_are_refused_by_their_headers(tmp_path):
    shape = (500_000, 100, 100)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", header.getvalue())
    (tmp_path / "b.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, *shape)))
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file.create_dataset("images", shape, "u1", compression="gzip")
    zarr.create_array(tmp_path / "d.zarr", shape=shape, chunks=shape, dtype="u1")
    small = save(tmp_path, "mat", IMAGES).read_bytes()
    packed = zlib.compress(struct.pack("<II", 14, 3 << 30) + zlib.decompress(small[136:])[8:])
    (tmp_path / "e.mat").write_bytes(small[:128] + struct.pack("<II", 15, len(packed)) + packed)
    for name in ["a.npz", "b.gz", "c.h5", "d.zarr", "e.mat"]:
        with pytest.raises(InputError, match=f"{name}.*exceed the limit of 1,024"):
            opened(tmp_path / name)


def test_nan_pixels_are_named_by_image(tmp_path):
    array = IMAGES.astype(float)
    array[4, 1, 1] = np.nan
    with pytest.raises(InputError, match=r"images\.npy, image 4 holds NaN"):
        read(opened(save(tmp_path, "npy", array)), 2, 6)


def test_a_missing_chunk_is_refused_unless_it_is_said_to_be_blank(tmp_path):
    images = IMAGES.copy()
    images[:2] = 0
    zarr.create_array(tmp_path / "a.zarr", data=images, chunks=(2, *IMAGES.shape[1:]))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        unfinished = file.create_dataset(
            "images", IMAGES.shape, "u1", chunks=(2, *IMAGES.shape[1:])
        )
        unfinished[2:] = IMAGES[2:]
    for path in (tmp_path / "a.zarr", tmp_path / "a.h5"):
        for opening in (opened, open_matrix):
            with pytest.raises(InputError, match=r"lacks 1 of its \d chunks.*blank_chunks = true"):
                opening(str(path))
        np.testing.assert_array_equal(read(opened(path, blank_chunks=True), 0, len(images)), images)
        assert len(open_matrix(str(path), blank_chunks=True)) == len(images)


def test_a_missing_chunk_of_labels_is_refused_too(tmp_path):
    root = zarr.open_group(tmp_path / "a.zarr")
    root["images"] = np.ones((4, 3, 3))
    root.create_array("labels", data=np.array([0, 0, 1, 1]), chunks=(2,))
    with pytest.raises(InputError, match='"labels" lacks 1 of its 2 chunks'):
        opened(tmp_path / "a.zarr")
    assert opened(tmp_path / "a.zarr", blank_chunks=True).labels == ("0", "0", "1", "1")


@pytest.mark.parametrize("kind", ["npy", "packed.npz", "mat", "73.mat", "zarr"])
def test_embeddings_come_as_float32_rows(tmp_path, kind):
    embeddings = np.random.default_rng(0).normal(size=(6, 11))
    matrix = open_matrix(str(save(tmp_path, kind, embeddings)))
    assert matrix.shape == (6, 11)
    np.testing.assert_array_equal(read(matrix, 2, 5), embeddings[2:5].astype(np.float32))


def test_a_matlab_object_beside_the_images_is_passed_over(tmp_path):
    flags = struct.pack("<4I", 6, 8, 17, 0)  # class 17 is an object, with a name but no shape
    stub = flags + b"".join(struct.pack("<HH4s", 1, 4, text) for text in (b"note", b"MCOS"))
    plain = save(tmp_path, "mat", IMAGES).read_bytes()
    (tmp_path / "a.mat").write_bytes(plain[:128] + struct.pack("<II", 14, 32) + stub + plain[128:])
    np.testing.assert_array_equal(read(opened(tmp_path / "a.mat", image_axis="first")), IMAGES)
