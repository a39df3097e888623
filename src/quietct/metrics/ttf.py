"""The task transfer function from the edge of a rod, after AAPM TG-233."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from quietct.metrics.regions import Circle
from quietct.volume import Image, Spacing

EDGE_REACH_MM = 4.0
_BINS_A_PIXEL = 5


@dataclass(frozen=True)
class Rod:
    """An insert as one series shows it."""

    mean_hu: float
    sd_hu: float
    contrast_hu: float
    frequencies_per_mm: np.ndarray
    ttf: np.ndarray

    @property
    def ttf50_per_mm(self) -> float:
        """Where the TTF first falls to a half. NaN if it does not."""
        after = int(np.argmax(self.ttf < 0.5))
        around = [after, after - 1]
        return float(np.interp(0.5, self.ttf[around], self.frequencies_per_mm[around])) if after else np.nan


def measure_rod(sections: Iterable[tuple[Image, Circle]], spacing_mm: Spacing) -> Rod:
    """From the rod's outline on each of its slices. Its CT number is the mean of the inner 60% of the radius."""
    samples, cores = [], []
    for hu, circle in sections:
        values, distances = circle.neighbourhood(hu, spacing_mm, circle.radius_mm + EDGE_REACH_MM)
        samples.append((values, distances - circle.radius_mm))
        cores.append(values[distances <= 0.6 * circle.radius_mm])
    values, offsets_mm = np.hstack(samples)
    core = np.concatenate(cores).astype(np.float64)
    contrast_hu = float(core.mean() - values[offsets_mm > 0.6 * EDGE_REACH_MM].mean())
    frequencies = np.linspace(0, 0.5 / min(spacing_mm), 201)
    ttf = _transfer(values, offsets_mm, min(spacing_mm) / _BINS_A_PIXEL, frequencies)
    return Rod(float(core.mean()), float(core.std(ddof=1)), contrast_hu, frequencies, ttf)


def _transfer(values: np.ndarray, offsets_mm: np.ndarray, bin_mm: float, frequencies: np.ndarray) -> np.ndarray:
    near = offsets_mm > -EDGE_REACH_MM
    _, bins, counts = np.unique(np.floor(offsets_mm[near] / bin_mm), return_inverse=True, return_counts=True)
    places_mm, edge = (np.bincount(bins, weights[near]) / counts for weights in (offsets_mm, values))
    midpoints_mm = (places_mm[1:] + places_mm[:-1]) / 2
    # Flat over the inner half, so that the taper cuts noise without narrowing the line spread.
    taper = np.sin(np.pi * np.clip(1 - np.abs(midpoints_mm) / EDGE_REACH_MM, 0, 0.5)) ** 2
    spectrum = np.abs(np.exp(-2j * np.pi * np.outer(frequencies, midpoints_mm)) @ (np.diff(edge) * taper))
    binning = np.sinc(frequencies * bin_mm) ** 2
    return spectrum / spectrum[0] / binning if spectrum[0] else np.full_like(spectrum, np.nan)
