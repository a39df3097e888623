"""Finds the fill that scanners put outside the field of view, whether or not a header declares it."""

import numpy as np

from quietct.volume import AIR_HU, Image, Mask

_NEVER_AIR_HU = -1500.0
"""Below any noisy air. Lossy compression smears a fill value, so such fill is found by threshold."""
_DENSEST_USUAL_FILL_HU = -1020.0
DENSEST_12_BIT_HU = 3071.0
_LEAST_FILL_SHARE = 0.001
_CIRCLE_MISMATCH_SHARE = 0.02


def find_fill(hu: Image, declared_hu: tuple[float, float] | None = None) -> Mask:
    """The fill in one slice. `declared_hu` is the range that a header calls padding.

    A value that could be a measurement counts only where it spreads from a corner, since air inside the lungs is often
    clipped to the very same value, and headers are often wrong.
    """
    fill = np.zeros(hu.shape, bool)
    if (deep := hu < _NEVER_AIR_HU).any():
        fill = _runs_from_edge(deep) | _runs_from_edge(deep.T).T
    low, high = declared_hu or (np.inf, -np.inf)
    if declared_hu and (high < AIR_HU or low > DENSEST_12_BIT_HU):
        fill |= (hu >= low) & (hu <= high)
    for value in _flat_corner_values(hu):
        if value < _NEVER_AIR_HU:
            continue
        same = hu == value
        region = _runs_from_edge(same) & _runs_from_edge(same.T).T
        is_likely = value <= _DENSEST_USUAL_FILL_HU or low <= value <= high
        if np.count_nonzero(region) >= _LEAST_FILL_SHARE * hu.size and (is_likely or _is_outside_of_circle(region)):
            fill |= region
    return fill


def _flat_corner_values(hu: Image) -> set[float]:
    corners = (hu[:2, :2], hu[:2, -2:], hu[-2:, :2], hu[-2:, -2:])
    return {float(corner[0, 0]) for corner in corners if corner.min() == corner.max()}


def _runs_from_edge(mask: Mask) -> Mask:
    """The unbroken runs with which each row starts and ends. They cover all that is outside a convex field of view."""
    width = mask.shape[1]
    leading = np.where(mask.all(1), width, mask.argmin(1)).astype(np.int16)
    trailing = mask[:, ::-1].argmin(1).astype(np.int16)
    columns = np.arange(width, dtype=np.int16)
    return (columns < leading[:, None]) | (columns >= width - trailing[:, None])


def _is_outside_of_circle(region: Mask) -> bool:
    rows, columns = (np.square((np.arange(n, dtype=np.float32) + 0.5) * 2 / n - 1) for n in region.shape)
    outside = rows[:, None] + columns > 1
    return bool(np.count_nonzero(region ^ outside) < _CIRCLE_MISMATCH_SHARE * region.size)
