"""Gives a file that is damaged beyond naming its series back to that series, so that no series is done with a hole."""

import re
from itertools import pairwise
from pathlib import Path

from quietct.dicom.scanning import NOT_DICOM, Fault, Group, Scan


def adopt_strays(scan: Scan) -> None:
    """A damaged file belongs with the slices that lie beside it and are named like it. So does an emptied one."""
    neighbours: dict[tuple[Path, str], dict[int, Group]] = {}
    for group in scan.groups.values():
        for path in {source.path for source in group.slices}:
            neighbours.setdefault(_pattern(path), {})[id(group)] = group
    not_dicom = {file.path: "is empty or damaged: it is not DICOM" for file in scan.ignored if file.reason == NOT_DICOM}
    holed = {id(group) for group in scan.groups.values() if _has_hole(group)}
    adopted = set()
    for path, cause in (not_dicom | scan.strays).items():
        owners = neighbours.get(_pattern(path), {})
        for key, group in owners.items():
            if len(owners) == 1 or key in holed:
                group.faults[path] = Fault(cause)
                adopted.add(path)
        if owners and path not in adopted:
            scan.strays[path] = cause
    scan.ignored = [file for file in scan.ignored if file.path not in adopted and file.path not in scan.strays]
    scan.strays = {path: cause for path, cause in scan.strays.items() if path not in adopted}


def _pattern(path: Path) -> tuple[Path, str]:
    """The folder, and the name without its numbers, be they decimal, hexadecimal or a UID."""
    return path.parent, re.sub(r"[0-9a-fA-F]{8,}(-[0-9a-fA-F]+)*|\d+(\.\d+)*", "#", path.name)


def _has_hole(group: Group) -> bool:
    numbers = sorted({source.instance_number or 0 for source in group.slices})
    return any(later - earlier > 1 for earlier, later in pairwise(numbers))
