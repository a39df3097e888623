"""The audit paper's test (its Table 2): the RSI of noise with and without anatomy's edges planted in it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, stats

from quietct.audit.result import Spot, spot_mask
from quietct.body import body_blocks, to_pixels
from quietct.networks.model import Model
from quietct.volume import Image, Mask, Spacing

_DIAMETER_MM = 30.0
_CIRCLES = 5


def difference_of_gaussians(hu: Image, sigma_pixels: float) -> Image:
    """The paper's structure. It gives one sigma; with the usual ratio of 1.6 its Table 2 cannot be reached."""
    return ndimage.gaussian_filter(hu, sigma_pixels) - ndimage.gaussian_filter(hu, 3 * sigma_pixels)


@dataclass(frozen=True)
class Separation:
    rsi_with: float
    rsi_with_sd: float
    rsi_without: float
    rsi_without_sd: float
    auc: float
    mann_whitney_p: float
    circles: int


def _separate_circles(hu: Image, spacing_mm: Spacing, rng: np.random.Generator) -> list[Mask]:
    free = ndimage.distance_transform_edt(to_pixels(body_blocks(hu), hu.shape), spacing_mm) > _DIAMETER_MM / 2
    circles: list[Mask] = []
    while free.any() and len(circles) < 2 * _CIRCLES:
        row, column = rng.choice(np.argwhere(free))
        circles.append(spot_mask(Spot(0, row, column, _DIAMETER_MM), hu.shape, spacing_mm))
        free &= ~spot_mask(Spot(0, row, column, 2 * _DIAMETER_MM), hu.shape, spacing_mm)
    return circles


def separation(slices: Iterable[tuple[Image, Image, Spacing]], model: Model, seed: int = 0) -> Separation | None:
    """From each slice's anatomy, its pure noise and its spacing. None if no body has room for two circles."""
    rng, planted, empty = np.random.default_rng(seed), [], []
    for hu, noise_hu, spacing_mm in slices:
        circles = _separate_circles(hu, spacing_mm, rng)
        if half := len(circles) // 2:
            residual_hu = noise_hu + np.any(circles[:half], 0) * difference_of_gaussians(hu, rng.uniform(0.5, 1.5))
            (structure_hu,) = model.run(model.network, [residual_hu.astype(np.float32)])
            rsi = [float(np.abs(structure_hu[c]).sum() / np.abs(residual_hu[c]).sum()) for c in circles]
            planted += rsi[:half]
            empty += rsi[half : 2 * half]
    if not planted:
        return None
    test = stats.mannwhitneyu(planted, empty)
    with_it, without = ((float(np.mean(rsi)), float(np.std(rsi))) for rsi in (planted, empty))
    return Separation(*with_it, *without, float(test.statistic) / len(empty) ** 2, float(test.pvalue), len(empty))
