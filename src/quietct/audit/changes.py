"""The local test: did this place change by more than the residual's own noise explains?"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

from quietct.audit.blob import Blob
from quietct.audit.result import Change
from quietct.body import block_means
from quietct.volume import Image, Mask, Spacing

DIAMETERS_MM = (3.0, 5.0, 8.0, 12.0, 20.0)
SCORE_LIMIT = 6.0
_GRID_MM = 1.4
_SIGMA_PER_DIAMETER = 0.33
# The share of a disc's contrast that its own Gaussian sees.
_DISC_RESPONSE = 1 - np.exp(-1 / (8 * _SIGMA_PER_DIAMETER**2))
_NOISE_WINDOW_MM = 21.0
_FLOOR_HU = 0.5
_EDGE_TOLERANCE = 0.01
_MOST_PER_SLICE = 24


def score_limit(slice_count: int) -> float:
    """Rises so that a Gaussian tail gives a long series no more false findings than a short one."""
    return float(np.sqrt(SCORE_LIMIT**2 + 2 * np.log(max(slice_count / 10, 1))))


@lru_cache(maxsize=16)
def _gaussians(shape: tuple[int, int], grid_mm: Spacing) -> Image:
    squared = fft.fftfreq(shape[0], grid_mm[0])[:, None] ** 2 + fft.rfftfreq(shape[1], grid_mm[1]) ** 2
    sigmas_mm = _SIGMA_PER_DIAMETER * np.array(DIAMETERS_MM)[:, None, None]
    return np.exp(-np.minimum(2 * np.pi**2 * sigmas_mm**2 * squared, 30)).astype(np.float32)


@dataclass(frozen=True)
class _Scales:
    """The residual smoothed for each diameter, and the noise that is to be expected in that, on a coarse grid."""

    step: int
    inside: Mask
    response_hu: Image
    noise_hu: Image

    @classmethod
    def of(cls, residual_hu: Image, original_hu: Image, region: Mask, spacing_mm: Spacing) -> "_Scales":
        step = max(1, round(_GRID_MM / max(spacing_mm)))
        grid_mm = spacing_mm[0] * step, spacing_mm[1] * step
        coarse, inside = block_means(residual_hu * region, step), region[::step, ::step]
        rows, columns = coarse.shape
        shape = fft.next_fast_len(rows + 8, True), fft.next_fast_len(columns + 8, True)
        gaussians = _gaussians(shape, grid_mm)
        response = fft.irfft2(fft.rfft2(coarse, shape) * gaussians, shape)[:, :rows, :columns]
        # Where the noise is strong is read from its finest grain, which a lesion cannot hide itself in.
        grain = np.abs(coarse - ndimage.uniform_filter(coarse, 3)) * inside
        window = [max(3, round(_NOISE_WINDOW_MM / mm)) for mm in grid_mm]
        covered = ndimage.uniform_filter(inside.astype(np.float32), window)
        amplitude = np.maximum(ndimage.uniform_filter(grain, window), 0) / np.maximum(covered, 0.01) + 1e-3
        # How much of that grain each scale holds is read from the whole slice, up to what any noise could hold.
        sample = np.flatnonzero(inside)
        places = np.unravel_index(sample[:: len(sample) // 2500 + 1], inside.shape)
        ratios = 1.48 * np.median(np.abs(response[:, *places]) / amplitude[places], 1)
        white = 1.33 * np.sqrt(np.prod(grid_mm) / (4 * np.pi)) / (_SIGMA_PER_DIAMETER * np.array(DIAMETERS_MM))
        ratios = np.minimum(ratios, 2.5 * white).astype(np.float32)
        return cls(step, inside, response, np.sqrt((ratios[:, None, None] * amplitude) ** 2 + _FLOOR_HU**2))


def find_changes(
    original_hu: Image, denoised_hu: Image, region: Mask, spacing_mm: Spacing, limit: float
) -> tuple[list[Change], dict[float, float]]:
    """A slice's changes, with index 0, and for each diameter the contrast that would just reach the limit."""
    residual_hu = original_hu - denoised_hu
    scales = _Scales.of(residual_hu, original_hu, region, spacing_mm)
    if not scales.inside.any():
        return [], {}
    scores = np.abs(scales.response_hu) / scales.noise_hu
    best = scores.max(0) * scales.inside
    changes: list[Change] = []
    if best.max() > limit:
        peaks = np.argwhere((best > limit) & (best == ndimage.maximum_filter(best, 5)))
        for row, column in peaks[np.argsort(-best[*peaks.T], kind="stable")][: 4 * _MOST_PER_SLICE]:
            scale = scores[:, row, column].argmax()
            centre = (row + 0.5) * scales.step - 0.5, (column + 0.5) * scales.step - 0.5
            if any(_covers(change, centre, spacing_mm) for change in changes):
                continue
            response_hu = float(scales.response_hu[scale, row, column])
            blob = Blob.fit(residual_hu, region, centre, DIAMETERS_MM[scale], np.sign(response_hu), spacing_mm)
            # A few HU at the edge of a bone change nothing that can be seen. An erased lesion is in one image only.
            edge_hu = min(blob.relief_hu(original_hu), blob.relief_hu(denoised_hu))
            score = abs(response_hu) / float(np.hypot(scales.noise_hu[scale, row, column], _EDGE_TOLERANCE * edge_hu))
            if score > limit:
                removed = abs(blob.step_hu(original_hu)) >= abs(blob.step_hu(denoised_hu))
                kind = "removed" if removed else "added"
                changes.append(Change(0, blob.row, blob.column, blob.diameter_mm, -blob.contrast_hu, kind, score))
            if len(changes) == _MOST_PER_SLICE:
                break
    typical_hu = np.median(scales.noise_hu[:, scales.inside][:, ::37], 1)
    return changes, dict(zip(DIAMETERS_MM, (limit * typical_hu / _DISC_RESPONSE).tolist(), strict=True))


def _covers(change: Change, point: tuple[float, float], spacing_mm: Spacing) -> bool:
    apart_mm = np.hypot((change.row - point[0]) * spacing_mm[0], (change.column - point[1]) * spacing_mm[1])
    return bool(apart_mm <= change.diameter_mm / 2 + 1.5)
