"""Reads the header of each file, and sorts the files by the series that they claim."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from pydicom.uid import MediaStorageDirectoryStorage

from quietct.dicom import limits
from quietct.dicom.decoding import check_decodable
from quietct.dicom.facts import Facts, identifiers_of, read_facts
from quietct.dicom.files import DicomFile, NotDicomError, UnreadableError, open_dicom
from quietct.dicom.header import Header
from quietct.dicom.rules import Rules
from quietct.dicom.selection import reason_to_skip
from quietct.dicom.series import IgnoredFile
from quietct.dicom.slices import SliceSource, read_slice, sop_class_of, sop_uid_of
from quietct.dicom.uids import is_placeholder

NOT_DICOM = "not DICOM"
_SERIES_UID_TAG = 0x0020000E
_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID")
_IDENTITY_WITHOUT_UID = (
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "FrameOfReferenceUID", "PatientBirthDate", "PatientSex"),
    *("SeriesNumber", "SeriesDate", "SeriesTime", "SeriesDescription", "ProtocolName", "ConvolutionKernel"),
    *("Modality", "Manufacturer", "ManufacturerModelName", "DeviceSerialNumber"),
    *("StudyDescription", "PatientAge", "PatientWeight", "PatientPosition"),
)


class Fault(NamedTuple):
    cause: str
    sop_uid: str = ""
    traits: Mapping[str, str] = MappingProxyType({})
    """Those of a stray that could still be read."""


@dataclass
class Group:
    """The files that claim to be one series."""

    slices: list[SliceSource] = field(default_factory=list)
    faults: dict[Path, Fault] = field(default_factory=dict)
    skipped: dict[str, tuple[Facts, list[Path]]] = field(default_factory=dict)
    """By reason."""
    facts: Facts | None = None
    """From the first file that is our job."""
    matches_rules: bool = True
    traits: dict[str, str] = field(default_factory=dict)
    """From the same file: the attributes by which one series differs from another."""


@dataclass
class Scan:
    rules: Rules | None
    accept_denoised: bool
    groups: dict[Hashable, Group] = field(default_factory=dict)
    ignored: list[IgnoredFile] = field(default_factory=list)
    strays: dict[Path, Fault] = field(default_factory=dict)
    """Files too damaged to name their series, with what is wrong."""
    identifiers: set[str] = field(default_factory=set)

    def add(self, path: Path) -> None:
        try:
            if path.is_file():  # Opening a pipe would wait for ever.
                with open_dicom(path) as file:
                    self._add_dicom(path, file)
            else:
                self.ignored.append(IgnoredFile(path, "not a regular file" if path.exists() else "a broken link"))
        except NotDicomError:
            self.ignored.append(IgnoredFile(path, NOT_DICOM))
        except OSError as error:
            self.strays[path] = Fault(f"cannot be read: {error.strerror}")

    def _add_dicom(self, path: Path, file: DicomFile) -> None:
        header, sop_class = file.header, sop_class_of(file)
        self.identifiers.update(identifiers_of(header))
        if sop_class == MediaStorageDirectoryStorage or "FileSetID" in header:
            self.ignored.append(IgnoredFile(path, "a DICOMDIR: an index, not an image", is_dicom=True))
            return
        is_known = header.text("Modality") or sop_class or not file.damage
        reason = reason_to_skip(header, sop_class, self.accept_denoised) if is_known else None
        if file.damage and not reason and not any(tag >= _SERIES_UID_TAG for tag in header.elements):
            self.strays[path] = Fault(file.damage, sop_uid_of(file), _traits(header))
            return
        group = self.groups.setdefault(_identity(path, header), Group())
        try:
            reasons = [reason] if reason else self._add_frames(path, file, group)
        except UnreadableError as error:
            group.faults[path], reasons = Fault(str(error), sop_uid_of(file)), []
        if group.facts is None and (group.slices or group.faults):
            group.facts, group.matches_rules = read_facts(header), not self.rules or self.rules.match(header.frame(1))
            group.traits = _traits(header)
        for reason in dict.fromkeys(reasons):
            if reason not in group.skipped:
                group.skipped[reason] = read_facts(header), []
            group.skipped[reason][1].append(path)

    def _add_frames(self, path: Path, file: DicomFile, group: Group) -> list[str]:
        """Adds the frames that are our job to the group, and gives the reasons for skipping the others."""
        count = int(file.header.number("NumberOfFrames") or 1)
        if count > limits.MOST_SLICES:
            raise UnreadableError(f"claims {count} frames, over the limit of {limits.MOST_SLICES} slices")
        if file.damage:
            raise UnreadableError(file.damage)
        if file.header.described_frames != count:
            raise UnreadableError("does not give a position for each of its frames")
        reasons, slices = [], []
        for number in range(1, count + 1):
            frame = file.header.frame(number)
            if frame is not file.header and (reason := reason_to_skip(frame, sop_class_of(file), self.accept_denoised)):
                reasons.append(reason)
            else:
                slices.append(read_slice(path, file, frame, number))
        if slices:
            check_decodable(file, slices[0].pixels, count)
        group.slices += slices
        return reasons


def _traits(header: Header) -> dict[str, str]:
    return {keyword: text for keyword in _IDENTITY + _IDENTITY_WITHOUT_UID if (text := header.text(keyword))}


def _identity(path: Path, header: Header) -> Hashable:
    """Where an anonymiser blanked the series UID, anything else that can tell two scans apart stands in for it."""
    identity = tuple(map(header.text, _IDENTITY))
    if not is_placeholder(header.text("SeriesInstanceUID")):
        return identity
    return identity, path.parent, *map(header.text, _IDENTITY_WITHOUT_UID)
