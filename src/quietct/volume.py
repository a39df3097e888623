"""An image as every stage sees it: HU, with its geometry."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]
Spacing = tuple[float, float]
"""Millimetres between rows, then between columns."""

AIR_HU = -1024.0


class SliceStack:
    """Slices kept in an unnamed temporary file, so that memory does not grow with the length of a scan.

    Reading gives a copy, and a slice never written is zero. Threads may share a stack.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._slice_bytes = shape[1] * shape[2] * self.dtype.itemsize
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # Closing the buffer would flush again on a full disk.

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> np.ndarray:
        pixels = np.zeros(self.shape[1:], self.dtype)
        with self._lock:
            self._seek(index)
            self._file.readinto(pixels.data)
        return pixels

    def __setitem__(self, index: int, pixels: np.ndarray) -> None:
        pixels = np.ascontiguousarray(np.broadcast_to(pixels, self.shape[1:]), self.dtype)
        with self._lock:
            self._seek(index)
            self._file.write(pixels.data)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def _seek(self, index: int) -> None:
        self._file.seek(range(len(self))[index] * self._slice_bytes)


class Slices(Protocol):
    """(slice, row, column), read a whole slice at a time: an array, a `SliceStack` or a view of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> np.ndarray: ...
    def __iter__(self) -> Iterator[np.ndarray]: ...


@dataclass(frozen=True)
class Geometry:
    """Where each slice lies, in DICOM's patient coordinates (LPS)."""

    spacing_mm: Spacing
    positions_mm: NDArray[np.float64]
    """(slice, 3): the centre of each slice's first pixel. Gaps and tilt show here."""
    orientation: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
    """As Image Orientation (Patient): the direction in which columns count up, then rows."""
    thickness_mm: float | None = None

    @property
    def normal(self) -> NDArray[np.float64]:
        return np.cross(self.orientation[:3], self.orientation[3:])

    @property
    def depths_mm(self) -> NDArray[np.float64]:
        """Each slice's place along the normal."""
        return self.positions_mm @ self.normal

    def position_mm(self, index: int, row: float, column: float) -> tuple[float, float, float]:
        along_row, along_column = np.reshape(self.orientation, (2, 3))
        offset = row * self.spacing_mm[0] * along_column + column * self.spacing_mm[1] * along_row
        x, y, z = (self.positions_mm[index] + offset).tolist()
        return x, y, z


@dataclass(frozen=True)
class Volume:
    """One acquisition, its slices in order along the normal."""

    hu: Slices
    geometry: Geometry
    padding: Slices | None = None
    """True where a pixel is fill, not measurement. Fill is never changed and never audited."""

    def __len__(self) -> int:
        return len(self.hu)

    def measured_hu(self, index: int) -> Image:
        """One slice with its fill replaced by air, as the networks need it."""
        hu = np.asarray(self.hu[index], np.float32)
        return hu if self.padding is None else np.where(self.padding[index], np.float32(AIR_HU), hu)
