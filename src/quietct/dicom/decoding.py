"""Turns the pixel data of any common transfer syntax into stored values."""

import hashlib
import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import get_decoder

from quietct.dicom.files import DicomFile, NotDicomError, UnreadableError, open_dicom
from quietct.dicom.slices import PixelFormat
from quietct.dicom.syntaxes import CODECS, ENCAPSULATED_UNCOMPRESSED, NATIVE
from quietct.errors import QuietCTError

_ONE_FRAME_OF_WORDS = {
    "number_of_frames": 1,
    "samples_per_pixel": 1,
    "bits_allocated": 16,
    "bits_stored": 16,
    "pixel_representation": 0,
    "photometric_interpretation": "MONOCHROME2",
}
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}


@contextmanager
def reopen(path: Path) -> Iterator[DicomFile]:
    """A file that the scan found sound. Any fault from here on is an error that names it."""
    try:
        with open_dicom(path) as file:
            if file.damage or not file.pixel_span:
                raise NotDicomError
            yield file
    except NotDicomError:
        raise QuietCTError(f"{path.name} changed while it was being read") from None
    except OSError as error:
        raise QuietCTError(f"{path.name} cannot be read: {error.strerror}") from None


def pixel_digest(path: Path) -> str:
    with reopen(path) as file:
        start, end = file.pixel_span or (0, 0)
        file.stream.seek(start)
        hashed = hashlib.sha256()
        for position in range(start, end, 2**20):
            hashed.update(file.stream.read(min(2**20, end - position)))
    return hashed.hexdigest()


def check_decodable(file: DicomFile, pixels: PixelFormat, frame_count: int) -> None:
    start, end = file.pixel_span or (0, 0)
    if not file.is_encapsulated:  # Some gateways decompress and leave the old syntax in place.
        spare_bytes = end - start - 2 * pixels.rows * pixels.columns * frame_count
        if not 0 <= spare_bytes < 2 * min(pixels.rows, pixels.columns):
            raise UnreadableError("has pixel data whose length does not fit its matrix")
    elif end - start > frame_count * (8 * pixels.rows * pixels.columns + 2**16):
        raise UnreadableError("has far more compressed pixel data than its matrix can hold")
    elif file.syntax not in (*CODECS, uid.RLELossless, ENCAPSULATED_UNCOMPRESSED):
        name = uid.UID(file.syntax[:64]).name
        raise UnreadableError(f"is compressed in a transfer syntax that cannot be decoded: {name}")


def encoded_frames(file: DicomFile, pixels: PixelFormat) -> Iterator[bytes]:
    start, end = file.pixel_span or (0, 0)
    file.stream.seek(start)
    frame_bytes = 2 * pixels.rows * pixels.columns
    if not file.is_encapsulated:
        return (file.stream.read(frame_bytes) for _ in range((end - start) // frame_bytes))
    return generate_frames(file.stream, number_of_frames=int(file.header.number("NumberOfFrames") or 1))


def decoder_for(file: DicomFile) -> Callable[[bytes, PixelFormat], np.ndarray]:
    """A function from one frame's bytes to its stored values. It holds no file, so any thread may call it."""
    syntax = file.syntax if file.is_encapsulated or file.syntax in NATIVE else uid.ExplicitVRLittleEndian

    def decode(data: bytes, pixels: PixelFormat) -> np.ndarray:
        if syntax in CODECS:
            words = _decompress(data, CODECS[syntax], pixels)
        elif syntax == uid.RLELossless:
            words = _unpack_runs(data, pixels)
        else:
            words = np.frombuffer(data, ">u2" if syntax == uid.ExplicitVRBigEndian else "<u2")
        high_bit = pixels.bits_stored - 1 if syntax in CODECS else pixels.high_bit
        # The shifts drop junk outside the stored bits, and give the sign that the header states, not the codestream.
        aligned = words.astype(np.uint16).reshape(pixels.rows, pixels.columns) << (15 - high_bit)
        return aligned.view(np.int16 if pixels.is_signed else np.uint16) >> (16 - pixels.bits_stored)

    return decode


def _decompress(data: bytes, codec: str, pixels: PixelFormat) -> np.ndarray:
    # Decoders allocate what the codestream claims, and some paint the rest of a short one grey.
    if _coded_shape(data) != (pixels.rows, pixels.columns, 1) or b"\xff\xd9" not in data[-64:]:
        raise ValueError("the codestream is cut short or is of another matrix")
    words: np.ndarray = getattr(imagecodecs, codec)(data)
    return words


def _coded_shape(data: bytes) -> tuple[int, ...]:
    """Rows, columns and components, from the marker that starts a JPEG 2000 image or a JPEG frame."""
    if not data.startswith(b"\xff\xd8"):
        columns, rows, left, top, components = struct.unpack_from(">4L16xH", data, data.index(b"\xff\x4f\xff\x51") + 8)
        return rows - top, columns - left, components
    stream = io.BytesIO(data[2:])
    while True:
        marker, length = struct.unpack(">xBH", stream.read(4))
        if marker in _START_OF_FRAME:
            return struct.unpack(">xHHB", stream.read(6))
        stream.seek(max(length - 2, 0), io.SEEK_CUR)


def _unpack_runs(data: bytes, pixels: PixelFormat) -> np.ndarray:
    options: dict[str, Any] = {"rows": pixels.rows, "columns": pixels.columns, **_ONE_FRAME_OF_WORDS}
    return get_decoder(uid.RLELossless).as_array(encapsulate([data]), **options)[0]
