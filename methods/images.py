"""What is done to a whole image before it is cut into patches."""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage, sparse

from patchyard.methods.arrays import Array, Floats

WHITENING_CUTOFF = 0.4  # cycles per pixel
FAINT = 0.1  # the share of the strongest ink below which a mark is taken for paper


@lru_cache(maxsize=32)
def _resampling(old: int, new: int) -> sparse.csr_array:
    """(new, old) weights of Keys' cubic (a = -0.5), stretched to antialias when shrinking."""
    stretch = max(old / new, 1.0)
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres - 2 * stretch).astype(int) + np.arange(int(np.ceil(4 * stretch)) + 2)
    x = np.abs(taps - centres) / stretch
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = np.select([x <= 1, x <= 2], [near, far])
    weights /= weights.sum(axis=1, keepdims=True)
    mirrored = np.minimum(taps % (2 * old), (-1 - taps) % (2 * old))
    rows = np.repeat(np.arange(new), taps.shape[1])
    return sparse.csr_array((weights.ravel(), (rows, mirrored.ravel())), shape=(new, old))


def resize(image: Array, shape: tuple[int, int]) -> Floats:
    """MATLAB's bicubic `imresize`, as float32. An 8-bit image is rounded and clipped."""
    if image.shape == shape:
        return image.astype(np.float32)
    down, across = (_resampling(old, new) for old, new in zip(image.shape, shape, strict=True))
    resized: Floats = (across @ (down @ image).T).T
    if image.dtype == np.uint8:
        resized = np.floor(resized + 0.5).clip(0, 255)
    return resized.astype(np.float32, order="C")


def fit_image(image: Array, shape: tuple[int, int], fit: str = "stretch") -> Floats:
    """Bring an image to `shape`: `stretch` it, `crop` its centre, or `pad` it with its edges."""
    if fit == "stretch":
        return resize(image, shape)
    scale = (max if fit == "crop" else min)(np.divide(shape, image.shape))
    height, width = (max(1, round(side * scale)) for side in image.shape)
    scaled = resize(image, (height, width))
    rows = np.arange(shape[0]) + int((height - shape[0]) / 2)
    columns = np.arange(shape[1]) + int((width - shape[1]) / 2)
    return scaled.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def recentre(image: Array) -> Array:
    """Shift a drawing by whole pixels to put its ink's centre of mass in the middle.

    The paper is the median of the border, and ink is the difference from it. The shift stops
    before any ink would leave the frame.
    """
    paper = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), axis=0)
    ink = np.atleast_3d(np.abs(image - paper)).sum(axis=2)
    places = np.argwhere(ink > FAINT * ink.max())
    if not len(places):
        return image
    last = np.subtract(ink.shape, 1)
    centre = np.average(places, axis=0, weights=ink[*places.T])
    shift = np.floor(last / 2 - centre + 0.5 + 1e-6).astype(int)
    shift = shift.clip(-places.min(axis=0), last - places.max(axis=0))
    source = tuple(slice(max(0, -s), n - max(0, s)) for s, n in zip(shift, ink.shape, strict=True))
    target = tuple(slice(max(0, s), n - max(0, -s)) for s, n in zip(shift, ink.shape, strict=True))
    moved = np.full_like(image, paper)
    moved[target] = image[source]
    return moved


def blur(image: Floats, deviation: float) -> Floats:
    """A Gaussian blur with this standard deviation in pixels; none for 0."""
    return ndimage.gaussian_filter(image, deviation) if deviation else image


def even_lighting(image: Floats, strength: float) -> Floats:
    """Scale to [0, 1], and divide by 1 + strength × the mean over a sixteenth of the side.

    Light multiplies reflectance and changes slowly, so the quotient is nearly free of it.
    """
    if not strength or image.min() == image.max():
        return image
    scaled: Floats = (image - image.min()) / np.ptp(image)
    return scaled / (1 + strength * blur(scaled, image.size**0.5 / 16))


def standardise(image: Array) -> Floats:
    """Zero mean and unit variance, as float32. A constant image gives zeros."""
    if image.min() == image.max():
        return np.zeros(image.shape, np.float32)
    centred: Floats = image - image.mean(dtype=np.float64)
    return np.asarray(centred / centred.std(), np.float32)


@lru_cache(maxsize=4)
def _whitening_gain(height: int, width: int) -> Floats:
    frequency = np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width))
    gain: Floats = frequency * np.exp(-((frequency / WHITENING_CUTOFF) ** 4))
    return gain


def whiten(image: Array) -> Floats:
    """Olshausen's filter, f·exp(-(f/0.4)⁴) without padding, then zero mean and unit variance."""
    # A constant image would leave only rounding noise, to be scaled up to unit variance.
    if image.min() == image.max():
        return np.zeros(image.shape, np.float32)
    spectrum = fft.rfft2(image.astype(np.float64)) * _whitening_gain(*image.shape)
    return standardise(fft.irfft2(spectrum, s=image.shape))
