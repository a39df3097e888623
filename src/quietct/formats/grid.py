"""Turns a voxel array of any axis order into slices in the acquisition plane, and back."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from quietct.errors import QuietCTError
from quietct.volume import Geometry, Slices, SliceStack

Affine = NDArray[np.float64]
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])

_BLOCK_BYTES = 256 << 20
# How scanners lay out a slice, by the patient axis across it: the direction of rising row, then of rising column.
_DOWN_AND_ACROSS = {0: ((0, 0, -1), (0, 1, 0)), 1: ((0, 0, -1), (1, 0, 0)), 2: ((0, 1, 0), (1, 0, 0))}


@dataclass(frozen=True)
class Grid:
    """`shape` and `affine` (to LPS, in mm) are the file's. `axes` and `flips` are for slice, row and column."""

    shape: tuple[int, ...]
    affine: Affine
    axes: tuple[int, ...]
    flips: tuple[bool, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], affine: Affine) -> "Grid":
        steps = np.asarray(affine, float)[:3, :3].T
        if not np.isfinite(affine).all() or abs(np.linalg.det(steps)) < 1e-12:
            raise QuietCTError("the affine is singular, so the voxels have no size")
        spacings = np.linalg.norm(steps, axis=1)
        directions = steps / spacings[:, None]
        through = _slice_axis(shape, spacings, directions)
        in_plane = [axis for axis in range(3) if axis != through]
        wanted = np.array(_DOWN_AND_ACROSS[int(np.abs(np.cross(*directions[in_plane])).argmax())])
        plane = max(permutations(in_plane), key=lambda axes: np.abs((directions[list(axes)] * wanted).sum(1)).sum())
        signs = np.copysign(1, (directions[list(plane)] * wanted).sum(1))
        down, across = directions[list(plane)] * signs[:, None]
        flips = (directions[through] @ np.cross(across, down) < 0, *(signs < 0))
        return cls(tuple(shape), np.asarray(affine, float), (through, *plane), tuple(map(bool, flips)))

    @property
    def slices_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    def voxel(self, index: int, row: int, column: int) -> list[int]:
        """The file's own indices of a pixel."""
        voxel = [0, 0, 0]
        for axis, flip, place in zip(self.axes, self.flips, (index, row, column), strict=True):
            voxel[axis] = self.shape[axis] - 1 - place if flip else place
        return voxel

    @property
    def geometry(self) -> Geometry:
        through, down, across = self.affine[:3, self.axes].T * np.where(self.flips, -1, 1)[:, None]
        origin = (self.affine @ [*self.voxel(0, 0, 0), 1])[:3]
        row_mm, column_mm = float(np.linalg.norm(down)), float(np.linalg.norm(across))
        positions_mm = origin + np.arange(self.slices_shape[0])[:, None] * through
        return Geometry((row_mm, column_mm), positions_mm, (*(across / column_mm).tolist(), *(down / row_mm).tolist()))

    def slices_view(self, voxels: np.ndarray) -> np.ndarray:
        """(slice, row, column), sharing the array's memory."""
        return np.flip(voxels.transpose(self.axes), tuple(np.flatnonzero(self.flips)))

    def to_slices(self, planes: Slices) -> SliceStack:
        """`planes` is the voxel array transposed, which is the order of the voxels in a file."""
        return _rearranged(planes, [2 - axis for axis in self.axes], self.flips)

    def to_planes(self, slices: Slices) -> SliceStack:
        order = [self.axes.index(axis) for axis in (2, 1, 0)]
        return _rearranged(slices, order, tuple(self.flips[place] for place in order))


def _slice_axis(shape: tuple[int, ...], spacings: np.ndarray, directions: np.ndarray) -> int:
    """Scanners make square pixels, so it is the axis with the odd spacing; failing that, the axial one."""
    if 1 in shape:
        return 2 - shape[::-1].index(1)
    odd = [axis for axis in range(3) if math.isclose(*np.delete(spacings, axis), rel_tol=1e-3)]
    if len(odd) == 1:
        return odd[0]
    if spacings.max() > 1.5 * np.median(spacings):
        return int(spacings.argmax())
    return int(np.abs(directions[:, 2]).argmax())


def _rearranged(source: Slices, order: list[int], flips: tuple[bool, ...]) -> SliceStack:
    """Transposes, then flips, without holding more than a block in memory."""
    result = SliceStack(tuple(source.shape[axis] for axis in order), source[0].dtype)
    count, first = len(result), order[0]
    depth = 1 if first == 0 else max(1, _BLOCK_BYTES // (math.prod(result.shape[1:]) * result.dtype.itemsize))
    for start in range(0, count, depth):
        span = range(start, min(start + depth, count))
        block = source[start][None] if first == 0 else np.stack([plane.take(span, first - 1) for plane in source])
        for index, pixels in zip(span, block.transpose(order), strict=True):
            result[count - 1 - index if flips[0] else index] = pixels[
                :: -1 if flips[1] else 1, :: -1 if flips[2] else 1
            ]
    return result


def affine_of(geometry: Geometry) -> Affine:
    """To LPS, for voxels indexed by column, row and slice. Tilt becomes shear."""
    positions_mm = geometry.positions_mm
    step = geometry.normal * (geometry.thickness_mm or 1)
    if len(positions_mm) > 1:
        step = (positions_mm[-1] - positions_mm[0]) / (len(positions_mm) - 1)
    across, down = np.reshape(geometry.orientation, (2, 3))
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [across * geometry.spacing_mm[1], down * geometry.spacing_mm[0], step, positions_mm[0]]
    )
    return affine


def off_grid_mm(geometry: Geometry) -> float:
    """How far the worst slice lies from where `affine_of` puts it."""
    positions_mm = geometry.positions_mm
    even_mm = np.linspace(positions_mm[0], positions_mm[-1], len(positions_mm))
    return float(np.linalg.norm(positions_mm - even_mm, axis=1).max())
