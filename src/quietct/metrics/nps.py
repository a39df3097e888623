"""The noise power spectrum, after AAPM TG-233."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.signal.windows import hann

from quietct.volume import Image, Spacing


@dataclass(frozen=True)
class NoiseSpectrum:
    """Averaged over direction, up to the Nyquist frequency."""

    frequencies_per_mm: np.ndarray
    power_hu2_mm2: np.ndarray
    sd_hu: float

    @property
    def mean_frequency_per_mm(self) -> float:
        total = self.power_hu2_mm2.sum()
        return float(self.frequencies_per_mm @ self.power_hu2_mm2 / total) if self.sd_hu > 1e-3 else np.nan

    @property
    def peak_frequency_per_mm(self) -> float:
        return float(self.frequencies_per_mm[self.power_hu2_mm2.argmax()]) if self.sd_hu > 1e-3 else np.nan


@lru_cache(maxsize=2)
def _quadratic_basis(shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.indices(shape).reshape(2, -1) / max(shape)
    return np.linalg.qr(np.transpose([np.ones_like(x), x, y, x * x, x * y, y * y]))[0]


def noise_spectrum(squares: Iterable[Image], spacing_mm: Spacing) -> NoiseSpectrum:
    """From equal squares of uniform matter. Each loses its quadratic trend, and is tapered so that its border does
    not leak power to high frequencies and raise the mean frequency."""
    power: np.ndarray = np.zeros(())
    variances = []
    for square in squares:
        basis = _quadratic_basis(square.shape)
        noise = square - (basis @ (square.ravel() @ basis)).reshape(square.shape)
        taper = np.outer(*(hann(side, sym=False) for side in square.shape))
        power = power + np.abs(fft.fft2(noise * taper)) ** 2 / np.square(taper).sum()
        variances.append(noise.var())
    down, across = (fft.fftfreq(side, pixel_mm) for side, pixel_mm in zip(power.shape, spacing_mm, strict=True))
    radii = np.hypot(down[:, None], across).ravel()
    rings = np.rint(radii / max(down[1], across[1])).astype(int)
    frequencies, ring_power = (np.bincount(rings, values) / np.bincount(rings) for values in (radii, power.ravel()))
    sampled = frequencies <= 0.5 / max(spacing_mm)
    ring_power *= spacing_mm[0] * spacing_mm[1] / len(variances)
    return NoiseSpectrum(frequencies[sampled], ring_power[sampled], float(np.sqrt(np.mean(variances))))
