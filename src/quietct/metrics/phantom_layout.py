"""Finds a cylindrical phantom in a slice: its rods, and squares of its plain background."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from quietct.metrics.regions import Circle, distances_mm
from quietct.metrics.ttf import EDGE_REACH_MM
from quietct.volume import Image, Mask, Spacing

Square = tuple[slice, slice]

# Smaller squares lose the coarse noise that denoisers leave, and so flatter them.
SQUARE_SIDES_MM = (40, 26)
_SMALLEST_RADIUS_MM = 30
_ROD_DIAMETER_MM = (9, 32)
_FAINTEST_ROD_HU = 15


@dataclass(frozen=True)
class Layout:
    outline: Circle
    rods: list[Circle]
    squares: dict[int, list[Square]]
    """By their side in mm."""


def find_layout(hu: Image, spacing_mm: Spacing) -> Layout | None:
    """None unless the slice shows a round body, mostly of one water-like material."""
    smooth = ndimage.gaussian_filter(hu, 1 / np.array(spacing_mm))
    outline = _outline(smooth, spacing_mm)
    if outline is None:
        return None
    from_centre = distances_mm(hu.shape, outline.row, outline.column, spacing_mm) / outline.radius_mm
    inner = from_centre < 0.7
    background_hu = np.median(smooth[inner])
    relief = smooth - background_hu
    # The noise is read from differences 4 mm apart, which shading and anatomy barely reach.
    apart = np.roll(smooth, round(4 / spacing_mm[1]), 1) - smooth
    structure = np.abs(relief) > max(8, 5 * 1.05 * np.median(np.abs(apart[inner])))
    if abs(background_hu) > 200 or structure[inner].mean() > 0.25:
        return None
    rods = _rods(relief, structure & (from_centre < 0.95), spacing_mm)
    squares = {side: _squares(inner & ~structure, side, spacing_mm) for side in SQUARE_SIDES_MM}
    return Layout(outline, rods, squares)


def _outline(smooth: Image, spacing_mm: Spacing) -> Circle | None:
    """The largest circle within the body, if it is most of the body."""
    body = ndimage.binary_fill_holes(smooth > -500)
    depth_mm = ndimage.distance_transform_edt(np.pad(body, 1), spacing_mm)[1:-1, 1:-1]
    row, column = divmod(int(depth_mm.argmax()), depth_mm.shape[1])
    radius_mm = float(depth_mm[row, column])
    if radius_mm < _SMALLEST_RADIUS_MM:
        return None
    cores, _ = ndimage.label(depth_mm > radius_mm / 2)  # Leaves out the table and the holder.
    core_mm2 = (cores == cores[row, column]).sum() * spacing_mm[0] * spacing_mm[1]
    return Circle(row, column, radius_mm) if core_mm2 < 1.35 * np.pi * (radius_mm / 2) ** 2 else None


def _rods(relief: Image, structure: Mask, spacing_mm: Spacing) -> list[Circle]:
    rods = []
    labels, _ = ndimage.label(structure)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        height = np.abs(relief[box]) * (labels[box] == label)
        contrast_hu = np.median(height[height > 0.7 * height.max()])
        inside = height > contrast_hu / 2
        radius_mm = float(np.sqrt(inside.sum() * spacing_mm[0] * spacing_mm[1] / np.pi))
        if contrast_hu < _FAINTEST_ROD_HU or not _ROD_DIAMETER_MM[0] <= 2 * radius_mm <= _ROD_DIAMETER_MM[1]:
            continue
        row, column = ndimage.center_of_mass(np.clip(height / contrast_hu - 0.3, 0, 0.4))
        round_share = inside[distances_mm(inside.shape, row, column, spacing_mm) <= radius_mm].sum() / inside.sum()
        rod = Circle(float(row + box[0].start), float(column + box[1].start), radius_mm)
        around, distances = rod.neighbourhood(relief, spacing_mm, radius_mm + EDGE_REACH_MM)
        alone = np.abs(around[distances > radius_mm + 0.75 * EDGE_REACH_MM]).mean() < contrast_hu / 3
        if round_share > 0.93 and alone:
            rods.append(rod)
    return rods


def _squares(plain: Mask, side_mm: float, spacing_mm: Spacing) -> list[Square]:
    """Squares of plain background with a margin of 1 mm, overlapping by half at most."""
    height, width = (round(side_mm / pixel_mm) for pixel_mm in spacing_mm)
    size = [side + 2 * round(1 / pixel_mm) for side, pixel_mm in zip((height, width), spacing_mm, strict=True)]
    free = ndimage.minimum_filter(plain, size, mode="constant")
    squares = []
    while min(height, width) >= 8 and free.any():
        row, column = divmod(int(free.argmax()), free.shape[1])
        top, left = row - height // 2, column - width // 2
        squares.append((slice(top, top + height), slice(left, left + width)))
        free[squares[-1]] = False
    return squares
