"""Circular regions: their mean and noise, and where to put them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from quietct.volume import Image, Spacing

RADIUS_MM = 8.0

_TISSUE_HU = (-150, 250)
_SMOOTHING_MM = 2.0
_MARGIN_MM = 1.0
_MOST_RELIEF_HU = 6.0


def distances_mm(shape: Sequence[int], row: float, column: float, spacing_mm: Spacing) -> np.ndarray:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot((rows - row) * spacing_mm[0], (columns - column) * spacing_mm[1])


@dataclass(frozen=True)
class Circle:
    row: float
    column: float
    radius_mm: float = RADIUS_MM

    def neighbourhood(self, hu: np.ndarray, spacing_mm: Spacing, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """The pixels within reach of the centre, and their distances from it in mm."""
        centre, reach = np.array([self.row, self.column]), reach_mm / np.array(spacing_mm)
        (top, left), (bottom, right) = np.maximum([centre - reach, centre + reach + 1], 0).astype(int)
        box = hu[top:bottom, left:right]
        distances = distances_mm(box.shape, self.row - top, self.column - left, spacing_mm)
        return box[distances <= reach_mm], distances[distances <= reach_mm]

    def mean_and_sd(self, hu: Image, spacing_mm: Spacing) -> tuple[float, float]:
        pixels, _ = self.neighbourhood(hu, spacing_mm, self.radius_mm)
        return float(pixels.mean(dtype=np.float64)), float(pixels.std(ddof=1, dtype=np.float64))


def uniform_regions(images: Sequence[Image], spacing_mm: Spacing, count: int = 5) -> list[Circle]:
    """Up to `count` separate circles in the flattest soft tissue of one slice, given in all its versions.

    Flatness is judged on the versions' average, smoothed until little noise is left, so that no version is favoured.
    """
    step = np.maximum(_SMOOTHING_MM // np.array(spacing_mm), 1).astype(int)
    coarse_mm = (step[0] * spacing_mm[0], step[1] * spacing_mm[1])
    smooth = ndimage.gaussian_filter(np.mean(images, 0), _SMOOTHING_MM / np.array(spacing_mm))
    smooth = smooth[:: step[0], :: step[1]].astype(np.float64)
    reach = np.ceil((RADIUS_MM + _MARGIN_MM) / np.array(coarse_mm)).astype(int)
    disc = distances_mm(2 * reach + 1, reach[0], reach[1], coarse_mm) <= RADIUS_MM + _MARGIN_MM
    padded = np.pad(smooth, reach[:, None], constant_values=-1000)  # Keeps circles inside the image.
    mean, square = (signal.fftconvolve(values, disc / disc.sum(), "valid") for values in (padded, padded**2))
    relief = np.sqrt(np.maximum(square - mean**2, 0))
    relief[(mean < _TISSUE_HU[0]) | (mean > _TISSUE_HU[1])] = np.inf
    circles: list[Circle] = []
    while len(circles) < count and relief.min() <= _MOST_RELIEF_HU:
        row, column = divmod(int(relief.argmin()), relief.shape[1])
        circles.append(Circle(int(row * step[0]), int(column * step[1])))
        relief[distances_mm(relief.shape, row, column, coarse_mm) < 3 * RADIUS_MM] = np.inf
    return circles
