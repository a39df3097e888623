"""NRRD with its data attached."""

from pathlib import Path

import nrrd
import numpy as np

from quietct.errors import QuietCTError
from quietct.formats.grid import Affine
from quietct.formats.header import Header

_LPS = "left-posterior-superior"
_SIGNS_TO_LPS = {
    **dict.fromkeys((_LPS, "lps", "scanner-xyz", "3d-right-handed"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}
_TYPE_NAMES = {"float32": "float", "float64": "double"}


def _to_lps(fields: dict) -> Affine:
    space = fields.get("space", _LPS).lower()
    if space not in _SIGNS_TO_LPS:
        raise QuietCTError("its space is not a patient's")
    scale = _MM_PER_UNIT.get(fields.get("space units", ["mm"])[0], 1.0)
    return np.diag([*np.multiply(_SIGNS_TO_LPS[space], scale), 1])


def read_header(path: Path) -> Header:
    fields = nrrd.read_header(str(path))
    if "data file" in fields or "datafile" in fields:
        raise QuietCTError("its voxels are in another file; save it as a single .nrrd")
    if "space directions" not in fields and "spacings" not in fields:
        raise QuietCTError("it gives no voxel size")
    shape, affine = tuple(fields["sizes"].tolist()), np.eye(4)
    if len(shape) <= 3:
        steps = fields["space directions"] if "space directions" in fields else np.diag(fields["spacings"])
        if np.isnan(steps).any():
            raise QuietCTError("one of its axes has no size in space")
        affine[: steps.shape[1], : steps.shape[0]] = steps.T
        origin = fields.get("space origin", ())
        affine[: len(origin), 3] = origin
        affine = _to_lps(fields) @ affine
    return Header(shape, np.dtype(np.float32), affine, fields.get("content", ""))


def read_planes(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    return nrrd.read(str(path), index_order="C")[0].reshape(shape[::-1])


def header_bytes(shape: tuple[int, ...], dtype: np.dtype, affine: Affine, label: str, like: Path | None) -> bytes:
    """Written here because pynrrd's writer needs the whole volume in memory, twice. `like` lends its space."""
    source = nrrd.read_header(str(like)) if like else {}
    in_space = np.linalg.inv(_to_lps(source)) @ affine
    fields = {
        "type": _TYPE_NAMES.get(dtype.name, dtype.name),
        "dimension": 3,
        "space": source.get("space", _LPS),
        "sizes": " ".join(map(str, shape)),
        "space directions": nrrd.format_matrix(in_space[:3, :3].T),
        "space origin": nrrd.format_vector(in_space[:3, 3]),
        "space units": " ".join([f'"{source.get("space units", ["mm"])[0]}"'] * 3),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "gzip",
        "content": label,
    }
    return "".join(["NRRD0004\n", *(f"{name}: {value}\n" for name, value in fields.items()), "\n"]).encode()
