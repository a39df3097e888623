"""Matches the slices of two volumes by where they lie, never by name or UID."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from quietct.errors import QuietCTError
from quietct.volume import Geometry, Slices, Volume

_POSITION_TOLERANCE_MM = 0.1  # Exports round positions, some to one decimal.
_SPACING_TOLERANCE_MM = 0.001
_COSINE_TOLERANCE = 0.001


class PairingError(QuietCTError):
    """Two volumes do not lie on one grid."""


class SliceView:
    """Slices that are worked out when they are read."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[int], np.ndarray]) -> None:
        self.shape, self._read = shape, read

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> np.ndarray:
        return self._read(range(len(self))[index])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._read, range(len(self)))


@dataclass(frozen=True)
class Pairing:
    """`a` and `b` hold the partnered slices in step, with the first input's geometry and the padding of both."""

    a: Volume
    b: Volume
    a_indices: tuple[int, ...]
    b_indices: tuple[int, ...]
    a_unmatched: tuple[int, ...]
    b_unmatched: tuple[int, ...]
    own_padding: tuple[Slices | None, Slices | None]
    """What each side's padding was before they were united."""


def pair_slices(a: Volume, b: Volume) -> Pairing:
    """Slices that share a position are told apart by their pixels. Raises PairingError if nothing can be paired."""
    b = _turned_like(a, b)
    _require_one_matrix(a, b)
    partners: dict[int, int] = {}
    taken: set[int] = set()
    for candidates, seekers in _places(a.geometry, b.geometry).items():
        matches = _most_alike(a, seekers, b, [index for index in candidates if index not in taken])
        partners.update(matches)
        taken.update(matches.values())
    if not partners:
        raise PairingError(_why_apart(a.geometry, b.geometry))

    a_indices = tuple(sorted(partners))
    b_indices = tuple(partners[index] for index in a_indices)
    first, second = select_slices(a, a_indices), select_slices(b, b_indices)
    padding = _united(first.padding, second.padding)
    return Pairing(
        Volume(first.hu, first.geometry, padding),
        Volume(second.hu, first.geometry, padding),
        a_indices,
        b_indices,
        tuple(index for index in range(len(a)) if index not in partners),
        tuple(index for index in range(len(b)) if index not in taken),
        (first.padding, second.padding),
    )


def select_slices(volume: Volume, indices: Sequence[int]) -> Volume:
    """A view of some slices, in the order given."""
    geometry = replace(volume.geometry, positions_mm=volume.geometry.positions_mm[list(indices)])
    return _viewed(volume, geometry, (len(indices), *volume.hu.shape[1:]), lambda slices, at: slices[indices[at]])


def shared_positions(a: Geometry, b: Geometry) -> int:
    """How many slices would find a partner, from positions alone."""
    return sum(min(len(candidates), len(seekers)) for candidates, seekers in _places(a, b).items())


def thickness_difference(a: Volume, b: Volume) -> str | None:
    first_mm, second_mm = a.geometry.thickness_mm, b.geometry.thickness_mm
    if not first_mm or not second_mm or abs(first_mm - second_mm) <= 0.051:  # 1.25 mm is also written 1.2 and 1.3.
        return None
    return f"The slice thickness differs: {first_mm:g} mm against {second_mm:g} mm."


def _viewed(
    volume: Volume, geometry: Geometry, shape: tuple[int, ...], read: Callable[[Slices, int], np.ndarray]
) -> Volume:
    def view(slices: Slices) -> SliceView:
        return SliceView(shape, lambda index: read(slices, index))

    return Volume(view(volume.hu), geometry, None if volume.padding is None else view(volume.padding))


def _united(first: Slices | None, second: Slices | None) -> Slices | None:
    if first is None or second is None:
        return second if first is None else first
    return SliceView(first.shape, lambda index: first[index] | second[index])


