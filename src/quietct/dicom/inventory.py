"""Finds the CT series in a folder tree, and accounts for every other file."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydicom import Dataset

from quietct.dicom import limits
from quietct.dicom.decoding import pixel_digest, reopen
from quietct.dicom.duplicates import split_off_copies
from quietct.dicom.facts import Facts, read_facts
from quietct.dicom.files import UnreadableError
from quietct.dicom.rules import NothingSelected, Rules
from quietct.dicom.scanning import Group, Scan
from quietct.dicom.selection import untested_uses
from quietct.dicom.series import IgnoredFile, Inventory, LeftOut, Series
from quietct.dicom.slices import SliceSource
from quietct.dicom.stacks import Stack, by_grid, by_phase, by_scan
from quietct.dicom.strays import adopt_strays
from quietct.dicom.uids import derive_uid, is_placeholder, usable_uid
from quietct.errors import QuietCTError

_NOT_SELECTED = "no selection rule matches it"


def find_series(
    source: Path | Iterable[Path | Dataset],
    *,
    rules: Path | None = None,
    accept_denoised: bool = False,
    exclude: Path | Iterable[Path] | None = None,
) -> Inventory:
    """Reads the headers under a folder, or of given files, or of the files that given datasets were read from.

    `rules` is a file of selection rules. `accept_denoised` also takes series that quietct denoised. `exclude` names
    files and folders to pass over.
    """
    scan = Scan(Rules.read(rules) if rules else None, accept_denoised)
    excluded = {path.resolve() for path in ([exclude] if isinstance(exclude, Path) else exclude or ())}
    for item in [source] if isinstance(source, Path) else source:
        root = Path(item.filename) if isinstance(item, Dataset) else item
        if not root.exists():
            raise QuietCTError(f"{root}: no such file or folder")
        for path in _walk(root, excluded, scan):
            scan.add(path)
    adopt_strays(scan)
    inventory = Inventory(ignored=scan.ignored, identifiers=frozenset(scan.identifiers))
    taken: dict[str, Series] = {}
    for group in scan.groups.values():
        _add_group(inventory, group, scan.rules, taken)
    inventory.left_out += [LeftOut("failed", f"{p.name} {f.cause}", Facts(), (p,)) for p, f in scan.strays.items()]
    reasons = [each.reason for each in inventory.left_out if each.status == "failed" or each.reason == _NOT_SELECTED]
    if not inventory.series and set(reasons) == {_NOT_SELECTED}:
        raise NothingSelected(f"{rules}: the selection rules match none of the {len(reasons)} CT series")
    return inventory


def _walk(root: Path, visited: set[Path], scan: Scan) -> Iterator[Path]:
    """Files in the order of their names. Links are followed, but into no folder twice."""
    if not root.is_dir():
        yield root
        return

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == root:
            raise QuietCTError(f"{root}: cannot read the folder: {error.strerror}")
        scan.ignored.append(IgnoredFile(Path(error.filename), f"a folder that cannot be read: {error.strerror}"))

    for folder, subfolders, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = Path(folder).resolve()
        subfolders.sort()
        if real in visited and Path(folder) != root:
            subfolders.clear()
            continue
        visited.add(real)
        yield from (Path(folder, name) for name in sorted(names) if real / name not in visited)


def _add_group(inventory: Inventory, group: Group, rules: Rules | None, taken: dict[str, Series]) -> None:
    for reason, (facts, paths) in group.skipped.items():
        inventory.left_out.append(LeftOut("skipped", reason, replace(facts, slice_count=len(paths)), tuple(paths)))
    if group.facts is None:
        return
    try:
        found, copies = _assemble(group, group.facts, rules)
    except (UnreadableError, QuietCTError) as error:
        files = tuple(dict.fromkeys([*(source.path for source in group.slices), *group.faults]))
        facts = replace(group.facts, slice_count=len(group.slices) + len(group.faults))
        failed = LeftOut("failed", str(error), facts, files)
        inventory.left_out.append(failed if group.matches_rules else LeftOut("skipped", _NOT_SELECTED, facts, files))
        return
    inventory.ignored += copies
    for series, is_selected in found:
        if not is_selected:
            inventory.left_out.append(LeftOut("skipped", _NOT_SELECTED, series.facts, series.paths))
        elif (first := taken.setdefault(series.identity, series)) is not series and first.key == series.key:
            inventory.ignored += [_copy(*pair) for pair in zip(series.paths, first.paths, strict=True)]
        else:
            inventory.series.append(series)


def _copy(path: Path, of: Path) -> IgnoredFile:
    return IgnoredFile(path, f"sent twice: it is a copy of {of.name}", is_dicom=True)


def _assemble(group: Group, facts: Facts, rules: Rules | None) -> tuple[list[tuple[Series, bool]], list[IgnoredFile]]:
    """A group's series, each with whether the rules select it, and the files that only repeat others."""
    sound = {source.sop_uid: source.path for source in group.slices if source.sop_uid}
    uids_differ = 1 < len(sound) == len({source.path for source in group.slices})
    repeated = {}
    for path, fault in group.faults.items():
        if not (uids_differ and fault.sop_uid in sound):  # A broken transfer that was then repeated costs nothing.
            others = len(group.faults) - 1
            raise UnreadableError(f"{path.name} {fault.cause}" + f" ({others} more files are at fault)" * (others > 0))
        repeated[path] = sound[fault.sop_uid]
    slices, copies = split_off_copies(group.slices)
    used = {source.path for source in slices}
    repeated |= {copy.path: original.path for copy, original in copies.items() if copy.path not in used}
    slices, facts = _with_stand_in_uids(slices, facts, group.traits.get("PatientID", ""))
    scans = by_scan(slices) if is_placeholder(group.traits.get("SeriesInstanceUID", "")) else [slices]
    stacks = [stack for scan in scans for parallel in by_grid(scan) for stack in by_phase(parallel)]
    found = [_series(stack, facts, part if len(stacks) > 1 else None, rules) for part, stack in enumerate(stacks, 1)]
    return found, [_copy(path, original) for path, original in repeated.items()]


