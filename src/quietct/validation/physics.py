"""A phantom's noise, CT numbers and sharpness, before and after denoising."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from quietct.metrics.nps import NoiseSpectrum, noise_spectrum
from quietct.metrics.phantom_layout import SQUARE_SIDES_MM, Layout, Square, find_layout
from quietct.metrics.regions import Circle
from quietct.metrics.ttf import Rod, measure_rod
from quietct.parallel import in_parallel
from quietct.volume import Image, Spacing, Volume

CATPHAN_HU = {
    "air": -1000,
    "PMP": -200,
    "LDPE": -100,
    "polystyrene": -35,
    "water": 0,
    "acrylic": 120,
    "bone 20%": 240,
    "Delrin": 340,
    "bone 50%": 725,
    "Teflon": 990,
}
RELIABLE_CNR = 15
_CATPHAN_RING_MM, _CATPHAN_ROD_MM = 58.5, 12.2
_ENOUGH_SQUARES = 9


@dataclass(frozen=True)
class Background:
    mean_hu: float
    spectrum: NoiseSpectrum


@dataclass(frozen=True)
class Insert:
    name: str
    nominal_hu: float | None
    outlines: dict[int, Circle]
    """By slice."""
    before: Rod
    after: Rod

    @property
    def total_cnr(self) -> float:
        """Before denoising, over all its slices. Under `RELIABLE_CNR`, noise dominates the TTF."""
        return abs(self.before.contrast_hu) * len(self.outlines) ** 0.5 / max(self.before.sd_hu, 1e-3)


@dataclass(frozen=True)
class PhantomPhysics:
    square_side_mm: int
    squares: dict[int, list[Square]]
    """Where the background was measured, by slice."""
    before: Background
    after: Background
    inserts: list[Insert]


def measure_phantom(before: Volume, after: Volume) -> PhantomPhysics | None:
    """For aligned volumes, at the same places in both. None if they show no phantom."""
    spacing_mm = before.geometry.spacing_mm

    def layout_of(index: int) -> Layout | None:
        # The average is the less noisy, but only the original is sure to hold a rod that denoising erased.
        original = before.measured_hu(index)
        found = (find_layout(hu, spacing_mm) for hu in ((original + after.measured_hu(index)) / 2, original))
        return max(filter(None, found), key=lambda layout: len(layout.rods), default=None)

    layouts: dict[int, Layout] = {
        index: layout for index, layout in enumerate(in_parallel(layout_of, range(len(before)))) if layout
    }
    for side in SQUARE_SIDES_MM:
        squares = {index: layout.squares[side] for index, layout in layouts.items() if layout.squares[side]}
        if sum(map(len, squares.values())) >= _ENOUGH_SQUARES:
            break
    if not squares:
        return None
    rods = _follow_rods(layouts, spacing_mm)
    inserts = [_insert(number, rod, layouts, before, after) for number, rod in enumerate(rods, 1)]
    return PhantomPhysics(side, squares, _background(before, squares), _background(after, squares), inserts)


def _background(volume: Volume, squares: dict[int, list[Square]]) -> Background:
    def pixels() -> Iterator[Image]:
        for index, own in squares.items():
            hu = volume.measured_hu(index)
            yield from (hu[square] for square in own)

    mean_hu = float(np.mean([square.mean(dtype=np.float64) for square in pixels()]))
    return Background(mean_hu, noise_spectrum(pixels(), volume.geometry.spacing_mm))


def _offset_mm(a: Circle, b: Circle, spacing_mm: Spacing) -> complex:
    """Its angle runs clockwise from twelve o'clock."""
    return complex((b.row - a.row) * spacing_mm[0], (a.column - b.column) * spacing_mm[1])


def _follow_rods(layouts: dict[int, Layout], spacing_mm: Spacing) -> list[dict[int, Circle]]:
    """Each rod's outlines through neighbouring slices, clockwise from the top."""
    rods: list[dict[int, Circle]] = []
    for index, layout in layouts.items():
        for circle in layout.rods:
            near = (rod for rod in rods if index - max(rod) <= 3)
            same = next((rod for rod in near if abs(_offset_mm(circle, rod[max(rod)], spacing_mm)) < 2), None)
            if same is None:
                rods.append({index: circle})
            else:
                same[index] = circle

    def clock(rod: dict[int, Circle]) -> float:
        return float(np.angle(_offset_mm(rod[min(rod)], layouts[min(rod)].outline, spacing_mm), deg=True) + 10) % 360

    return sorted(rods, key=clock)


def _insert(
    number: int, outlines: dict[int, Circle], layouts: dict[int, Layout], before: Volume, after: Volume
) -> Insert:
    spacing_mm = before.geometry.spacing_mm
    outlines = _without_ends(outlines, before)
    rods = [measure_rod(((v.measured_hu(i), c) for i, c in outlines.items()), spacing_mm) for v in (before, after)]
    index, circle = next(iter(outlines.items()))
    ring_mm = abs(_offset_mm(circle, layouts[index].outline, spacing_mm))
    material = min(CATPHAN_HU, key=lambda name: abs(CATPHAN_HU[name] - rods[0].mean_hu))
    if abs(ring_mm - _CATPHAN_RING_MM) < 4 and abs(2 * circle.radius_mm - _CATPHAN_ROD_MM) < 2:
        return Insert(f"{number} {material}", CATPHAN_HU[material], outlines, *rods)
    return Insert(f"{number} insert", None, outlines, *rods)


def _without_ends(outlines: dict[int, Circle], volume: Volume) -> dict[int, Circle]:
    """Drops slices that the rod fills only in part: their contrast is off the median by more than noise explains."""
    rods = {i: measure_rod([(volume.measured_hu(i), c)], volume.geometry.spacing_mm) for i, c in outlines.items()}
    typical = sorted(rods.values(), key=lambda rod: abs(rod.contrast_hu))[len(rods) // 2]
    tolerance_hu = 0.02 * abs(typical.contrast_hu) + typical.sd_hu
    return {i: c for i, c in outlines.items() if abs(rods[i].contrast_hu - typical.contrast_hu) <= tolerance_hu}
