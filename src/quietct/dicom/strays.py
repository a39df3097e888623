"""Gives a file that is damaged beyond naming its series back to that series, so that no series is done with a hole."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from quietct.dicom.scanning import NOT_DICOM, Fault, Group, Scan


def adopt_strays(scan: Scan) -> None:
    """Such a file belongs to the one series beside it whose files are named like it, or else to any that lacks a slice.

    A file that is not DICOM at all counts as damaged only if it is named like the slices beside it.
    """
    named_alike: dict[tuple[Path, str], list[Group]] = defaultdict(list)
    with_holes: dict[Path, list[Group]] = defaultdict(list)
    for group in scan.groups.values():
        patterns = {_pattern(source.path) for source in group.slices}
        for pattern in patterns:
            named_alike[pattern].append(group)
        for folder in {folder for folder, _ in patterns} if _has_hole(group) else ():
            with_holes[folder].append(group)
    for file in scan.ignored:
        if file.reason == NOT_DICOM and _pattern(file.path) in named_alike:
            scan.strays[file.path] = "is empty or damaged: it is not DICOM"
    scan.ignored = [file for file in scan.ignored if file.path not in scan.strays]
    for path, cause in list(scan.strays.items()):
        alike = named_alike.get(_pattern(path), [])
        for group in alike if len(alike) == 1 else with_holes[path.parent]:
            group.faults[path] = Fault(cause)
            scan.strays.pop(path, None)


def _pattern(path: Path) -> tuple[Path, str]:
    """The folder, and the name without its numbers, be they decimal, hexadecimal or a UID."""
    return path.parent, re.sub(r"\d+(\.\d+)+|[0-9a-fA-F]{8,}(-[0-9a-fA-F]+)*|\d+", "#", path.name)


def _has_hole(group: Group) -> bool:
    numbers = sorted({source.instance_number or 0 for source in group.slices})
    return any(later - earlier > 1 for earlier, later in pairwise(numbers))
