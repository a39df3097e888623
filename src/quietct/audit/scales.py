"""The residual smoothed for each size of lesion, and the noise that is to be expected in that."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

from quietct.body import block_means
from quietct.volume import Image, Mask, Spacing

DIAMETERS_MM = (3.0, 5.0, 8.0, 12.0, 20.0)
_SIGMAS_MM = 0.33 * np.array(DIAMETERS_MM)
# The share of a disc's contrast that its own Gaussian sees.
_DISC_RESPONSE = 1 - np.exp(-1 / (8 * 0.33**2))
# Small discs have more places to turn up by chance, and a few HU mean less in them.
_CAUTION = np.array([1.42, 1.07, 0.96, 0.94, 0.94])
_FLOOR_HU = np.array([2.0, 1.0, 0.6, 0.5, 0.5], np.float32)
_GRID_MM = 1.4
_NOISE_WINDOW_MM = 21.0
_DENSEST_GAS_HU = -890
_BAND_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None]


@lru_cache(maxsize=16)
def _gaussians(shape: tuple[int, int], grid_mm: Spacing) -> Image:
    squared = fft.fftfreq(shape[0], grid_mm[0])[:, None] ** 2 + fft.rfftfreq(shape[1], grid_mm[1]) ** 2
    return np.exp(-np.minimum(2 * np.pi**2 * _SIGMAS_MM[:, None, None] ** 2 * squared, 30)).astype(np.float32)


def _grain_amplitude(residual_hu: Image, inside: Mask, grid_mm: Spacing) -> Image:
    """Where the noise is strong, read from its finest grain, to which a lesion adds little."""
    grain = np.abs(residual_hu - ndimage.uniform_filter(residual_hu, 3))
    window = [max(3, round(_NOISE_WINDOW_MM / mm)) for mm in grid_mm]
    weight = inside + np.float32(0.1)  # Air is quieter than the skin beside it.
    return np.maximum(ndimage.uniform_filter(grain * weight, window), 0) / ndimage.uniform_filter(weight, window) + 1e-3


def _coarse(residual_hu: Image, step: int) -> Image:
    """Block means alone would fold the fine noise of a sharp kernel down to the scale of lesions."""
    if step > 1:
        framed = np.pad(residual_hu, 1, "edge")
        down = framed[:-2] + 2 * framed[1:-1] + framed[2:]
        residual_hu = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 16
    return block_means(residual_hu, step)


def _levelled(residual_hu: Image, denoised_hu: Image, inside: Mask) -> Image:
    """Scanners clip air at -1024, so less noise makes it darker. That is no change, nor may it spill over the skin."""
    removed_hu, after_hu = ndimage.uniform_filter(residual_hu, 5), ndimage.uniform_filter(denoised_hu, 5)
    # A sharp threshold would follow the noise, and so sort it by sign.
    gas = np.clip((_DENSEST_GAS_HU - after_hu - np.maximum(removed_hu, 0)) / 80, 0, 1)
    outside = (~inside).astype(np.float32)
    air_hu = ndimage.uniform_filter(residual_hu * outside, 5) / (ndimage.uniform_filter(outside, 5) + 1e-3)
    return residual_hu - np.where(inside, gas * removed_hu, air_hu)


def _mirror_gain(length: int, grid_mm: float) -> Image:
    """(diameter, place): near a border, noise meets its own mirror image, which up to doubles its variance."""
    border_mm = grid_mm * np.minimum(np.arange(length), np.arange(length)[::-1])
    return (1 + np.exp(-((border_mm / _SIGMAS_MM[:, None]) ** 2))).astype(np.float32)


def _sample(inside: Mask, count: int) -> tuple[np.ndarray, ...]:
    places = np.flatnonzero(inside)
    return np.unravel_index(places[:: len(places) // count + 1], inside.shape)


@dataclass(frozen=True)
class Scales:
    """(diameter, row, column), on a grid of every `step` pixels."""

    step: int
    grid_mm: Spacing
    inside: Mask
    response_hu: Image
    noise_hu: Image

    @classmethod
    def of(cls, residual_hu: Image, denoised_hu: Image, region: Mask, spacing_mm: Spacing) -> "Scales | None":
        step = max(1, round(_GRID_MM / max(spacing_mm)))
        grid_mm, inside = (spacing_mm[0] * step, spacing_mm[1] * step), region[::step, ::step]
        if not inside.any():
            return None
        coarse = _levelled(_coarse(residual_hu, step), block_means(denoised_hu, step), inside)
        rows, columns = inside.shape
        # Noise that is cut off gains low frequencies, so it is neither masked nor padded with zeros, but mirrored.
        shape = fft.next_fast_len(rows + 16, True), fft.next_fast_len(columns + 16, True)
        mirrored = np.pad(coarse, [(8, shape[0] - rows - 8), (8, shape[1] - columns - 8)], "symmetric")
        response = fft.irfft2(fft.rfft2(mirrored) * _gaussians(shape, grid_mm), shape)[:, 8 : 8 + rows, 8 : 8 + columns]
        amplitude = _grain_amplitude(coarse, inside, grid_mm)
        # How much noise each scale holds for a given grain is read from the whole slice, up to what noise can hold.
        places = _sample(inside, 2500)
        ratios = 1.48 * np.median(np.abs(response[:, *places]) / amplitude[places], 1)
        white = 1.33 * np.sqrt(np.prod(grid_mm) / (4 * np.pi)) / _SIGMAS_MM
        ratios = (_CAUTION * np.minimum(ratios, 2.5 * white)).astype(np.float32)
        down, across = _mirror_gain(rows, grid_mm[0]), _mirror_gain(columns, grid_mm[1])
        variance = (ratios[:, None, None] * amplitude) ** 2 * down[:, :, None] * across[:, None]
        noise_hu = np.sqrt(variance + _FLOOR_HU[:, None, None] ** 2)
        return cls(step, grid_mm, inside, response, noise_hu)

    def pixel(self, row: int, column: int) -> tuple[float, float]:
        return (row + 0.5) * self.step - 0.5, (column + 0.5) * self.step - 0.5

    def dark_band_hu(self, scale: int, row: int, column: int) -> float:
        """How dark the darkest straight line of 40 mm is that leads away from a place, beyond chance."""
        distances_mm = DIAMETERS_MM[scale] + np.linspace(0, 40, 11)
        rows = row + np.sin(_BAND_ANGLES) * distances_mm / self.grid_mm[0]
        columns = column + np.cos(_BAND_ANGLES) * distances_mm / self.grid_mm[1]
        along = ndimage.map_coordinates(self.response_hu[scale], [rows, columns], order=0)
        return max(0.0, -float(np.sort(along, 1)[:, 5].min() + 1.3 * self.noise_hu[scale, row, column]))

    def unit_contrast_hu(self) -> Image:
        """For each diameter, the contrast that scores 1 at a typical place."""
        rows, columns = _sample(self.inside, 500)
        return np.median(self.noise_hu[:, rows, columns], 1) / _DISC_RESPONSE