def _with_stand_in_uids(slices: Stack, facts: Facts, patient_id: str) -> tuple[Stack, Facts]:
    """Blanked UIDs are made from the pixels: the same on a resend, and never shared by two scans."""
    pixels = cache(pixel_digest)
    series_uid = facts.source_series_uid or derive_uid(
        "series", patient_id, sorted((s.sop_uid, pixels(s.path)) for s in slices)
    )
    slices = [
        s if s.sop_uid else replace(s, sop_uid=derive_uid(series_uid, pixels(s.path), _position_in_series(s)))
        for s in slices
    ]
    return slices, replace(facts, source_series_uid=series_uid, study_uid=facts.study_uid or derive_uid(series_uid))


def _position_in_series(source: SliceSource) -> object:
    """Nothing for Enhanced CT, whose frames share one UID."""
    return None if source.is_multiframe else (source.plane, source.labels, source.instance_number)


def _series(stack: Stack, uids: Facts, part: int | None, rules: Rules | None) -> tuple[Series, bool]:
    first = stack[0]
    if len(stack) > limits.MOST_SLICES:
        raise UnreadableError(f"{len(stack)} slices are over the limit of {limits.MOST_SLICES}")
    if len(stack) * first.pixels.rows * first.pixels.columns > limits.MOST_SERIES_PIXELS:
        raise UnreadableError(f"the series is over the limit of {limits.MOST_SERIES_PIXELS:,} pixels")
    with reopen(first.path) as file:
        header = file.header.frame(first.frame)
    facts = replace(
        read_facts(header),
        source_series_uid=uids.source_series_uid,
        study_uid=uids.study_uid,
        slice_count=len(stack),
        part=part,
    )
    frame_uid = usable_uid(header.text("FrameOfReferenceUID")) or derive_uid("frame", facts.source_series_uid)
    series = Series(facts, tuple(stack), frame_uid, header.text("PatientID") or facts.study_uid, untested_uses(header))
    return series, not rules or rules.match(header)
