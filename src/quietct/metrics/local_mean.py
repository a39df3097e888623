"""The Gaussian-weighted mean that VIF and NIQE spend their time in."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def local_mean(image: np.ndarray, taps: int, sigma_px: float) -> np.ndarray:
    """Only where the window fits. As a matrix product it is several times faster than `ndimage.gaussian_filter`."""
    weights = np.exp(-0.5 * ((np.arange(taps) - taps // 2) / sigma_px) ** 2)
    weights = (weights / weights.sum()).astype(image.dtype)
    for _ in range(2):
        image = np.ascontiguousarray((sliding_window_view(image, taps, axis=0) @ weights).T)
    return image
