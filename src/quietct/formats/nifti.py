"""NIfTI-1 and NIfTI-2."""

import gzip
import io
from pathlib import Path
from typing import cast

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from quietct.formats.grid import RAS_TO_LPS, Affine
from quietct.formats.header import Header
from quietct.volume import SliceStack

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # By the standard's codes for metres and microns.


def _open(path: Path) -> nibabel.Nifti1Image:
    return cast(nibabel.Nifti1Image, nibabel.load(path))


def read_header(path: Path) -> Header:
    image = _open(path)
    scale = _MM_PER_UNIT.get(int(image.header["xyzt_units"]) % 8, 1.0)
    affine = np.diag([scale, scale, scale, 1]) @ RAS_TO_LPS @ image.affine
    return Header(image.shape, image.get_data_dtype(), affine, image.header["descrip"].item().decode("latin-1"))


def read_planes(path: Path, shape: tuple[int, ...]) -> SliceStack:
    stored, planes = cast(ArrayProxy, _open(path).dataobj), SliceStack(shape[::-1])
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        voxels = ArrayProxy(file, (shape, stored.dtype, stored.offset, stored.slope, stored.inter), mmap=False)
        for index in range(shape[2]):
            planes[index] = voxels[:, :, index].T
        file.read(1)  # gzip compares its checksum only on reaching the end.
    return planes


def header_bytes(shape: tuple[int, ...], dtype: np.dtype, affine: Affine, label: str, like: Path | None) -> bytes:
    """With `like`, that file's own qform, sform and units, bit for bit."""
    header = _open(like).header.copy() if like else nibabel.Nifti1Header()
    if not like:
        header.set_data_shape(shape)
        header.set_sform(RAS_TO_LPS @ affine, "scanner")
        steps = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
        sheared = not np.allclose(steps.T @ steps, np.eye(3), atol=1e-3)
        header.set_qform(RAS_TO_LPS @ affine, "unknown" if sheared else "scanner")  # A qform cannot hold shear.
        header.set_xyzt_units("mm")
    header = header.as_byteswapped("<")
    header.extensions.clear()
    header.set_data_dtype(dtype)
    header.set_slope_inter(1, 0)
    header["descrip"], header["cal_min"], header["cal_max"], header["vox_offset"] = label, 0, 0, 0
    stream = io.BytesIO()
    header.write_to(stream)
    return stream.getvalue()
