"""Divides the slices of one series into stacks, so that neither planes nor phases are ever mixed."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise

import numpy as np

from quietct.dicom.files import UnreadableError
from quietct.dicom.slices import PHASE_LABEL_COUNT, SliceSource

Stack = list[SliceSource]

_SAME_PLACE_MM = 0.01
_SAME_GRID = 1e-3
"""For direction cosines, and for pixel spacing in mm."""


def group_by(slices: Iterable[SliceSource], key: Callable[[SliceSource], Hashable]) -> list[Stack]:
    groups: dict[Hashable, Stack] = {}
    for source in slices:
        groups.setdefault(key(source), []).append(source)
    return list(groups.values())


def by_scan(slices: Stack) -> list[Stack]:
    """For slices with no series UID: where instance numbers start again as a label changes, so does the scan."""

    def is_numbered_once(stack: Stack) -> bool:
        return len({(source.instance_number, source.frame) for source in stack}) == len(stack)

    if not is_numbered_once(slices):
        for parts in _divisions(slices, len(slices[0].labels)):
            if all(len(part) > 1 and is_numbered_once(part) for part in parts):
                return parts
    return [slices]


def by_grid(slices: Stack) -> list[Stack]:
    """Slices of one matrix, spacing and orientation."""
    grids = np.array([(*s.plane.orientation, *s.plane.spacing_mm, s.pixels.rows, s.pixels.columns) for s in slices])
    stacks, left = [], np.arange(len(slices))
    while len(left):
        alike = np.abs(grids[left] - grids[left[0]]).max(1) < _SAME_GRID
        stacks.append([slices[index] for index in left[alike]])
        left = left[~alike]
    return stacks


class Places:
    """Numbers the places along the normal that parallel slices occupy."""

    def __init__(self, slices: Stack) -> None:
        orientation = slices[0].plane.orientation
        positions = list({source.plane.position_mm for source in slices})
        depths = np.array(positions) @ np.cross(orientation[:3], orientation[3:])
        order = np.argsort(depths)
        numbers = np.cumsum(np.diff(depths[order], prepend=-np.inf) > _SAME_PLACE_MM)
        self._numbers = {positions[index]: int(number) for index, number in zip(order, numbers, strict=True)}

    def __call__(self, source: SliceSource) -> int:
        return self._numbers[source.plane.position_mm]


def by_phase(slices: Stack) -> list[Stack]:
    """Stacks that hold each place once, each in order along the normal."""
    place = Places(slices)
    stacks = sorted(_split(slices, place), key=lambda s: min((x.instance_number or 0, x.time, x.sop_uid) for x in s))
    return [sorted(stack, key=place) for stack in stacks]


def _split(slices: Stack, place: Places) -> list[Stack]:
    repeats = max(Counter(map(place, slices)).values())
    # Where no place repeats, thickness or kernel may simply vary along one scan.
    label_count = len(slices[0].labels) if repeats > 1 else PHASE_LABEL_COUNT
    labelled = [_by_label(slices, index) for index in range(label_count)]
    if repeats > 1:
        labelled += [group_by(slices, lambda s: s.path.parent), group_by(slices, lambda s: s.time)]
    # A label that changes with each table step is no phase, and neither is one whose parts merely follow one another.
    for parts in labelled:
        if 1 < len(parts) <= max(2 * repeats, 4) and _overlap(parts, place):
            return [stack for part in parts for stack in _split(part, place)]
    if repeats == 1:
        divisions = _divisions(slices, len(slices[0].labels) - 1)
        phases = next((parts for parts in divisions if _take_turns(parts, place)), None)
        return [stack for part in phases for stack in _split(part, place)] if phases else [slices]
    for order in (lambda s: (s.instance_number, s.frame), lambda s: (s.time, s.instance_number)):
        keys = [order(source) for source in slices]
        if len(set(keys)) == len(keys) and len({tuple(v is None for v in key) for key in keys}) == 1:
            return _passes(sorted(slices, key=order), place)
    for parts in labelled:
        if all(len(set(map(place, part))) == len(part) for part in parts):
            return parts
    first, second = next(group for group in group_by(slices, place) if len(group) > 1)[:2]
    raise UnreadableError(
        f"{first.path.name} and {second.path.name} are different images at one position, "
        "and the headers do not say which phase each slice belongs to"
    )


def _by_label(slices: Stack, index: int) -> list[Stack]:
    return group_by(slices, lambda source: source.labels[index])


def _divisions(slices: Stack, label_count: int) -> list[list[Stack]]:
    """By each of the first labels, and then by time."""
    return [*(_by_label(slices, index) for index in range(label_count)), group_by(slices, lambda s: s.time)]


def _overlap(parts: list[Stack], place: Places) -> bool:
    extents = sorted((min(map(place, part)), max(map(place, part))) for part in parts)
    return any(later[0] <= earlier[1] for earlier, later in pairwise(extents))


def _take_turns(parts: list[Stack], place: Places) -> bool:
    """As the slices of phases do that were reconstructed at slightly different positions."""
    along = [number for _, number in sorted((place(s), number) for number, part in enumerate(parts) for s in part)]
    return sum(a != b for a, b in pairwise(along)) >= max(2 * len(parts) - 1, len(along) / 2)


def _passes(in_order: Stack, place: Places) -> list[Stack]:
    """From the order of acquisition: either every phase at one place before the next, or one pass after another."""
    places, visits = list(map(place, in_order)), group_by(in_order, place)
    moves = sum(a != b for a, b in pairwise(places))
    if moves == len(visits) - 1 and len(set(map(len, visits))) == 1:
        return [list(phase) for phase in zip(*visits, strict=True)]
    passes, direction = [[in_order[0]]], 0
    for source, (before, here) in zip(in_order[1:], pairwise(places), strict=True):
        step = (here > before) - (here < before)
        if step == 0 or step == -direction:
            passes.append([])
        direction = step if passes[-1] else 0
        passes[-1].append(source)
    return passes
