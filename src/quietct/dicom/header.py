"""Tolerant access to a header: a value that is missing, empty or malformed reads as absent, and never raises."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.valuerep import TEXT_VR_DELIMS
from pydicom.values import convert_SQ

Element = DataElement | RawDataElement

UNDEFINED_LENGTH = 0xFFFFFFFF
_FLATTENED_GROUPS = (
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
    "FrameContentSequence",
    "FrameAnatomySequence",
    "CardiacSynchronizationSequence",
    "RespiratorySynchronizationSequence",
    "CTImageFrameTypeSequence",
    "CTAcquisitionDetailsSequence",
    "CTReconstructionSequence",
    "CTXRayDetailsSequence",
    "CTExposureSequence",
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
)


class Header:
    """Elements by tag, left as the bytes that were read: pydicom's conversion is slow, and raises on bad values."""

    def __init__(self, elements: dict[int, Element], parent: "Header | None" = None) -> None:
        self.elements, self._parent = elements, parent

    @classmethod
    def of(cls, dataset: Dataset, parent: "Header | None" = None) -> "Header":
        return cls({int(tag): element for tag, element in dataset.items() if not _is_cut_short(element)}, parent)

    def __contains__(self, keyword: str) -> bool:
        return keyword_dict[keyword] in self.elements

    @cached_property
    def encodings(self) -> list[str]:
        if self._parent and "SpecificCharacterSet" not in self:
            return self._parent.encodings
        terms = self.bytes_of(keyword_dict["SpecificCharacterSet"]).decode("latin-1").split("\\")
        with suppress(LookupError, ValueError):
            return convert_encodings([term.strip("\0 ") for term in terms])
        return ["latin-1"]

    def bytes_of(self, tag: int) -> bytes:
        element = self.elements.get(tag)
        return element.value if element is not None and isinstance(element.value, bytes) else b""

    def text(self, keyword: str) -> str:
        value = self.bytes_of(keyword_dict[keyword])
        is_plain = value.isascii() and b"\x1b" not in value
        return (value.decode() if is_plain else self.decode(value)).strip("\0 ")

    def decode(self, value: bytes) -> str:
        with suppress(LookupError, ValueError):
            return decode_bytes(value, self.encodings, TEXT_VR_DELIMS)
        return value.decode("latin-1")

    def texts(self, keyword: str) -> tuple[str, ...]:
        text = self.text(keyword)
        return tuple(value.strip("\0 ") for value in text.split("\\")) if text else ()

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """The values of a DS or IS attribute. Some exports write them with a decimal comma."""
        try:
            numbers = tuple(float(value.replace(",", ".")) for value in self.texts(keyword))
        except ValueError:
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def unsigned(self, keyword: str) -> int | None:
        """The value of a US or UL attribute."""
        element = self.elements.get(keyword_dict[keyword])
        if not isinstance(element, RawDataElement) or not element.value or len(element.value) not in (2, 4):
            return None
        return int.from_bytes(element.value, "little" if element.is_little_endian else "big")

    def items(self, keyword: str | int) -> list["Header"]:
        element = self.elements.get(keyword_dict[keyword] if isinstance(keyword, str) else keyword)
        datasets: Iterable[Dataset] = ()
        if isinstance(element, DataElement) and element.VR == "SQ":
            datasets = element.value
        elif isinstance(element, RawDataElement) and element.value:
            is_unknown = element.VR == "UN"  # The content of UN is always implicit little endian.
            with suppress(Exception):
                datasets = convert_SQ(
                    element.value, element.is_implicit_VR or is_unknown, element.is_little_endian or is_unknown
                )
        return [Header.of(dataset, self) for dataset in datasets]

    @cached_property
    def _functional_groups(self) -> tuple[dict[int, Element], list["Header"]]:
        shared = self.elements | _flattened(self.items("SharedFunctionalGroupsSequence"))
        return shared, self.items("PerFrameFunctionalGroupsSequence")

    @property
    def described_frames(self) -> int:
        return len(self._functional_groups[1]) or 1

    def frame(self, number: int) -> "Header":
        """The header as it applies to one frame, from 1: Enhanced CT's functional groups come to the top level."""
        if "PerFrameFunctionalGroupsSequence" not in self:
            return self
        shared, per_frame = self._functional_groups
        return Header(shared | _flattened(per_frame[number - 1 : number]))


def _is_cut_short(element: Element) -> bool:
    return isinstance(element, RawDataElement) and len(element.value or b"") < element.length < UNDEFINED_LENGTH


def _flattened(groups: list[Header]) -> dict[int, Element]:
    elements: dict[int, Element] = {}
    for group in groups:
        elements |= group.elements
        for keyword in _FLATTENED_GROUPS:
            for item in group.items(keyword)[:1]:
                elements |= item.elements
    return elements


def standard_vr(tag: int) -> str | None:
    """None for a private or unknown attribute."""
    try:
        return dictionary_VR(tag)
    except KeyError:
        return None
