"""Changes to a whole series' CT numbers: a shift, a scale, clipping, or anatomy turned into padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from quietct.physics.noise_level import blocks_of
from quietct.volume import AIR_HU, Image, Mask

_FLAT_RELIEF_HU = 30
_BIN_HU = 50
_LEAST_BLOCKS = 6
_LEAST_SHIFT_HU = 1.5
_LEAST_SCALING = 0.01
_SLICE_SHIFT_HU = 5
_STANDARD_ERRORS = 4
# The scale's end cuts off part of the noise in air, which biases its mean by up to 0.4 of the noise's SD.
_LEAST_AIR_DOUBT_HU, _AIR_BIAS_SDS = 12, 0.4
_ABOVE_AIR_HU = -980
_LEAST_CLIPPED_PIXELS, _LEAST_PLATEAU_PIXELS = 8, 4
_BEYOND_HU = 30


def flat_blocks(hu: Image, padding: Mask, noise_hu: float) -> Mask:
    """Blocks with no edge near, so that smoothing leaves their mean alone."""
    relief = ndimage.morphological_gradient(_block_means(hu), size=3).ravel()
    return (relief < _FLAT_RELIEF_HU + noise_hu / 2) & ~blocks_of(padding).any(1)


def _block_means(hu: Image) -> Image:
    return blocks_of(hu).mean(1).reshape(hu.shape[0] // 8, hu.shape[1] // 8)


def flat_levels(original: Image, denoised: Image, flat: Mask) -> Image:
    """(block, 2): the original's level, and the denoised image's change."""
    if not flat.any():
        return np.empty((0, 2), np.float32)
    first, second, means = blocks_of(original), blocks_of(denoised), _block_means(original)
    # Blocks that lie on the end of the denoised range may have been clipped, or painted as air.
    ends = (second == second.min()) | (second == second.max()) | (second == AIR_HU)
    uncut = flat & (ends.mean(1) < 0.5)
    chosen = np.flatnonzero(uncut if uncut.sum() >= _LEAST_BLOCKS else flat)
    chosen = chosen[:: 1 + len(chosen) // 1000]
    # The level comes from the neighbours, whose noise is not in the change.
    around = (9 * ndimage.uniform_filter(means, 3) - means).ravel() / 8
    return np.column_stack([around[chosen], (second[chosen] - first[chosen]).mean(1)])


@dataclass(frozen=True)
class Calibration:
    """Denoised CT numbers as `gain * original + shift_hu`. Changes too small to report are left at 1 and 0."""

    gain: float = 1.0
    shift_hu: float = 0.0

    @classmethod
    def fit(cls, slices_levels: Sequence[Image], noise_hu: float) -> "Calibration":
        level_hu, change_hu = np.concatenate(slices_levels).T
        if len(level_hu) < _LEAST_BLOCKS:
            return cls()
        scaling = _scaling(level_hu, change_hu, noise_hu)
        shift_hu, doubt_hu = _typical_shift_hu(level_hu, change_hu - scaling * level_hu)
        return cls(1 + scaling, shift_hu if scaling or abs(shift_hu) >= max(_LEAST_SHIFT_HU, doubt_hu) else 0.0)

    def for_slice(self, levels: Image) -> "Calibration":
        """This calibration, or another if that slice alone is shifted."""
        if len(levels) < _LEAST_BLOCKS:
            return self
        shift_hu, doubt_hu = _typical_shift_hu(levels[:, 0], levels[:, 1] - (self.gain - 1) * levels[:, 0])
        apart = abs(shift_hu - self.shift_hu) > _SLICE_SHIFT_HU + doubt_hu
        return Calibration(self.gain, shift_hu) if apart else self

    def undo(self, hu: Image) -> Image:
        return (hu - np.float32(self.shift_hu)) / np.float32(self.gain)

    @property
    def reason(self) -> str | None:
        if self.gain != 1:
            return (
                f"The denoised series' CT numbers are scaled by {self.gain:.3f}, "
                f"with a shift of {self.shift_hu:+z.1f} HU at water."
            )
        return f"The denoised series has a global HU shift of {self.shift_hu:+.1f} HU." if self.shift_hu else None


def _median_and_doubt(values: Image) -> tuple[float, float]:
    """The median, and how far chance might have moved it."""
    median = np.median(values)
    standard_error = 1.86 * np.median(np.abs(values - median)) / np.sqrt(len(values))
    standard_error *= 1 + 8 / len(values)  # A few values may agree by chance.
    return float(median), float(_STANDARD_ERRORS * standard_error)


def _typical_shift_hu(level_hu: Image, change_hu: Image) -> tuple[float, float]:
    tissue = level_hu > -300
    return _median_and_doubt(change_hu[tissue] if tissue.sum() >= _LEAST_BLOCKS else change_hu)


def _scaling(level_hu: Image, change_hu: Image, noise_hu: float) -> float:
    """Gain minus 1. Each kind of tissue has one vote, so that a denoiser that only repaints the air is not 'scaled'."""
    bins = np.floor(level_hu / _BIN_HU)
    filled = [bins == value for value, count in zip(*np.unique(bins, return_counts=True), strict=True) if count >= 4]
    if len(filled) < 2:
        return 0.0
    levels = np.array([np.median(level_hu[inside]) for inside in filled])
    changes, doubts = np.array([_median_and_doubt(change_hu[inside]) for inside in filled]).T
    doubts += np.where(levels < -900, max(_LEAST_AIR_DOUBT_HU, _AIR_BIAS_SDS * noise_hu), _LEAST_SHIFT_HU)
    weights = np.sqrt([min(inside.sum(), 100) for inside in filled])
    low, high = np.triu_indices(len(levels), 1)
    slopes = (changes[high] - changes[low]) / (levels[high] - levels[low])
    misfits = np.abs(changes - changes[low, None] - slopes[:, None] * (levels - levels[low, None])) / doubts
    agreeing = misfits[np.argmin(np.minimum(misfits, 1) @ weights)] < 1
    levels, changes, doubts = levels[agreeing], changes[agreeing], doubts[agreeing]
    (scaling, _), squared_doubts = np.polyfit(levels, changes, 1, w=1 / doubts, cov="unscaled")
    clear = abs(scaling) >= max(_LEAST_SCALING, np.sqrt(squared_doubts[0, 0]))
    return float(scaling) if clear and scaling > -0.9 else 0.0


@dataclass(frozen=True)
class Limit:
    """One end of the denoised series' range, in the original's CT numbers, at which it may have been clipped."""

    hu: float
    side: int
    """1 for the top, -1 for the bottom."""
    tolerance_hu: float
    """Values clipped before denoising end up near the limit, not on it."""

    @classmethod
    def both(cls, lowest_hu: float, highest_hu: float) -> list["Limit"]:
        tolerance_hu = min(30, 0.02 * (highest_hu - lowest_hu))
        top, bottom = cls(highest_hu, 1, tolerance_hu), cls(lowest_hu, -1, tolerance_hu)
        return [top, bottom] if lowest_hu > _ABOVE_AIR_HU else [top]

    def reached(self, hu: Image) -> Mask:
        return self.side * (hu - self.hu) >= -self.tolerance_hu

    def tally(self, original: Image, denoised: Image, padding: Mask, noise_hu: float) -> list[int]:
        """Pixels that were far beyond the limit, and those of them now near it. Then pixels that were beyond it or are
        now exactly on it, and those that are both.
        """
        excess_hu = np.where(padding, 0, self.side * (original - self.hu))
        far, beyond = excess_hu > max(_BEYOND_HU, 4 * noise_hu), excess_hu > _BEYOND_HU
        on_limit = (np.abs(denoised - self.hu) < 0.5) & ~padding
        return [
            int(pixels.sum()) for pixels in (far, self.reached(denoised[far]), beyond | on_limit, beyond & on_limit)
        ]

    @staticmethod
    def is_clipping(far: int, near_limit: int, either: int, both: int) -> bool:
        """Smoothing lowers peaks too, but each to a value of its own. A plateau shows even where noise is heavy."""
        return near_limit >= max(_LEAST_CLIPPED_PIXELS, 0.7 * far) or both >= max(_LEAST_PLATEAU_PIXELS, either / 2)


def anatomy_in(padding: Mask, hu: Image, other_hu: Image) -> int:
    """How many pixels that are padding in the other image hold matter in this one."""
    if not padding.any():
        return 0
    matter = ndimage.minimum_filter(hu, 3) > -930  # Noise in air does not reach this nine times together.
    return int((padding & matter & (np.abs(hu - other_hu) > 30)).sum())
