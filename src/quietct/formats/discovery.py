"""Sorts the files of a folder tree into scans, what is left out, and what is ignored."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quietct import dicom
from quietct.errors import QuietCTError
from quietct.formats.dicom_scan import DicomScan, describe_facts
from quietct.formats.hounsfield import NotOurJob
from quietct.formats.image_file import ImageFile, image_suffix
from quietct.formats.scan import Scan


@dataclass(frozen=True)
class LeftOut:
    status: str
    reason: str
    paths: Sequence[Path]
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    root: Path
    scans: list[Scan]
    left_out: list[LeftOut]
    ignored: list[dicom.IgnoredFile]
    identifiers: frozenset[str]
    """The patients' names, IDs and birth dates, so that paths can be cleared of them."""


def discover(
    path: Path, *, rules: Path | None = None, accept_denoised: bool = False, exclude: Collection[Path] = ()
) -> Contents:
    inventory = dicom.find_series(path, rules=rules, accept_denoised=accept_denoised, exclude=exclude)
    scans: list[Scan] = [DicomScan(series) for series in inventory.series]
    left_out = [
        LeftOut(item.status, item.reason, item.paths, describe_facts(item.facts)) for item in inventory.left_out
    ]
    ignored = []
    for file in inventory.ignored:
        if file.is_dicom or not image_suffix(file.path) or file.path.name.startswith("._") or not file.path.is_file():
            ignored.append(file)
            continue
        try:
            image = ImageFile(file.path)
            if image.denoised_by_us and not accept_denoised:
                raise NotOurJob(f"{file.path.name}: already denoised by quietct")
            scans.append(image)
        except QuietCTError as error:
            left_out.append(LeftOut("skipped" if isinstance(error, NotOurJob) else "failed", str(error), [file.path]))
        except OSError as error:
            left_out.append(LeftOut("failed", f"{file.path.name}: {error.strerror}", [file.path]))
    return Contents(path if path.is_dir() else path.parent, scans, left_out, ignored, inventory.identifiers)


def find_scans(path: Path, *, accept_denoised: bool = False) -> list[Scan]:
    """The DICOM CT series and the NIfTI and NRRD files in a folder tree, or one file. No pixels are read.

    Files that share a name, as in case1/ct.nii and case2/ct.nii, are named by their whole relative path.
    """
    contents = discover(Path(path), accept_denoised=accept_denoised)
    for item in contents.left_out:
        if item.status == "failed" or not contents.scans:
            raise QuietCTError(f"{path}: {item.reason}")
    if not contents.scans:
        raise QuietCTError(f"{path}: holds no CT series, NIfTI file or NRRD file")
    names = Counter(scan.name.casefold() for scan in contents.scans if isinstance(scan, ImageFile))
    return [
        ImageFile(scan.path, "_".join(scan.path.relative_to(contents.root).parts).replace(".", "_"))
        if isinstance(scan, ImageFile) and names[scan.name.casefold()] > 1
        else scan
        for scan in contents.scans
    ]
