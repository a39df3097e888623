"""What the bundles' inference configs run."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

from torch import nn

from quietct.audit.comparison import audit_other
from quietct.denoise import denoise_volume
from quietct.errors import QuietCTError
from quietct.formats import Scan, find_scans, write_nifti
from quietct.networks.bundle import load_denoiser, model_of
from quietct.volume import Volume

logger = logging.getLogger(__name__)


def _scans(dataset_dir: str, output: Path) -> list[Scan]:
    if output.resolve().is_relative_to(Path(dataset_dir).resolve()):
        raise QuietCTError(f"{output}: lies inside {dataset_dir}, where its files would pass for input")
    scans = find_scans(Path(dataset_dir))
    output.mkdir(parents=True, exist_ok=True)
    return scans


def denoise_folder(
    network: nn.Module,
    bundle_root: str,
    dataset_dir: str,
    output_dir: str,
    output_ext: str = ".nii.gz",
    strength: float | None = None,
    device: str | None = None,
) -> None:
    """Writes each scan denoised, as NIfTI. There is no audit here, and so no guard."""
    model, output = model_of(network, Path(bundle_root), device), Path(output_dir)
    for scan in _scans(dataset_dir, output):
        path = output / f"{scan.name}_denoised{output_ext}"
        scan.write_nifti(denoise_volume(scan.load(), model, strength), path)
        logger.info("wrote %s", path)


def _partner(scan: Scan, partners: list[Scan], only_scan: bool) -> Scan:
    named = [partner for partner in partners if partner.name in (scan.name, f"{scan.name}_denoised")]
    candidates = named or (partners if only_scan else [])
    if len(candidates) != 1:
        raise QuietCTError(f"denoised_dir needs exactly one scan named {scan.name} or {scan.name}_denoised")
    return candidates[0]


def audit_folder(
    network: nn.Module,
    bundle_root: str,
    dataset_dir: str,
    output_dir: str,
    denoised_dir: str | None = None,
    output_ext: str = ".nii.gz",
    device: str | None = None,
) -> None:
    """Writes each scan's verdict and heat map: against its partner in `denoised_dir`, or else against ErisNet."""
    model, output = model_of(network, Path(bundle_root), device), Path(output_dir)
    scans, partners = (
        _scans(dataset_dir, output),
        find_scans(Path(denoised_dir), accept_denoised=True) if denoised_dir else None,
    )
    for scan in scans:
        original = scan.load()
        if partners is None:
            denoised = denoise_volume(original, load_denoiser(device=device))
        else:
            denoised = _partner(scan, partners, len(scans) == 1).load()
        comparison = audit_other(original, denoised, model)
        audit = comparison.audit
        if audit.structure_hu is not None and comparison.pairing is not None:
            heat_map = Volume(audit.structure_hu, comparison.pairing.a.geometry)
            write = scan.write_nifti if len(heat_map) == len(original) else write_nifti
            write(heat_map, output / f"{scan.name}_heat_map{output_ext}")
        summary = {
            "format": 1,
            **{name: getattr(audit, name) for name in ("verdict", "reasons", "notes", "rsi", "noise_reduction")},
            "findings": [{k: v for k, v in asdict(finding).items() if k != "spots"} for finding in audit.findings],
        }
        (output / f"{scan.name}_audit.json").write_text(json.dumps(summary, indent=2) + "\n")
        logger.info("%s: %s", scan.name, audit.verdict)
