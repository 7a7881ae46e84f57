import io
import pickle
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from patchyard.storage.files.verified import hash_files
from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import opaque_names
from patchyard.studies.datasets import Dataset, Scenes
from patchyard.studies.errors import InputError

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
GREY = RGB[..., 0].copy()
DEEP = np.random.default_rng(1).integers(0, 65536, (5, 7, 3), dtype=np.uint16)
LUMA = np.array([0.299, 0.587, 0.114])


def save(path, pixels=GREY, kind=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, kind, **options)
    return path


def opened(path, **keys):
    return open_collection(Dataset(images=str(path), **keys))


def pixels_of(path):
    images = opened(path)
    (image,) = pickle.loads(pickle.dumps(images.batch(0, 1))).read()
    assert image.shape == tuple(images.shapes[0])
    return image


def png(height, width, depth, colour, rows):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.PNG", "PNG"), ("a.tif", "TIFF"), ("a.pgm", "PPM"), ("a.bmp", "BMP"), ("a.gif", "GIF"),
     ("subject01.happy", "GIF"), ("a", "PNG"), ("a.jpg", "PNG")],
)  # fmt: skip
def test_the_content_tells_the_format(tmp_path, name, kind):
    save(tmp_path / name, kind=kind)
    image = pixels_of(tmp_path)
    assert image.dtype == np.uint8
    np.testing.assert_array_equal(image, GREY)


def test_colours_and_palettes_become_luma(tmp_path):
    np.testing.assert_allclose(pixels_of(save(tmp_path / "a.png", RGB)), RGB @ LUMA, atol=0.51)
    Image.fromarray(RGB).quantize(64).save(tmp_path / "b.png")
    np.testing.assert_allclose(pixels_of(tmp_path / "b.png"), RGB @ LUMA, atol=0.51)


def test_what_is_transparent_shows_mid_grey(tmp_path):
    alpha = RGB[..., 1] / 255
    image = pixels_of(save(tmp_path / "a.png", RGB[..., :2].copy()))
    np.testing.assert_allclose(image, alpha * GREY + (1 - alpha) * 128, atol=0.51)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bit_grey_is_never_rounded(tmp_path, name):
    image = pixels_of(save(tmp_path / name, DEEP[..., 0].copy()))
    assert image.dtype == np.float32
    np.testing.assert_allclose(image, DEEP[..., 0] / 257, rtol=1e-6)


@pytest.mark.parametrize("kind", ["png", "ppm", "tiff", "big-endian tiff", "zipped tiff"])
def test_sixteen_bit_colour_keeps_its_low_byte(tmp_path, kind):
    file, big = tmp_path / "a", DEEP.astype(">u2")
    if kind == "png":
        file.write_bytes(png(5, 7, 16, 2, [row.tobytes() for row in big]))
    elif kind == "ppm":
        file.write_bytes(b"P6 7 5 65535\n" + big.tobytes())
    else:
        order, packing = ">" if "big" in kind else "<", "zlib" if "zipped" in kind else None
        tifffile.imwrite(file, DEEP, photometric="rgb", byteorder=order, compression=packing)
    np.testing.assert_allclose(pixels_of(file), DEEP @ LUMA / 257, atol=1e-3)


def test_sixteen_bit_grey_with_alpha_keeps_its_low_byte(tmp_path):
    (tmp_path / "a.png").write_bytes(
        png(5, 7, 16, 4, [r.tobytes() for r in DEEP[..., :2].astype(">u2")])
    )
    alpha = DEEP[..., 1] / 65535
    expected = alpha * DEEP[..., 0] / 257 + (1 - alpha) * 128
    np.testing.assert_allclose(pixels_of(tmp_path), expected, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiff_in_which_zero_is_white_is_inverted(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 3), dtype), photometric="miniswhite")
    np.testing.assert_array_equal(pixels_of(tmp_path), 255)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = save(tmp_path / name, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(file.read_bytes())))
    assert expected.size == ((5, 7) if orientation > 4 else (7, 5))
    np.testing.assert_array_equal(pixels_of(file), expected)


def test_folders_are_classes_in_natural_order_and_strays_are_counted(tmp_path):
    root = tmp_path / "faces [2024]"
    for name in ["s10/1.png", "s2/10.png", "s2/9.png"]:
        save(root / name)
    for name in [".DS_Store", "s2/._9.png", "README", "s2/notes.txt", "s2/Thumbs.db"]:
        (root / name).write_text("P1 was tired" if name.endswith("txt") else "stray")
    images = opened(root)
    assert images.names == ("s2/9.png", "s2/10.png", "s10/1.png")
    assert images.labels == ("s2", "s2", "s10")
    assert images.files == tuple(str(root / name) for name in images.names)
    assert len(images.skipped) == 5
    assert opened(root / "*/1*.PNG").names == ("s2/10.png", "s10/1.png")
    assert opened(root / "s1?").names == ("s10/1.png",)
    assert opened(root / "**/9.png").names == ("s2/9.png",)
    assert open_collection(Scenes(images=str(root))).labels is None


def test_all_bad_files_are_named_at_once_up_to_a_cap(tmp_path):
    save(tmp_path / "good.png")
    for index in range(30):
        (tmp_path / f"bad{index}.jpg").touch()
    with pytest.raises(InputError, match=r"(?s)bad0\.jpg.*bad19\.jpg.*10 more problems"):
        opened(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.pgm", "a.bmp", "a.tif", "a.gif"])
def test_a_truncated_picture_is_named(tmp_path, name):
    file = save(tmp_path / name, np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8))
    file.write_bytes(file.read_bytes()[:-600])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        pixels_of(file)


@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(png(side, side, 8, 0, []))
    with pytest.raises(InputError, match=r"a\.png.*limit of 64,000,000"):
        opened(tmp_path)


def test_nan_pixels_and_several_frames_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.tif holds NaN"):
        pixels_of(save(tmp_path / "a.tif", np.full((2, 2), np.nan, np.float32)))
    with pytest.raises(InputError, match="several frames"):
        opened(save(tmp_path / "b.tif", save_all=True, append_images=[Image.fromarray(GREY)]))


def test_a_missing_folder_an_empty_glob_and_a_loose_image_are_explained(tmp_path):
    save(tmp_path / "cats/1.png")
    save(tmp_path / "montage.png")
    with pytest.raises(InputError, match="dogs: there is no such file"):
        opened(tmp_path / "dogs")
    with pytest.raises(InputError, match="no file matches"):
        opened(tmp_path / "*.jpg")
    with pytest.raises(InputError, match=r'no class folder around "montage\.png"'):
        opened(tmp_path)
    assert len(opened(tmp_path, labels=False)) == 2


def test_a_backslash_is_a_separator_unless_a_real_name_has_it(tmp_path):
    root = tmp_path / "lab\\2024"
    save(root / "faces/cats/a\\b.png")
    for typed in ["faces", "faces\\cats", ".\\faces\\*\\*.png", "faces/cats/a\\b.png"]:
        dataset = Dataset.model_validate({"images": typed}, context={"folder": str(root)})
        images = open_collection(dataset)
        assert list(hash_files(images.files)) == [f"{root}/faces/cats/a\\b.png"]
        assert len(opaque_names(images, 0)) == 1
        np.testing.assert_array_equal(next(images.batch(0, 1).read()), GREY)
