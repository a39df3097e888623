"""Where the frames of a SEG or a map lie."""

from dataclasses import dataclass

import numpy as np

from quietct.dicom import limits
from quietct.dicom.series import Series
from quietct.errors import QuietCTError
from quietct.volume import Geometry

_ON_GRID_STEPS = 0.05


@dataclass(frozen=True)
class Frame:
    position_mm: tuple[float, ...]
    index: int | None
    """Of the source slice. None in a gap between slices."""
    top: int = 0
    left: int = 0
    """Where the slice's first pixel lies in the frame."""


@dataclass(frozen=True)
class Grid:
    frames: list[Frame]
    matrix: tuple[int, int]
    step_mm: float
    is_on_source_pixels: bool

    def place(self, frame: Frame, pixels: np.ndarray) -> np.ndarray:
        if pixels.shape == self.matrix:
            return pixels
        placed = np.zeros(self.matrix, pixels.dtype)
        placed[frame.top :, frame.left :][: pixels.shape[0], : pixels.shape[1]] = pixels
        return placed


def source_grid(series: Series) -> Grid:
    """A frame on each slice, pixel for pixel. PACS viewers overlay nothing else."""
    frames = [Frame(source.plane.position_mm, index) for index, source in enumerate(series.slices)]
    return Grid(frames, series.shape[1:], _step_mm(series.geometry), is_on_source_pixels=True)


def box_grid(series: Series) -> Grid:
    """An upright box of equal steps around the slices, each moved to the nearest voxel.

    dcmqi, which 3D Slicer reads with, takes every object for such a box: it ignores gantry tilt, and a map's gaps.
    """
    geometry = series.geometry
    along_row, along_column = np.reshape(geometry.orientation, (2, 3))
    step_mm = _step_mm(geometry)
    axes = np.array(
        [geometry.normal * step_mm, along_column * geometry.spacing_mm[0], along_row * geometry.spacing_mm[1]]
    )
    voxels = np.floor((geometry.positions_mm - geometry.positions_mm[0]) @ np.linalg.inv(axes) + 0.5).astype(int)
    origin = geometry.positions_mm[0] + voxels.min(0) @ axes
    voxels -= voxels.min(0)
    count, rows, columns = (voxels.max(0) + np.array([1, *series.shape[1:]])).tolist()
    is_too_large = count > limits.MOST_SLICES or max(rows, columns) > 2 * limits.MOST_ROWS_OR_COLUMNS
    if is_too_large or count * rows * columns > limits.MOST_SERIES_PIXELS:
        raise QuietCTError(f"the slices are too scattered for 3D Slicer's grid: {count} x {rows} x {columns} voxels")
    filled = {level: (index, top, left) for index, (level, top, left) in enumerate(voxels.tolist())}
    positions = (origin + np.arange(count)[:, None] * axes[0]).round(6).tolist()
    frames = [Frame(tuple(position), *filled.get(level, (None, 0, 0))) for level, position in enumerate(positions)]
    return Grid(frames, (rows, columns), step_mm, is_on_source_pixels=(rows, columns) == series.shape[1:])


def _step_mm(geometry: Geometry) -> float:
    """The coarsest step that reaches every slice, or else the smallest gap. Readers size their volumes by it."""
    depths = geometry.depths_mm - geometry.depths_mm[0]
    if len(depths) == 1:
        return geometry.thickness_mm or 1.0
    gaps = np.diff(depths)
    for divisor in range(1, 11):
        step = float(depths[-1] / np.rint(gaps * divisor / gaps.min()).sum())
        if np.abs(depths / step - np.rint(depths / step)).max() < _ON_GRID_STEPS:
            return round(step, 8)
    return round(float(gaps.min()), 8)
