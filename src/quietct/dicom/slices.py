"""What is kept of each slice's header: where it lies, how it is stored, and which acquisition it is from."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydicom.uid import CTImageStorage, EnhancedCTImageStorage

from quietct.dicom import limits
from quietct.dicom.files import DicomFile, UnreadableError, is_ct_class
from quietct.dicom.header import Header
from quietct.dicom.syntaxes import ALWAYS_LOSSY, USUALLY_LOSSY
from quietct.dicom.uids import usable_uid

_BINARY_PHASE_LABELS = ("TemporalPositionIndex", "NominalPercentageOfCardiacPhase", "FrameAcquisitionNumber")
_PHASE_LABELS = ("TemporalPositionIdentifier", "StackID", "AcquisitionNumber")
PHASE_LABEL_COUNT = len(_BINARY_PHASE_LABELS) + len(_PHASE_LABELS)
_OTHER_LABELS = (
    "TriggerTime",
    "ConvolutionKernel",
    "KVP",
    "SeriesDescription",
    "ContrastBolusAgent",
    "FrameOfReferenceUID",
    "SliceThickness",
)
"""Thickness is last, as it alone may change from one slice to the next."""


class Plane(NamedTuple):
    position_mm: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing_mm: tuple[float, float]
    thickness_mm: float | None


class PixelFormat(NamedTuple):
    rows: int
    columns: int
    bits_stored: int
    high_bit: int
    is_signed: bool
    slope: float
    intercept: float
    padding: tuple[int, int] | None
    """The lowest and highest stored value that the header calls padding."""


@dataclass(frozen=True, slots=True)
class SliceSource:
    path: Path
    frame: int
    """From 1."""
    sop_uid: str
    sop_class_uid: str
    plane: Plane
    pixels: PixelFormat
    labels: tuple[object, ...]
    """Values that can tell phases apart, the most telling first."""
    time: str
    instance_number: float | None
    was_lossy: bool

    @property
    def is_multiframe(self) -> bool:
        return self.sop_class_uid != CTImageStorage


def read_slice(path: Path, file: DicomFile, header: Header, frame: int) -> SliceSource:
    return SliceSource(
        path,
        frame,
        sop_uid_of(file),
        _ct_class_of(file),
        _read_plane(header),
        _read_pixel_format(header),
        (
            *map(header.unsigned, _BINARY_PHASE_LABELS),
            *(header.number(keyword) or header.text(keyword) for keyword in _PHASE_LABELS + _OTHER_LABELS),
        ),
        header.text("FrameAcquisitionDateTime") or header.text("AcquisitionTime") or header.text("ContentTime"),
        header.number("InstanceNumber"),
        _was_lossy(header, file.syntax),
    )


def sop_uid_of(file: DicomFile) -> str:
    return usable_uid(file.header.text("SOPInstanceUID") or file.meta.text("MediaStorageSOPInstanceUID"))


def sop_class_of(file: DicomFile) -> str:
    return file.header.text("SOPClassUID") or file.meta.text("MediaStorageSOPClassUID")


def _ct_class_of(file: DicomFile) -> str:
    if is_ct_class(stated := sop_class_of(file)):
        return stated
    return EnhancedCTImageStorage if "PerFrameFunctionalGroupsSequence" in file.header else CTImageStorage


def _was_lossy(header: Header, syntax: str) -> bool:
    stated = header.text("LossyImageCompression")
    return stated == "01" or syntax in ALWAYS_LOSSY or (syntax in USUALLY_LOSSY and stated != "00")


def _read_plane(header: Header) -> Plane:
    position, orientation = header.numbers("ImagePositionPatient"), header.numbers("ImageOrientationPatient")
    spacing, thickness = header.numbers("PixelSpacing"), header.number("SliceThickness")
    if len(position) != 3 or max(map(abs, position)) > limits.FARTHEST_POSITION_MM:
        raise UnreadableError("has no usable position in the patient")
    if len(orientation) != 6 or not _is_orthonormal(orientation[:3], orientation[3:]):
        raise UnreadableError("has no usable orientation in the patient")
    finest, coarsest = limits.PIXEL_SPACING_MM
    if len(spacing) not in (1, 2) or not all(finest <= mm <= coarsest for mm in spacing):
        raise UnreadableError(f"has no pixel spacing between {finest} and {coarsest} mm")
    return Plane(position, orientation, (spacing[0], spacing[-1]), thickness if thickness and thickness > 0 else None)


def _is_orthonormal(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    errors = (math.hypot(*a) - 1, math.hypot(*b) - 1, sum(x * y for x, y in zip(a, b, strict=True)))
    return all(abs(error) < 0.01 for error in errors)


def _read_pixel_format(header: Header) -> PixelFormat:
    rows, columns = header.unsigned("Rows"), header.unsigned("Columns")
    if not rows or not columns:
        raise UnreadableError("does not state its matrix")
    if max(rows, columns) > limits.MOST_ROWS_OR_COLUMNS:
        raise UnreadableError(f"has a matrix of {rows} x {columns}, over the limit of {limits.MOST_ROWS_OR_COLUMNS}")
    bits = header.unsigned("BitsStored") or 16
    if header.unsigned("BitsAllocated") != 16 or bits > 16:
        raise UnreadableError("does not have the 16 bits a pixel that CT requires")
    slope, intercept = header.number("RescaleSlope"), header.number("RescaleIntercept")
    if not header.text("RescaleSlope"):
        slope = 1.0
    if slope is None or intercept is None or not 1e-3 <= abs(slope) <= 1e3 or abs(intercept) > 1e6:
        raise UnreadableError("has no usable rescale slope and intercept")
    high_bit, is_signed = header.unsigned("HighBit") or 0, header.unsigned("PixelRepresentation") == 1
    # The padding's own VR is often wrong, so its 16 bits are read as the pixels' are.
    words = [
        word for key in ("PixelPaddingValue", "PixelPaddingRangeLimit") if (word := header.unsigned(key)) is not None
    ]
    values = [word - 2**16 if is_signed and word >= 2**15 else word for word in words if word < 2**16]
    padding = (min(values), max(values)) if values else None
    high_bit = high_bit if bits <= high_bit < 16 else bits - 1
    return PixelFormat(rows, columns, bits, high_bit, is_signed, slope, intercept, padding)
