"""Gives a file that is damaged beyond naming its series back to that series, so that no series is done with a hole."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from quietct.dicom.scanning import NOT_DICOM, Fault, Group, Scan

_TELLING = {"PatientID", "PatientName", "StudyInstanceUID", "StudyDate", "SeriesDescription"}
"""Traits that are the same on every slice of a series."""


def adopt_strays(scan: Scan) -> None:
    """Such a file belongs to the one series beside it whose files are named like it, or else to any that lacks a slice.

    What is left of its header rules series out. A file that is not DICOM at all counts as damaged only if it is named
    like the slices beside it, or has their extension while just one of them is missing.
    """
    named_alike: dict[tuple[Path, str], list[Group]] = defaultdict(list)
    with_holes: dict[Path, list[Group]] = defaultdict(list)
    one_missing: set[tuple[Path, str]] = set()
    for group in scan.groups.values():
        patterns, missing = {_pattern(source.path) for source in group.slices}, _missing_slices(group)
        for pattern in patterns:
            named_alike[pattern].append(group)
        for folder in {folder for folder, _ in patterns} if missing else ():
            with_holes[folder].append(group)
        if missing == 1:
            one_missing |= {(s.path.parent, s.path.suffix) for s in group.slices if s.path.suffix}
    for path in (file.path for file in scan.ignored if file.reason == NOT_DICOM and not file.path.name.startswith(".")):
        if _pattern(path) in named_alike or (path.parent, path.suffix) in one_missing:
            scan.strays[path] = Fault("is empty or damaged: it is not DICOM")
    scan.ignored = [file for file in scan.ignored if file.path not in scan.strays]
    for path, fault in list(scan.strays.items()):
        alike = _agreeing(named_alike.get(_pattern(path), []), fault)
        for group in alike if len(alike) == 1 else _agreeing(with_holes[path.parent], fault):
            group.faults[path] = fault
            scan.strays.pop(path, None)


def _agreeing(groups: list[Group], fault: Fault) -> list[Group]:
    return [
        group
        for group in groups
        if all(group.traits.get(key) == fault.traits[key] for key in fault.traits.keys() & _TELLING)
    ]


def _pattern(path: Path) -> tuple[Path, str]:
    """The folder, and the name without its numbers, be they decimal, hexadecimal or a UID."""
    return path.parent, re.sub(r"\d+(\.\d+)+|[0-9a-fA-F]{8,}(-[0-9a-fA-F]+)*|\d+", "#", path.name)


def _missing_slices(group: Group) -> float:
    numbers = sorted({source.instance_number or 0 for source in group.slices})
    return sum(max(later - earlier - 1, 0) for earlier, later in pairwise(numbers))
