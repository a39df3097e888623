"""Scores a series against its reference, slice by slice: the ErisNet paper's Table 3 and its violin plots."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from quietct.metrics import fidelity
from quietct.metrics.niqe import model_origin, niqe
from quietct.metrics.window import Window
from quietct.parallel import in_parallel
from quietct.validation.inputs import Case
from quietct.validation.output import Output, Rows
from quietct.validation.plots import violins

_AGAINST_REFERENCE = (fidelity.mse, fidelity.psnr, fidelity.ssim, fidelity.vif, fidelity.epi, fidelity.noise_variance)
TITLES = {
    "mse": "MSE",
    "psnr": "PSNR, dB",
    "ssim": "SSIM",
    "vif": "VIF",
    "epi": "EPI",
    "noise_variance": "Noise variance",
    "niqe": "NIQE",
}
_PREFIXES = {"baseline": "baseline_", "test": ""}


def evaluate(cases: Iterable[Case], window: Window) -> Output:
    """Each case holds a reference, a test series and perhaps a baseline."""
    rows: list[dict[str, Any]] = []
    warnings, names = [], []
    for case in cases:
        scored = in_parallel(partial(_score, case, window), range(len(case)))
        rows += tqdm(scored, case.name, len(case), leave=False, unit="slice", disable=None)
        warnings += case.warnings
        names.append(case.name)
    images = {image: prefix for image, prefix in _PREFIXES.items() if prefix + "mse" in rows[0]}
    values = {(m, image): _finite(rows, prefix + m) for m in TITLES for image, prefix in images.items()}
    summary = [{"metric": m, "image": image, **_describe(own)} for (m, image), own in values.items()]
    plots = {title: violins(title, {image: values[m, image] for image in images}) for m, title in TITLES.items()}
    tables = {"slices.csv": (list(rows[0]), rows), "summary.csv": (list(summary[0]), summary)}
    page = {"summary": summary, "titles": TITLES, "plots": plots, "window": window, "slices": len(rows)}
    gains = {"psnr_gain_db": _gain(rows, "psnr"), "ssim_gain": _gain(rows, "ssim")} if "baseline" in images else {}
    subject = names[0] if len(names) == 1 else f"{len(names)} series"
    return Output("evaluate", subject, dict(tables), page | {"gains": gains, "niqe": model_origin()}, gains, warnings)


def _score(case: Case, window: Window, index: int) -> dict[str, Any]:
    reference, *images = (volume.measured_hu(index) for volume in case.volumes)
    depth_mm = round(float(case.geometry.positions_mm[index] @ case.geometry.normal), 3)
    row: dict[str, Any] = {"series": case.name, "slice": case.indices[index] + 1, "position_mm": depth_mm}
    for prefix, hu in zip((_PREFIXES["test"], _PREFIXES["baseline"]), images, strict=False):
        row |= {prefix + metric.__name__: metric(hu, reference, window) for metric in _AGAINST_REFERENCE}
        row[prefix + "niqe"] = niqe(hu)
    return row | {"series_uid": case.series_uid}


def _finite(rows: Rows, column: str) -> np.ndarray:
    return np.array([row[column] for row in rows if math.isfinite(row[column])])


def _describe(values: np.ndarray) -> dict[str, float]:
    described = dict.fromkeys(("mean", "sd", "median", "min", "max"), math.nan)
    if len(values):
        described |= {"mean": values.mean(), "median": np.median(values), "min": values.min(), "max": values.max()}
    if len(values) > 1:
        described["sd"] = values.std(ddof=1)
    return described | {"slices": len(values)}


def _gain(rows: Rows, metric: str) -> float:
    gains = _finite([{metric: row[metric] - row["baseline_" + metric]} for row in rows], metric)
    return _describe(gains)["mean"]
