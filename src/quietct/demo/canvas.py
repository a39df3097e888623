"""Paints one axial cut through solids. Points are (left, posterior, superior) in mm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quietct.volume import Image

Point = Sequence[float]
_WARP_MM = 3.0
_OUTSIDE_MM = 99.0


@dataclass(frozen=True)
class Branch:
    start: np.ndarray
    end: np.ndarray
    radius_mm: float


class Canvas:
    """Shapes are signed distances in mm, negative inside: `np.maximum` intersects them, and a sum shrinks one."""

    def __init__(self, level_mm: float, size: int, pixel_mm: float) -> None:
        self.z, self._edge_mm = float(level_mm), 1.8 * pixel_mm
        self._axis = ((np.arange(size) - (size - 1) / 2) * pixel_mm).astype(np.float32)
        self.straight_x, self.straight_y = x, y = np.meshgrid(self._axis, self._axis)
        # A gentle warp keeps ellipses from looking like ellipses.
        self.x = x + _WARP_MM / 2 * (np.sin(y / 23 + self.z / 41) + 0.6 * np.sin((x + y) / 13 - self.z / 29))
        self.y = y + _WARP_MM / 2 * (np.sin(x / 27 + 1 - self.z / 37) + 0.6 * np.sin((x - y) / 15 + self.z / 33))
        self.hu = np.full((size, size), -1000, np.float32)

    def ellipsoid(self, centre: Point, radii: Point, turn_degrees: float = 0, squareness: float = 2) -> Image:
        """With an infinite third radius, a cylinder."""
        height = float(abs((self.z - centre[2]) / radii[2]) ** squareness)
        distance = np.full_like(self.hu, _OUTSIDE_MM)
        if height < 1.5:
            box = self._around(centre, 1.2 * max(radii[:2]) + 8)
            cos, sin = float(np.cos(np.radians(turn_degrees))), float(np.sin(np.radians(turn_degrees)))
            x, y = self.x[box] - float(centre[0]), self.y[box] - float(centre[1])
            along, across = np.abs(x * cos + y * sin) / radii[0], np.abs(y * cos - x * sin) / radii[1]
            reach = (along**squareness + across**squareness + height) ** (1 / squareness)
            distance[box] = (reach - 1) * min(radii[:2])
        return distance

    def tubes(self, branches: Sequence[Branch]) -> Image:
        distance = np.full_like(self.hu, _OUTSIDE_MM)
        for branch in branches:
            start, run, margin = branch.start, branch.end - branch.start, branch.radius_mm + self._edge_mm
            if abs(self.z - start[2] - run[2] / 2) < abs(run[2]) / 2 + margin:
                box = self._around(start + run / 2, np.linalg.norm(run) / 2 + margin)
                offset = np.stack(np.broadcast_arrays(self.x[box], self.y[box], self.z), -1) - start
                offset -= np.clip(offset @ run / (run @ run), 0, 1)[..., None] * run
                offset[..., 2] *= 0.6  # A slice has thickness, so it catches tubes a little above and below.
                distance[box] = np.minimum(distance[box], np.linalg.norm(offset, axis=-1) - branch.radius_mm)
        return distance

    def paint(self, shape: np.ndarray, hu: float | np.ndarray, softness: float = 1) -> None:
        cover = np.clip(0.5 - shape / (softness * self._edge_mm), 0, 1)
        self.hu += cover * cover * (3 - 2 * cover) * (hu - self.hu)

    def _around(self, centre: Point | np.ndarray, reach_mm: float | np.floating) -> tuple[slice, slice]:
        reach = np.array([-1, 1]) * (reach_mm + _WARP_MM + self._edge_mm)
        return slice(*self._axis.searchsorted(centre[1] + reach)), slice(*self._axis.searchsorted(centre[0] + reach))


def grow_tree(root: Point, heading: Point, radius_mm: float, length_mm: float, levels: int, seed: int) -> list[Branch]:
    """Vessels that fork and taper."""
    rng = np.random.default_rng(seed)
    branches, tips = [], [(np.array(root, float), np.array(heading, float))]
    for level in range(levels):
        forks = []
        for start, direction in tips:
            direction = direction / np.linalg.norm(direction)
            end = start + direction * length_mm * 0.82**level * rng.uniform(0.7, 1.2)
            branches.append(Branch(start, end, radius_mm * 0.72**level))
            spread = np.cross(direction, rng.normal(size=3))
            forks += [(end, direction + side * 0.65 * spread / np.linalg.norm(spread)) for side in (-1, 1)]
        tips = forks
    return branches
