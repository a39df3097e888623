"""What every object that we derive from a series has in common."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path

from pydicom.datadict import keyword_dict

from quietct import __version__
from quietct.dicom.cleaning import cleaned, fitted
from quietct.dicom.decoding import reopen
from quietct.dicom.encoding import Encoded, attributes, code, element
from quietct.dicom.header import Header
from quietct.dicom.marks import PRODUCT
from quietct.dicom.options import ALL_OUTPUTS, OutputOptions
from quietct.dicom.series import Series
from quietct.dicom.slices import SliceSource
from quietct.dicom.uids import derive_uid

_PATIENT_AND_STUDY_GROUPS = (0x0010, 0x0012)
_PATIENT_AND_STUDY = {
    keyword_dict[keyword]
    for keyword in """
    SpecificCharacterSet TimezoneOffsetFromUTC StudyDate StudyTime StudyID StudyDescription AccessionNumber
    IssuerOfAccessionNumberSequence ReferringPhysicianName ReferringPhysicianIdentificationSequence
    ConsultingPhysicianName PhysiciansOfRecord NameOfPhysiciansReadingStudy ProcedureCodeSequence
    ReferencedStudySequence ReferencedPatientSequence AdmittingDiagnosesDescription AdmittingDiagnosesCodeSequence
    RequestingService ReasonForPerformedProcedureCodeSequence AdmissionID IssuerOfAdmissionIDSequence
    """.split()  # noqa: SIM905
}
_REQUIRED_EVEN_IF_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
EQUIPMENT = attributes(
    Manufacturer=PRODUCT, ManufacturerModelName=PRODUCT, DeviceSerialNumber="none", SoftwareVersions=__version__
)
_PROCESSING_SOURCE = code("121322", "DCM", "Source image for image processing operation")


@dataclass(frozen=True)
class Written:
    series_uid: str
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Derivation:
    """One piece of work on one series."""

    source: Series
    options: OutputOptions
    recipe: object
    """The settings, weights and back end, for the UIDs."""

    @cached_property
    def header(self) -> Header:
        first = self.source.slices[0]
        with reopen(first.path) as file:
            return file.header.frame(first.frame)

    def series_uid(self, output: str, content: object) -> str:
        """`content` is a digest of the pixels or values, so that different ones never share a UID."""
        return self.uid(self.source.identity, __version__, self.recipe, output, self._series_number(output), content)

    def uid(self, *parts: object) -> str:
        return derive_uid(*parts, root=self.options.uid_root)

    @cached_property
    def patient_and_study(self) -> Encoded:
        tags = [
            tag for tag in self.header.elements if tag in _PATIENT_AND_STUDY or tag >> 16 in _PATIENT_AND_STUDY_GROUPS
        ]
        blank = attributes(**dict.fromkeys(_REQUIRED_EVEN_IF_EMPTY))
        return blank | cleaned(self.header, tags) | attributes(StudyInstanceUID=self.source.facts.study_uid)

    @cached_property
    def now(self) -> datetime:
        """In the time zone that the header states for all its times."""
        match = re.fullmatch(r"([-+])([01]\d)([0-5]\d)", self.header.text("TimezoneOffsetFromUTC"))
        sign = -1 if match and match[1] == "-" else 1
        return datetime.now(timezone(sign * timedelta(hours=int(match[2]), minutes=int(match[3]))) if match else None)

    def new_series(self, output: str, series_uid: str, title: str) -> Encoded:
        """The attributes of a new series in the source's study. Its description is the title, then the source's."""
        date, time = self.now.strftime("%Y%m%d"), self.now.strftime("%H%M%S")
        part = f"part {self.source.facts.part}" if self.source.facts.part else ""
        description = " - ".join(filter(None, (title, part, " ".join(self.header.texts("SeriesDescription")))))
        tag = keyword_dict["SeriesDescription"]
        return {
            **self.patient_and_study,
            tag: element(tag, "LO", fitted(description, self.header, 64)),
            **attributes(SeriesInstanceUID=series_uid, SeriesNumber=self._series_number(output)),
            **attributes(SeriesDate=date, ContentDate=date, InstanceCreationDate=date),
            **attributes(SeriesTime=time, ContentTime=time, InstanceCreationTime=time),
        }

    def _series_number(self, output: str) -> int:
        facts = self.source.facts
        usual = (
            1000 * (ALL_OUTPUTS.index(output) + 1)
            + abs(facts.series_number or 0) % 10**9
            + 100 * ((facts.part or 1) - 1)
        )
        return self.options.series_numbers.get(output, usual)


def source_image(source: SliceSource, is_pixel_for_pixel: bool = True) -> Encoded:
    frame = attributes(ReferencedFrameNumber=source.frame) if source.is_multiframe else {}
    return frame | attributes(
        ReferencedSOPClassUID=source.sop_class_uid,
        ReferencedSOPInstanceUID=source.sop_uid,
        PurposeOfReferenceCodeSequence=_PROCESSING_SOURCE,
        SpatialLocationsPreserved="YES" if is_pixel_for_pixel else "NO",
    )


def referenced_instances(series: Series) -> list[Encoded]:
    instances = dict.fromkeys((source.sop_class_uid, source.sop_uid) for source in series.slices)
    return [attributes(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=uid) for sop_class, uid in instances]


def plain(text: str, length: int) -> str:
    """Our own text in ASCII, which is valid in every character set that a source may bring."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[^ -\[\]-}]", "?", " ".join(letters.split()))[:length].strip()
