"""A NIfTI or NRRD file as a scan."""

import copy
import hashlib
import importlib
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from quietct import __version__
from quietct.audit.result import Audit, spot_mask
from quietct.dicom import OutputOptions, Provenance
from quietct.errors import QuietCTError
from quietct.formats.grid import Grid, affine_of, off_grid_mm
from quietct.formats.hounsfield import NotOurJob, hounsfield_volume
from quietct.formats.scan import Scan
from quietct.pairing import SliceView, select_slices
from quietct.report.atomic import replacing
from quietct.volume import Geometry, Slices, Volume

_FORMAT_BY_SUFFIX = {".nii": "nifti", ".nii.gz": "nifti", ".nrrd": "nrrd"}
MOST_PIXELS_A_SIDE, MOST_SLICES, MOST_VOXELS = 4096, 20_000, 1 << 32
_DENOISED, _AUDIT = "quietct denoised", "quietct audit"


def image_suffix(path: Path) -> str | None:
    return next((suffix for suffix in _FORMAT_BY_SUFFIX if path.name.lower().endswith(suffix)), None)


def _format_of(path: Path) -> ModuleType:
    suffix = image_suffix(path)
    if not suffix:
        raise QuietCTError(f"the name must end in one of {', '.join(_FORMAT_BY_SUFFIX)}")
    return importlib.import_module(f"quietct.formats.{_FORMAT_BY_SUFFIX[suffix]}")  # A DICOM job needs neither.


class ImageFile(Scan):
    """Reads only the header until `load`."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self._name = Path(path), name
        with self._reading():
            header = _format_of(self.path).read_header(self.path)
            shape = (*map(int, header.shape), 1)
            if len(shape) < 3 or np.prod(shape[3:], dtype=float) != 1 or header.dtype.kind not in "iuf":
                raise NotOurJob(f"not one volume of plain numbers: its shape is {shape[:-1]}")
            if header.label.startswith(_AUDIT):
                raise NotOurJob("an audit output of quietct")
            self.grid, self.denoised_by_us = Grid.of(shape[:3], header.affine), header.label.startswith(_DENOISED)
            slices, *matrix = self.grid.slices_shape
            too_many = slices > MOST_SLICES or max(matrix) > MOST_PIXELS_A_SIDE
            if too_many or not 0 < np.prod(shape, dtype=float) <= MOST_VOXELS or min(shape) < 1:
                raise QuietCTError(
                    f"its shape {shape[:3]} is empty or past the limits: {MOST_PIXELS_A_SIDE} pixels a side, "
                    f"{MOST_SLICES} slices, {MOST_VOXELS} voxels"
                )
        self._indices: Sequence[int] = range(slices)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The readers raise many types for a damaged file, and their messages may quote its header."""
        try:
            yield
        except QuietCTError as error:
            raise type(error)(f"{self.path.name}: {error}") from error
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise QuietCTError(f"{self.path.name}: damaged or cut short ({type(error).__name__})") from error

    @property
    def name(self) -> str:
        return self._name or self.path.name[: -len(image_suffix(self.path) or "")]

    @cached_property
    def key(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(ascii(self.name).encode())).hexdigest()[:16]

    @property
    def paths(self) -> Sequence[Path]:
        return [self.path]

    @cached_property
    def geometry(self) -> Geometry:
        return self.grid.geometry

    @property
    def matrix(self) -> tuple[int, ...]:
        return self.grid.slices_shape[1:]

    def describe(self) -> dict[str, Any]:
        return {"slice_count": len(self._indices), "denoiser": "quietct" if self.denoised_by_us else None}

    def identify_slice(self, index: int) -> dict[str, Any]:
        axis = self.grid.axes[0]
        return {"source_sop_uid": None, "frame": self.grid.voxel(self._indices[index], 0, 0)[axis] + 1}

    def identify_pixel(self, index: int, row: int, column: int) -> dict[str, Any]:
        voxel = self.grid.voxel(self._indices[index], row, column)
        return super().identify_pixel(index, row, column) | {"voxel": voxel}

    def load(self, any_values: bool = False) -> Volume:
        with self._reading():
            stored = self.grid.to_slices(_format_of(self.path).read_planes(self.path, self.grid.shape))
            hu = SliceView(stored.shape, lambda index: stored[index].astype(np.float32, copy=False))
            return select_slices(hounsfield_volume(hu, self.geometry, any_values), self._indices)

    def subset(self, indices: Sequence[int]) -> "ImageFile":
        part = copy.copy(self)
        part._indices = [self._indices[index] for index in indices]
        return part

    def write(self, slices: Slices, path: Path, dtype: DTypeLike = np.float32) -> None:
        """Writes a stack that is aligned with the loaded volume, in the source's axis order and with its affine.

        Floating-point values are taken for denoised HU, and marked so that they are not denoised again.
        """
        self._write(slices, path, dtype, _DENOISED if np.dtype(dtype).kind == "f" else _AUDIT)

    def _write(self, slices: Slices, path: Path, dtype: DTypeLike, label: str) -> None:
        places, blank = {index: place for place, index in enumerate(self._indices)}, np.zeros(slices.shape[1:], dtype)
        whole = SliceView(
            self.grid.slices_shape, lambda index: slices[places[index]].astype(dtype) if index in places else blank
        )
        like = self.path if _format_of(path) is _format_of(self.path) else None
        _write_planes(self.grid.to_planes(whole), self.grid.affine, path, label, like)

    def write_nifti(self, volume: Volume, path: Path) -> None:
        self.write(volume.hu, path)

    def write_results(
        self, folder: Path, audit: Audit, provenance: Provenance, options: OutputOptions, denoised: Volume | None
    ) -> dict[str, Any]:
        images = {
            "ct": ("denoised", None if denoised is None else denoised.hu, np.float32, _DENOISED),
            "seg": ("labels", label_map(audit, self.geometry), np.uint8, _AUDIT),
            "map": ("heatmap", audit.structure_hu, np.float32, _AUDIT),
        }
        written = {}
        for kind, (role, slices, dtype, label) in images.items():
            if kind in options.outputs and slices is not None:
                written[kind] = {"path": f"{self.name}_{role}{image_suffix(self.path)}"}
                self._write(slices, folder / written[kind]["path"], dtype, label)
        return written


