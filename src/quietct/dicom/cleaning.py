"""Carries a source's attributes over: private ones go, and what an archive could reject is mended or emptied."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache

import numpy as np
from pydicom.charset import encode_string
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, format_number_as_ds

from quietct.dicom.encoding import Encoded, element, sequence
from quietct.dicom.header import Header, standard_vr

_LONGEST = {"AE": 16, "SH": 16, "LO": 64, "ST": 1024, "LT": 10240}
_WORD_BYTES = {"AT": 2, "US": 2, "SS": 2, "OW": 2, "UL": 4, "SL": 4, "FL": 4, "OF": 4, "OL": 4, "FD": 8, "OD": 8}
_NEVER_CHANGED = {keyword_dict[key] for key in ("PatientID", "IssuerOfPatientID", "AccessionNumber", "StudyID")}
"""An archive files the study by these, so a shortened one could reach another patient's record."""
_ENUMERATED = {keyword_dict["PatientSex"]: (b"M", b"F", b"O"), keyword_dict["Laterality"]: (b"L", b"R")}
_DEEPEST_NESTING = 16


def cleaned(header: Header, tags: Iterable[int] | None = None, depth: int = 0) -> Encoded:
    encoded = {}
    for tag in header.elements if tags is None else tags:
        source, vr = header.elements.get(tag), _vr_to_write(tag)
        if source is None or vr is None or depth > _DEEPEST_NESTING:
            continue
        if vr == "SQ":
            if items := [item for each in header.items(tag) if (item := cleaned(each, depth=depth + 1))]:
                encoded[tag] = sequence(tag, items)
        elif isinstance(source, RawDataElement) and _is_alike(source.VR, vr):
            value = header.bytes_of(tag)
            if vr in _LONGEST and len(value) > _LONGEST[vr] and tag not in _NEVER_CHANGED:
                texts = _texts(header.decode(value).rstrip("\0 "), vr)
                if max(map(len, texts)) > _LONGEST[vr]:  # The limit counts characters, and some take several bytes.
                    value = b"\\".join(fitted(text, header, _LONGEST[vr]) for text in texts)
            if len(value) < 2**16 - 1 or vr in EXPLICIT_VR_LENGTH_32:
                written_vr = "SS" if (source.VR, vr) == ("SS", "US") and standard_vr(tag) != vr else vr
                encoded[tag] = _mended(tag, written_vr, value, source.is_little_endian)
    return encoded


def fitted(text: str, header: Header, most_bytes: int) -> bytes:
    """As much of a text as fits, in the header's character set."""
    text = text[:most_bytes].replace("\ufffd", "?")
    while len(encoded := encode_string(text, header.encodings) if text else b"") > most_bytes:
        text = text[:-1]
    return encoded


def _texts(text: str, vr: str) -> list[str]:
    return [text] if vr in ("ST", "LT") else text.split("\\")


@cache
def _vr_to_write(tag: int) -> str | None:
    vr = None if tag & 0x10000 or not tag & 0xFFFF else standard_vr(tag)
    return None if vr in (None, "NONE") else "OW" if "OW" in str(vr) else str(vr)[:2]


def _is_alike(stated_vr: str | None, vr: str) -> bool:
    """Whether bytes written as one VR mean the same under the other."""
    return stated_vr in (None, "UN", vr) or _WORD_BYTES.get(str(stated_vr)) == _WORD_BYTES.get(vr)


@lru_cache(maxsize=1024)
def _mended(tag: int, vr: str, value: bytes, is_little_endian: bool) -> bytes:
    if size := _WORD_BYTES.get(vr):
        words = np.frombuffer(b"" if len(value) % size else value, f"u{size}")
        value = (words if is_little_endian else words.byteswap()).tobytes()
    elif mend := _MENDERS.get(vr):
        values = [mend(text.strip("\0 ")) for text in value.decode("latin-1").split("\\")]
        value = b"" if None in values else "\\".join(map(str, values)).encode()
    elif vr not in ("OB", "UN"):
        value = value.rstrip(b"\0 ")
    return element(tag, vr, value if value in _ENUMERATED.get(tag, (value,)) else b"")


def _matching(pattern: str, text: str) -> str | None:
    return text if re.fullmatch(pattern, text, re.ASCII) else None


def _date(text: str) -> str | None:
    with suppress(ValueError):
        return date.fromisoformat(_matching(r"[12]\d{7}", re.sub("[-./]", "", text)) or "").strftime("%Y%m%d")
    return None


def _decimal(text: str) -> str | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace(",", "."))):
            return _matching(r"[-+.eE\d]{1,16}", text) or format_number_as_ds(number)
    return None


def _integer(text: str) -> str | None:
    number = float(_decimal(text) or "nan")
    return str(int(number)) if number.is_integer() and abs(number) < 2**31 else None


_TIME = r"([01]\d|2[0-3])([0-5]\d([0-6]\d(\.\d{1,6})?)?)?"
_MENDERS: dict[str, Callable[[str], str | None]] = {
    "AS": lambda text: _matching(r"\d{3}[DWMY]", text.upper().zfill(4)),
    "CS": lambda text: re.sub(r"[^A-Z0-9_ ]", "_", text.upper())[:16].strip(),
    "DA": _date,
    "DS": _decimal,
    "DT": lambda text: _matching(rf"[12]\d{{3}}((0[1-9]|1[0-2])(([0-2]\d|3[01])({_TIME})?)?)?([-+]\d{{4}})?", text),
    "IS": _integer,
    "TM": lambda text: _matching(_TIME, text.replace(":", "")[:13]),
}
