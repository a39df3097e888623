"""Denoising and auditing from Python, with the same pixels as the command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quietct.audit.comparison import audit_other
from quietct.audit.guard import restore_findings
from quietct.audit.result import Audit, Verdict
from quietct.audit.series import audit_volumes
from quietct.denoise import denoise_volume
from quietct.errors import QuietCTError
from quietct.formats.grid import RAS_TO_LPS, Grid
from quietct.formats.hounsfield import hounsfield_volume
from quietct.formats.image_file import label_map
from quietct.job.settings import Settings
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.parallel import Progress
from quietct.volume import Slices, Volume

__all__ = ["Result", "audit", "audit_and_guard", "denoise", "denoise_and_audit", "denoise_only"]


@dataclass(frozen=True)
class Result:
    """Arrays have the input's shape and axis order."""

    denoised: NDArray[np.float32]
    audit: Audit
    """Its indices count slices, rows and columns of the acquisition plane; `finding_voxels` has the array's own."""
    finding_voxels: tuple[tuple[int, ...], ...]
    labels: NDArray[np.uint8] | None
    """1 where the audit looked, 2 on its findings. None, like the heat map, if the images are not auditable."""
    heat_map_hu: NDArray[np.float32] | None

    @property
    def verdict(self) -> Verdict:
        return self.audit.verdict


def denoise(
    hu: ArrayLike,
    spacing_mm: ArrayLike | None = None,
    *,
    affine: ArrayLike | None = None,
    strength: float | None = None,
    guard: bool = True,
    device: str | None = None,
    bundle: Path | str | None = None,
) -> Result:
    """Denoises a slice or a volume in HU, and audits the result.

    Give `spacing_mm`, one number an axis, for an array of (slice, row, column) or (row, column); or the `affine` to
    RAS, as nibabel and MONAI keep it, for a volume in any axis order.
    """
    array = np.asarray(hu)
    grid = _grid(array.shape, spacing_mm, affine)
    settings = Settings(strength, device, Path(bundle) if bundle else None, guard=guard)
    return _result(grid, array.shape, *denoise_and_audit(_volume(array, grid), settings))


def audit(
    original_hu: ArrayLike,
    denoised_hu: ArrayLike,
    spacing_mm: ArrayLike | None = None,
    *,
    affine: ArrayLike | None = None,
    device: str | None = None,
) -> Result:
    """Audits any denoiser's output against its input. The geometry is given as for `denoise`."""
    before, after = np.asarray(original_hu), np.asarray(denoised_hu)
    if before.shape != after.shape:
        raise QuietCTError(f"the arrays differ in shape: {before.shape} against {after.shape}")
    grid = _grid(before.shape, spacing_mm, affine)
    denoised = _volume(after, grid)
    return _result(
        grid, before.shape, denoised, audit_other(_volume(before, grid), denoised, load_auditor(device)).audit
    )


def denoise_only(volume: Volume, settings: Settings | None = None, progress: Progress | None = None) -> Volume:
    """With no audit, and so no guard."""
    settings = settings or Settings()
    return denoise_volume(volume, load_denoiser(settings.bundle, settings.device), settings.strength, progress)


def audit_and_guard(
    original: Volume, denoised: Volume, settings: Settings | None = None, progress: Progress | None = None
) -> Audit:
    """Unless the settings turn it off, the guard changes `denoised` in place."""
    settings = settings or Settings()
    model = load_auditor(settings.device)
    first = audit_volumes(original, denoised, model, progress)
    return restore_findings(original, denoised, first, model) if settings.guard else first


def denoise_and_audit(volume: Volume, settings: Settings | None = None) -> tuple[Volume, Audit]:
    denoised = denoise_only(volume, settings)
    return denoised, audit_and_guard(volume, denoised, settings)


def _grid(shape: tuple[int, ...], spacing_mm: ArrayLike | None, affine: ArrayLike | None) -> Grid:
    if len(shape) not in (2, 3) or 0 in shape:
        raise QuietCTError(f"an image has two or three axes and some pixels, not the shape {shape}")
    if (spacing_mm is None) == (affine is None):
        raise QuietCTError("give either spacing_mm or affine")
    if affine is not None:
        if np.shape(affine) != (4, 4):
            raise QuietCTError(f"the affine is 4 x 4, not {np.shape(affine)}")
        return Grid.of((*shape, 1)[:3], RAS_TO_LPS @ np.asarray(affine, float))
    spacings = np.asarray(spacing_mm, float)
    if spacings.shape != (len(shape),) or not (np.isfinite(spacings) & (spacings > 0)).all():
        raise QuietCTError(f"spacing_mm takes a positive number for each of the {len(shape)} axes, not {spacing_mm!r}")
    # The last axis runs along the patient's x, the one before along y, and the slices along z.
    axes = (0, 1, 2) if len(shape) == 3 else (2, 0, 1)
    to_lps = np.eye(4)
    to_lps[:3, :3] = np.diag([*spacings, 1][:3])[list(axes[::-1])]
    return Grid((*shape, 1)[:3], to_lps, axes, (False, False, False))


def _volume(array: np.ndarray, grid: Grid) -> Volume:
    if array.dtype.kind not in "iuf":
        raise QuietCTError(f"HU are numbers, not {array.dtype}")
    return hounsfield_volume(grid.slices_view(array.reshape(grid.shape)).astype(np.float32, "C"), grid.geometry)


def _result(grid: Grid, shape: tuple[int, ...], denoised: Volume, found: Audit) -> Result:
    def as_array(slices: Slices, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.empty(grid.shape, dtype)
        for target, pixels in zip(grid.slices_view(array), slices, strict=True):
            target[:] = pixels
        return array.reshape(shape)

    labels = label_map(found, denoised.geometry)
    return Result(
        as_array(denoised.hu, np.float32),
        found,
        tuple(tuple(grid.voxel(at.index, at.row, at.column)[: len(shape)]) for at in found.findings),
        None if labels is None else as_array(labels, np.uint8),
        None if found.structure_hu is None else as_array(found.structure_hu, np.float32),
    )