def label_map(audit: Audit, geometry: Geometry) -> Slices | None:
    """1 where the audit looked, 2 on its findings."""
    region, spots = audit.region, [spot for finding in audit.findings for spot in finding.spots]
    if region is None:
        return None

    def labels(index: int) -> np.ndarray:
        image = region[index].astype(np.uint8)
        for spot in spots:
            if spot.index == index:
                image[spot_mask(spot, image.shape, geometry.spacing_mm)] = 2
        return image

    return SliceView(region.shape, labels)


def write_nifti(volume: Volume, path: Path) -> None:
    """Writes denoised HU with an affine that follows from the geometry."""
    if (error_mm := off_grid_mm(volume.geometry)) > 0.1:
        logging.getLogger(__name__).warning(
            "%s: NIfTI cannot hold uneven slice spacing, so slices lie up to %.1f mm off", path.name, error_mm
        )
    planes = SliceView(volume.hu.shape, lambda index: np.asarray(volume.hu[index], np.float32))
    _write_planes(planes, affine_of(volume.geometry), path, _DENOISED, None)


def _write_planes(planes: Slices, affine: np.ndarray, path: Path, label: str, like: Path | None) -> None:
    suffix = image_suffix(path)
    header = _format_of(path).header_bytes(planes.shape[::-1], planes[0].dtype, affine, f"{label} {__version__}", like)
    # Noise has no repeats to search for: run lengths pack it as well as gzip's default does, several times faster.
    packer = zlib.compressobj(1, wbits=31, strategy=zlib.Z_RLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(packer.compress(header) if suffix == ".nii.gz" else header)
        for plane in planes:
            if not np.isfinite(plane).all():
                raise QuietCTError(f"{path.name}: not written, since it would hold values that are not finite")
            file.write(plane.tobytes() if suffix == ".nii" else packer.compress(plane.tobytes()))
        file.write(b"" if suffix == ".nii" else packer.flush())
