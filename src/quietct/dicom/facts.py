"""What may be said about a series in results and logs: nothing here identifies the patient."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from quietct.dicom.header import Header
from quietct.dicom.marks import denoiser_of
from quietct.dicom.uids import usable_uid
from quietct.privacy import PatientMask

_LONGEST_TEXT = 128
_LONGEST_IDENTIFIER = 256


@dataclass(frozen=True)
class Facts:
    """Text that the header lacks is empty."""

    source_series_uid: str = ""
    study_uid: str = ""
    study_time: str | None = None
    """ISO 8601, in the scanner's local time."""
    modality: str = ""
    scanner: str = ""
    protocol: str = ""
    kernel: str = ""
    description: str = ""
    series_number: int | None = None
    slice_count: int = 0
    part: int | None = None
    """From 1, where one series UID holds several phases or stacks."""
    denoiser: str | None = None
    """Set if quietct denoised this series."""


def identifiers_of(header: Header) -> list[str]:
    texts = map(header.text, ("PatientName", "PatientID", "PatientBirthDate"))
    return [text[:_LONGEST_IDENTIFIER] for text in texts if text]


def read_facts(header: Header) -> Facts:
    mask = PatientMask(identifiers_of(header), shortest=3)

    def typed_by_staff(keyword: str) -> str:
        return mask(_printable(header.text(keyword)))

    unit = header.text("DeviceSerialNumber") or header.text("StationName")
    number = header.number("SeriesNumber")
    return Facts(
        source_series_uid=usable_uid(header.text("SeriesInstanceUID")),
        study_uid=usable_uid(header.text("StudyInstanceUID")),
        study_time=_study_time(header),
        modality=_printable(header.text("Modality")),
        scanner=_printable(f"{header.text('Manufacturer')} {header.text('ManufacturerModelName')} {unit}"),
        protocol=typed_by_staff("ProtocolName"),
        kernel=_printable(" ".join(header.texts("ConvolutionKernel"))),
        description=typed_by_staff("SeriesDescription"),
        series_number=int(number) if number is not None and abs(number) < 2**31 else None,
        denoiser=denoiser_of(header),
    )


def _printable(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text[:_LONGEST_TEXT]).split())


def read_date(header: Header, keyword: str) -> datetime | None:
    if match := re.fullmatch(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)", header.text(keyword)):
        with suppress(ValueError):
            return datetime(int(match[1]), int(match[2]), int(match[3]))
    return None


def _study_time(header: Header) -> str | None:
    for level in ("Study", "Series", "Acquisition"):
        if date := read_date(header, f"{level}Date"):
            digits = header.text(f"{level}Time").replace(":", "").partition(".")[0].ljust(6, "0")
            with suppress(ValueError):
                date = date.replace(hour=int(digits[:2]), minute=int(digits[2:4]), second=int(digits[4:]))
            return date.isoformat()
    return None
