"""Opens a DICOM file as far as its pixels, and trusts no length that the file states."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from quietct.dicom import limits
from quietct.dicom.header import UNDEFINED_LENGTH, Header

# pydicom quotes the values that it dislikes, and those can be patient data. Faults that matter are reported by us.
warnings.filterwarnings("ignore", module=r"pydicom\.(charset|filereader|valuerep|dataelem)")

_PIXEL_DATA = 0x7FE00010
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_CT_CLASSES = "1.2.840.10008.5.1.4.1.1.2"


class NotDicomError(Exception):
    """The file is of another format."""


class UnreadableError(Exception):
    """Why a file cannot be used, worded to follow its name."""


@dataclass(frozen=True)
class DicomFile:
    meta: Header
    header: Header
    """Everything before the pixels, or as much of it as could be read."""
    syntax: str
    stream: BinaryIO
    pixel_span: tuple[int, int] | None
    """Where the pixel data start and end in `stream`."""
    is_encapsulated: bool
    damage: str | None


def is_ct_class(sop_class_uid: str) -> bool:
    return sop_class_uid in (_CT_CLASSES, f"{_CT_CLASSES}.1", f"{_CT_CLASSES}.2")


class _HeaderStream:
    """Never reads past the header limit, whatever length an element claims."""

    def __init__(self, stream: BinaryIO) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if self.tell() + size > limits.MOST_HEADER_BYTES:
            raise UnreadableError(f"is damaged, or its header is over the limit of {limits.MOST_HEADER_BYTES >> 20} MB")
        return self._read(size)


@contextmanager
def open_dicom(path: Path) -> Iterator[DicomFile]:
    with path.open("rb") as file:
        start = file.read(132)
        has_magic = start[128:] == b"DICM" or start[:4] == b"DICM"
        if not has_magic and start[:2] not in _FIRST_GROUPS:
            raise NotDicomError
        file.seek(132 if start[128:] == b"DICM" else 4 if has_magic else 0)
        opened = _parse(file)
        identifying = ("SOPClassUID", "Modality", "SeriesInstanceUID")
        if not (has_magic or "TransferSyntaxUID" in opened.meta or any(key in opened.header for key in identifying)):
            raise NotDicomError
        yield opened


def _parse(stream: BinaryIO) -> DicomFile:
    meta, header, syntax, span, length, damage = Header({}), Header({}), "", None, None, None
    try:
        meta = Header.of(read_dataset(_guarded(stream), False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
        read_dataset(_guarded(stream), True, True, stop_when=_is_past_command)
        syntax = meta.text("TransferSyntaxUID") or _guess_syntax(stream)
        if syntax == DeflatedExplicitVRLittleEndian:
            stream = _inflate(stream)
        # Two steps: damage further on leaves the series known, and other objects' bulk data are never read.
        header, length = _read_until(stream, syntax, 0x00210000, header)
        sop_class = header.text("SOPClassUID") or meta.text("MediaStorageSOPClassUID")
        if is_ct_class(sop_class) or not sop_class.startswith("1.2.840.10008."):
            header, length = _read_until(stream, syntax, _PIXEL_DATA, header)
            span = _pixel_span(stream, length)
    except UnreadableError as error:
        damage = str(error)
    except Exception:  # pydicom raises nearly anything on damaged bytes.
        damage = "has a damaged header"
    return DicomFile(meta, header, syntax, stream, span, length == UNDEFINED_LENGTH, damage)


def _is_past_command(tag: BaseTag, _vr: str | None, length: int) -> bool:
    """Some receivers store the network command before the data set."""
    return tag >> 16 != 0 or (tag == 0 and length == 0)


def _guarded(stream: BinaryIO) -> BinaryIO:
    return cast(BinaryIO, _HeaderStream(stream))


def _read_until(stream: BinaryIO, syntax: str, end_tag: int, so_far: Header) -> tuple[Header, int | None]:
    """The header with the elements before `end_tag` added, and the length of the pixel data if they come next."""
    pixel_length = None

    def is_end(tag: BaseTag, _vr: str | None, length: int) -> bool:
        nonlocal pixel_length
        number = int(tag)
        pixel_length = length if number == _PIXEL_DATA else None
        return number >= end_tag or number == 0  # A copy that was interrupted often ends in zeros.

    is_implicit, is_little = syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian
    dataset = read_dataset(_guarded(stream), is_implicit, is_little, stop_when=is_end)
    return Header(so_far.elements | Header.of(dataset).elements), pixel_length


def _guess_syntax(stream: BinaryIO) -> str:
    """Only byte order is needed: pydicom tells implicit from explicit VR by itself."""
    first = stream.read(2)
    stream.seek(-len(first), io.SEEK_CUR)
    return ExplicitVRBigEndian if first == b"\x00\x08" else ExplicitVRLittleEndian


def _inflate(stream: BinaryIO) -> BinaryIO:
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO()
    while not inflater.eof and (chunk := stream.read(2**14)):
        inflated.write(inflater.decompress(chunk))
        if inflated.tell() > limits.MOST_INFLATED_BYTES:
            raise UnreadableError(f"inflates to more than the limit of {limits.MOST_INFLATED_BYTES >> 20} MB")
    inflated.seek(0)
    return inflated


def _pixel_span(stream: BinaryIO, length: int | None) -> tuple[int, int]:
    if length is None:
        raise UnreadableError("is cut short or damaged: it has no pixel data")
    element = stream.tell()
    start = element + (12 if stream.read(6)[4:] in (b"OB", b"OW", b"UN") else 8)
    size = stream.seek(0, io.SEEK_END)
    if size > limits.MOST_FILE_BYTES:
        raise UnreadableError(f"is larger than the limit of {limits.MOST_FILE_BYTES >> 30} GB")
    end = _end_of_fragments(stream, start, size) if length == UNDEFINED_LENGTH else start + length
    if end > size:
        raise UnreadableError("is cut short: its pixel data are incomplete")
    return start, end


def _end_of_fragments(stream: BinaryIO, position: int, size: int) -> int:
    while position + 8 <= size:
        stream.seek(position)
        group, element, length = struct.unpack("<HHL", stream.read(8))
        if (group, element) == (0xFFFE, 0xE0DD):
            break
        if (group, element) != (0xFFFE, 0xE000):
            raise UnreadableError("has damaged pixel data")
        position += 8 + length
    return position + 8
