"""The local test: did this place change by more than the residual's own noise explains?"""

import numpy as np
from scipy import ndimage

from quietct.audit.blob import Blob
from quietct.audit.result import Change, Kind
from quietct.audit.scales import DIAMETERS_MM, Scales
from quietct.volume import Image, Mask, Spacing

_SCORE_LIMIT = 6.0
_STEP_TOLERANCE = 0.01
_EDGE_TOLERANCE_MM = 0.012
_MOST_PER_SLICE = 24


def score_limit(slice_count: int) -> float:
    """Rises as fast as the tail of false scores falls, so that a long series has no more of them than a short one."""
    return _SCORE_LIMIT + 0.4 * float(np.log(max(slice_count / 10, 1)))


def _covers(change: Change, point: tuple[float, float], spacing_mm: Spacing) -> bool:
    apart_mm = np.hypot((change.row - point[0]) * spacing_mm[0], (change.column - point[1]) * spacing_mm[1])
    return bool(apart_mm <= change.diameter_mm / 2 + 1.5)


def find_changes(
    original_hu: Image, denoised_hu: Image, region: Mask, spacing_mm: Spacing, limit: float
) -> tuple[list[Change], dict[float, float]]:
    """A slice's changes, with index 0, and for each diameter the contrast that would just reach the limit."""
    residual_hu = original_hu - denoised_hu
    scales = Scales.of(residual_hu, denoised_hu, region, spacing_mm)
    if scales is None:
        return [], {}

    def examine(row: int, column: int) -> Change | None:
        scale = int(scores[:, row, column].argmax())
        response_hu, noise_hu = (
            float(scales.response_hu[scale, row, column]),
            float(scales.noise_hu[scale, row, column]),
        )
        blob = Blob.fit(
            residual_hu, region, scales.pixel(row, column), DIAMETERS_MM[scale], np.sign(response_hu), spacing_mm
        )
        steps_hu = abs(blob.step_hu(original_hu)), abs(blob.step_hu(denoised_hu))
        # A few HU of a bright vessel, or on the edge of a bone, cannot be seen. An erased lesion is in one image only.
        relief_hu = min(blob.relief_hu(original_hu), blob.relief_hu(denoised_hu))
        unseen_hu = _STEP_TOLERANCE * min(steps_hu) + _EDGE_TOLERANCE_MM * relief_hu / DIAMETERS_MM[scale]
        # Starved rays leave long dark bands, which are noise too. The cap keeps a strong line a finding.
        band_hu = min(scales.dark_band_hu(scale, row, column), 5 * noise_hu) if response_hu < 0 else 0.0
        score = abs(response_hu) / float(np.linalg.norm([noise_hu, unseen_hu, 0.6 * band_hu]))
        if score <= limit:
            return None
        kind: Kind = "added" if blob.stands_in(denoised_hu) else "removed"
        return Change(0, blob.row, blob.column, blob.diameter_mm, -blob.contrast_hu, kind, score)

    scores = np.abs(scales.response_hu) / scales.noise_hu
    best = scores.max(0) * scales.inside
    changes: list[Change] = []
    if best.max() > limit:
        peaks = np.argwhere((best > limit) & (best == ndimage.maximum_filter(best, 5)))
        for row, column in peaks[np.argsort(-best[*peaks.T], kind="stable")][: 4 * _MOST_PER_SLICE].tolist():
            if any(_covers(change, scales.pixel(row, column), spacing_mm) for change in changes):
                continue
            if change := examine(row, column):
                changes.append(change)
            if len(changes) == _MOST_PER_SLICE:
                break
    return changes, dict(zip(DIAMETERS_MM, (limit * scales.unit_contrast_hu()).tolist(), strict=True))
