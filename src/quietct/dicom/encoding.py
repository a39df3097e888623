"""Headers as encoded elements, so that what slices or frames have in common is encoded once."""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, format_number_as_ds

from quietct import __version__
from quietct.dicom.marks import PRODUCT
from quietct.dicom.uids import derive_uid

Encoded = dict[int, bytes]
"""Whole elements in explicit VR little endian, by tag. `a | b` overrides those of a."""

IMPLEMENTATION_CLASS_UID = derive_uid(PRODUCT)
_ITEM = b"\xfe\xff\x00\xe0"


def encode(dataset: Dataset) -> Encoded:
    return {int(element.tag): _write(element) for element in dataset}


def attributes(**values: object) -> Encoded:
    """By keyword. A tuple holds several values, and a list holds the encoded items of a sequence."""
    return {
        keyword_dict[key]: sequence(keyword_dict[key], value) if isinstance(value, list) else _attribute(key, value)
        for key, value in values.items()
    }


def sequence(tag: int, items: Iterable[Encoded | bytes]) -> bytes:
    contents = (item if isinstance(item, bytes) else joined(item) for item in items)
    return element(tag, "SQ", b"".join(_ITEM + struct.pack("<L", len(content)) + content for content in contents))


def element(tag: int, vr: str, value: bytes) -> bytes:
    if len(value) % 2:
        value += b"\0" if vr in ("UI", "OB", "UN") else b" "
    return _element_start(tag, vr, len(value)) + value


def joined(elements: Encoded) -> bytes:
    return b"".join(elements[tag] for tag in sorted(elements))


def code(value: str, scheme: str, meaning: str) -> list[Encoded]:
    return [attributes(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def start_of_pixels(vr: str, length: int) -> bytes:
    return _element_start(keyword_dict["FloatPixelData" if vr == "OF" else "PixelData"], vr, length)


def write_file(
    path: Path, sop_class_uid: str, sop_uid: str, header: Encoded, pixels: Iterable[bytes | memoryview] = ()
) -> None:
    """Never replaces a file. `pixels` is the whole Pixel Data element, in pieces."""
    meta = joined(
        attributes(
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=sop_class_uid,
            MediaStorageSOPInstanceUID=sop_uid,
            TransferSyntaxUID=ExplicitVRLittleEndian,
            ImplementationClassUID=IMPLEMENTATION_CLASS_UID,
            ImplementationVersionName=f"QUIETCT {__version__}"[:16],
        )
    )
    body = joined(header | attributes(SOPClassUID=sop_class_uid, SOPInstanceUID=sop_uid))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(bytes(128) + b"DICM" + _attribute("FileMetaInformationGroupLength", len(meta)) + meta + body)
        file.writelines(pixels)


@lru_cache(maxsize=1024)
def _attribute(keyword: str, value: object) -> bytes:
    vr, values = dictionary_VR(keyword), list(value) if isinstance(value, tuple) else [value]
    if vr == "DS" and value is not None:
        return element(keyword_dict[keyword], vr, _decimal_strings(values))  # type: ignore[arg-type]
    return _write(DataElement(keyword_dict[keyword], vr, values if len(values) > 1 else values[0]))


def _decimal_strings(numbers: Sequence[float]) -> bytes:
    return "\\".join(format_number_as_ds(float(number)).removesuffix(".0") for number in numbers).encode()


def _write(data_element: DataElement) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_data_element(buffer, data_element)
    return buffer.getvalue()


def _element_start(tag: int, vr: str, length: int) -> bytes:
    layout = "<HH2sxxL" if vr in EXPLICIT_VR_LENGTH_32 else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, vr.encode(), length)
