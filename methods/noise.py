"""Noise that masks a stimulus."""

import numpy as np

from patchyard.methods.arrays import Array


def pink_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """An 8-bit (height, width) or (height, width, channel) picture with amplitudes of 1/frequency.

    That is the spectrum of natural scenes. Each channel is drawn apart, around mid-grey, with
    black and white two standard deviations away.
    """
    down, across = np.meshgrid(np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]), indexing="ij")
    frequency = np.hypot(down, across)
    frequency[0, 0] = np.inf
    white = rng.standard_normal((*shape[2:], *shape[:2]))
    noise = np.fft.irfft2(np.fft.rfft2(white) / frequency, shape[:2])
    levels = 127.5 + 63.75 * np.moveaxis(noise, (-2, -1), (0, 1)) / (noise.std() or 1)
    return np.ascontiguousarray(levels.round().clip(0, 255), np.uint8)