def _turned_like(a: Volume, b: Volume) -> Volume:
    """`b` with its rows and columns running as `a`'s do. Tools that go through NIfTI often flip them."""
    wanted = np.reshape(a.geometry.orientation, (2, 3))
    for swap, across, down in product((False, True), (1, -1), (1, -1)):
        axes = np.reshape(b.geometry.orientation, (2, 3)) * [[across], [down]]
        if np.allclose(axes[::-1] if swap else axes, wanted, rtol=0, atol=_COSINE_TOLERANCE):
            return b if (swap, across, down) == (False, 1, 1) else _turned(b, swap, across, down, a.geometry)
    raise PairingError("The slices lie in different orientations.")


def _turned(volume: Volume, swap: bool, across: int, down: int, like: Geometry) -> Volume:
    count, rows, columns = volume.hu.shape
    corner = (0 if down > 0 else rows - 1), (0 if across > 0 else columns - 1)
    row_mm, column_mm = volume.geometry.spacing_mm
    geometry = replace(
        volume.geometry,
        spacing_mm=(column_mm, row_mm) if swap else (row_mm, column_mm),
        positions_mm=np.array([volume.geometry.position_mm(index, *corner) for index in range(count)]),
        orientation=like.orientation,
    )

    def read(slices: Slices, index: int) -> np.ndarray:
        pixels = slices[index][::down, ::across]
        return np.ascontiguousarray(pixels.T if swap else pixels)

    return _viewed(volume, geometry, (count, columns, rows) if swap else (count, rows, columns), read)


def _require_one_matrix(a: Volume, b: Volume) -> None:
    def against(first: Sequence[float], second: Sequence[float]) -> str:
        return f"{first[0]:g} x {first[1]:g} against {second[0]:g} x {second[1]:g}"

    if a.hu.shape[1:] != b.hu.shape[1:]:
        raise PairingError(f"The matrix differs: {against(a.hu.shape[1:], b.hu.shape[1:])}.")
    if not np.allclose(a.geometry.spacing_mm, b.geometry.spacing_mm, rtol=0, atol=_SPACING_TOLERANCE_MM):
        raise PairingError(f"The pixel spacing differs: {against(a.geometry.spacing_mm, b.geometry.spacing_mm)} mm.")


def _places(a: Geometry, b: Geometry) -> dict[tuple[int, ...], list[int]]:
    """For the slices of `b` at each place, those of `a` that lie there too."""
    from scipy.spatial import KDTree  # Slow to import, and most jobs pair nothing.

    places = defaultdict(list)
    near = KDTree(b.positions_mm).query_ball_point(a.positions_mm, _POSITION_TOLERANCE_MM, return_sorted=True)
    for index, candidates in enumerate(near):
        if candidates:
            places[tuple(candidates)].append(index)
    return places


def _most_alike(a: Volume, seekers: list[int], b: Volume, candidates: list[int]) -> dict[int, int]:
    if not candidates or len(seekers) == len(candidates) == 1:
        return dict(zip(seekers, candidates, strict=False))
    from scipy.optimize import linear_sum_assignment  # Slow to import, and repeated positions are rare.

    step = max(1, a.hu.shape[1] // 128)
    sketches = np.stack([b.measured_hu(index)[::step, ::step] for index in candidates])
    unlikeness = [(sketches - a.measured_hu(index)[::step, ::step]).var((1, 2)) for index in seekers]
    return {seekers[row]: candidates[column] for row, column in zip(*linear_sum_assignment(unlikeness), strict=True)}


def _why_apart(a: Geometry, b: Geometry) -> str:
    from scipy.spatial import KDTree

    distances_mm, nearest = KDTree(b.positions_mm).query(a.positions_mm)
    closest = int(np.argmin(distances_mm))
    offset_mm = b.positions_mm[nearest[closest]] - a.positions_mm[closest]
    along_mm = abs(offset_mm @ a.normal)
    within_mm = np.linalg.norm(np.cross(offset_mm, a.normal))
    return (
        f"No two slices share a position: the grid is shifted, or this is another scan. The closest two are "
        f"{within_mm:.2f} mm apart in their plane and {along_mm:.2f} mm apart across it."
    )
