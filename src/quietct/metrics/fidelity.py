"""How close a slice is to its reference. Each measure covers the whole slice, and is NaN where it is not defined."""

import math

import numpy as np
from skimage.metrics import mean_squared_error, structural_similarity

from quietct.metrics.local_mean import local_mean
from quietct.metrics.window import SOFT_TISSUE, WHITE, Window
from quietct.volume import Image

_SSIM_TAPS = 11
_VIF_TAPS = (17, 9, 5, 3)
_VIF_SMALLEST_SIDE = 41
_VISUAL_NOISE_VARIANCE = 2.0


def mse(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """In grey levels squared."""
    return float(mean_squared_error(window.grey(reference_hu), window.grey(hu)))


def psnr(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """In dB; infinite for equal images."""
    error = mse(hu, reference_hu, window)
    return 10 * math.log10(WHITE**2 / error) if error else math.inf


def ssim(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """Gaussian SSIM of the clipped HU, with the window's width as the range."""
    if min(hu.shape) < _SSIM_TAPS:
        return math.nan
    images = window.clip(hu), window.clip(reference_hu)
    options = {"data_range": window.width_hu, "gaussian_weights": True, "use_sample_covariance": False}
    return float(structural_similarity(*images, **options))


def noise_variance(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """The variance of the difference, in grey levels squared: MSE without any shift of the mean."""
    return float(np.var(window.grey(hu) - window.grey(reference_hu), dtype=np.float64))


def epi(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """1 minus the gradient error's share of the reference's gradient energy. Heavy noise takes it below 0."""

    def gradient_energy(image: Image) -> float:
        return sum(float(np.square(np.diff(image, axis=axis)).sum(dtype=np.float64)) for axis in (0, 1))

    reference = window.clip(reference_hu)
    edges = gradient_energy(reference)
    return 1 - gradient_energy(window.clip(hu) - reference) / edges if edges else math.nan


def vif(hu: Image, reference_hu: Image, window: Window = SOFT_TISSUE) -> float:
    """Sheikh and Bovik's visual information fidelity, in its four-scale pixel-domain form."""
    if min(hu.shape) < _VIF_SMALLEST_SIDE:
        return math.nan
    # Single precision leaves a false variance where the window has clipped a whole area.
    test, reference = (window.grey(image).astype(np.float64) for image in (hu, reference_hu))
    kept = offered = 0.0
    for taps in _VIF_TAPS:
        if taps != _VIF_TAPS[0]:
            test, reference = (local_mean(image, taps, taps / 5)[::2, ::2].copy() for image in (test, reference))
        signal, test_variance, covariance = _local_moments(reference, test, taps)
        gain = np.maximum(covariance, 0) / (signal + 1e-6)
        distortion = np.maximum(test_variance - gain * covariance, 0)
        kept += float(np.log1p(gain**2 * signal / (distortion + _VISUAL_NOISE_VARIANCE)).sum())
        offered += float(np.log1p(signal / _VISUAL_NOISE_VARIANCE).sum())
    return kept / offered if offered > 1e-3 else math.nan


def _local_moments(a: np.ndarray, b: np.ndarray, taps: int) -> tuple[Image, Image, Image]:
    mean_a, mean_b = local_mean(a, taps, taps / 5), local_mean(b, taps, taps / 5)

    def centred(product: np.ndarray, product_of_means: np.ndarray) -> Image:
        return (local_mean(product, taps, taps / 5) - product_of_means).astype(np.float32)

    variance_a, variance_b = centred(a * a, mean_a * mean_a), centred(b * b, mean_b * mean_b)
    return np.maximum(variance_a, 0), np.maximum(variance_b, 0), centred(a * b, mean_a * mean_b)
