"""What the bundles' evaluate configs run."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from quietct.audit.planted_structure import separation
from quietct.denoise import denoise_volume
from quietct.errors import QuietCTError
from quietct.formats import find_scans
from quietct.metrics.fidelity import psnr, ssim
from quietct.networks.bundle import model_of
from quietct.physics.simulate import simulate_low_dose
from quietct.training.pairs import aligned_pairs, find_dose_pairs
from quietct.volume import Volume

logger = logging.getLogger(__name__)


def _simulated(dataset_dir: Path, dose: float) -> Iterator[tuple[str, Volume, Volume]]:
    for scan in find_scans(dataset_dir):
        full = scan.load()
        yield scan.name, simulate_low_dose(full, dose, seed=0), full


def _write_metrics(output_dir: str, metrics: dict[str, Any]) -> None:
    Path(output_dir).mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": 1, **metrics}, indent=2)
    (Path(output_dir) / "metrics.json").write_text(text + "\n")
    logger.info("%s", text)


def evaluate_denoiser(
    network: nn.Module, bundle_root: str, dataset_dir: str, output_dir: str, dose: float, device: str | None = None
) -> None:
    """Scores on the folder's real pairs or, if it has none, on its scans at a simulated dose."""
    model, folder = model_of(network, Path(bundle_root), device), Path(dataset_dir)
    pairs = find_dose_pairs(folder)
    scans: list[dict[str, Any]] = []
    real = ((str(pair.folder.relative_to(folder)), p.a, p.b) for pair, p in aligned_pairs(pairs))
    for name, low, full in real if pairs else _simulated(folder, dose):
        versions = {"low": low, "denoised": denoise_volume(low, model)}
        scores = {
            f"{metric.__name__}_{version}": float(np.mean(list(map(metric, volume.hu, full.hu))))
            for metric in (psnr, ssim)
            for version, volume in versions.items()
        }
        scans.append({"name": name, "slices": len(low), **scores})
    if not scans:
        raise QuietCTError(f"{folder}: none of its pairs is aligned")
    gain_db = np.average([s["psnr_denoised"] - s["psnr_low"] for s in scans], weights=[s["slices"] for s in scans])
    _write_metrics(output_dir, {"simulated_dose": None if pairs else dose, "psnr_gain_db": gain_db, "scans": scans})


def evaluate_auditor(
    network: nn.Module,
    bundle_root: str,
    dataset_dir: str,
    output_dir: str,
    doses: list[float],
    device: str | None = None,
) -> None:
    """The paper's Table 2, on the folder's scans with simulated noise."""
    model, rows = model_of(network, Path(bundle_root), device), []
    for dose in doses:
        slices = (
            (full.measured_hu(index), low.measured_hu(index) - full.measured_hu(index), full.geometry.spacing_mm)
            for _, low, full in _simulated(Path(dataset_dir), dose)
            for index in range(len(full))
        )
        if (measured := separation(slices, model)) is None:
            raise QuietCTError(f"{dataset_dir}: no scan has room for two circles of 30 mm")
        rows.append({"dose": dose, **asdict(measured)})
    _write_metrics(output_dir, {"doses": rows})
