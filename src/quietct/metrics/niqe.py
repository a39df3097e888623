"""NIQE (Mittal, Soundararajan and Bovik, 2013): how far a slice's local statistics lie from those of clean CT."""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import gamma

from quietct.metrics.local_mean import local_mean
from quietct.metrics.window import SOFT_TISSUE, WHITE
from quietct.volume import Image

MODEL_PATH = Path(__file__).with_name("niqe_model.json")
PATCH_PX = 48

_SHAPES = np.arange(0.2, 10, 0.001)
_MOMENT_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


def niqe(hu: Image) -> float:
    """Lower is more like clean CT. Always in the model's soft-tissue window; NaN with under two patches of tissue."""
    features = patch_features(hu)
    if len(features) < 2:
        return math.nan
    mean, covariance = _model()
    offset = features.mean(0) - mean
    return float(np.sqrt(offset @ np.linalg.solve((covariance + np.cov(features, rowvar=False)) / 2, offset)))


def patch_features(hu: Image) -> np.ndarray:
    """(patch, 36), for the patches that lie mostly inside the window: air and bone are flat there, and say nothing."""
    rows, columns = (side // PATCH_PX * PATCH_PX for side in hu.shape)
    grey = SOFT_TISSUE.grey(hu[:rows, :columns])
    tissue = _patches((grey > 0) & (grey < WHITE), PATCH_PX).mean((1, 2)) > 0.5
    if not tissue.any():
        return np.empty((0, 36))
    halved = (grey[::2, ::2] + grey[1::2, ::2] + grey[::2, 1::2] + grey[1::2, 1::2]) / 4
    scales = ((grey, PATCH_PX), (halved, PATCH_PX // 2))
    features = np.hstack([_features(_patches(_normalised(image), side)[tissue]) for image, side in scales])
    return features[np.isfinite(features).all(1)]


def fit_asymmetric_gaussian(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's generalised Gaussian, by moments: its shape, and its left and right scales."""
    below, above = np.minimum(samples, 0), np.maximum(samples, 0)
    left_energy, right_energy = np.vecdot(below, below), np.vecdot(above, above)
    with np.errstate(divide="ignore", invalid="ignore"):
        left, right = np.sqrt(left_energy / (samples < 0).sum(1)), np.sqrt(right_energy / (samples > 0).sum(1))
        skew = left / right
        ratio = (above - below).sum(1) ** 2 / (samples.shape[1] * (left_energy + right_energy))
        shape = np.interp(ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2, _MOMENT_RATIOS, _SHAPES)
    to_scale = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * to_scale, right * to_scale


def _patches(image: np.ndarray, side: int) -> np.ndarray:
    rows, columns = image.shape[0] // side, image.shape[1] // side
    return image.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows * columns, side, side)


def _normalised(grey: np.ndarray) -> Image:
    padded = np.pad(grey.astype(np.float64), 3, "edge")
    mean = local_mean(padded, 7, 7 / 6)
    variance = np.abs(local_mean(padded * padded, 7, 7 / 6) - mean * mean).astype(np.float32)
    # Rounded to single precision, the mean of a clipped area is exactly its value, so noise gives it no sign.
    return (grey - mean.astype(np.float32)) / (np.sqrt(variance) + 1)


def _features(patches: Image) -> np.ndarray:
    shape, left, right = fit_asymmetric_gaussian(patches.reshape(len(patches), -1))
    columns = [shape, (left + right) / 2]
    for shift in _NEIGHBOURS:
        products = patches * np.roll(patches, shift, (1, 2))
        shape, left, right = fit_asymmetric_gaussian(products.reshape(len(patches), -1))
        columns += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return np.transpose(columns)


def model_origin() -> dict[str, int]:
    """How many patients and slices the model was fitted on."""
    model = json.loads(MODEL_PATH.read_text())
    return {count: model[count] for count in ("patients", "slices")}


@cache
def _model() -> tuple[np.ndarray, np.ndarray]:
    model = json.loads(MODEL_PATH.read_text())
    return np.array(model["mean"]), np.array(model["covariance"])
