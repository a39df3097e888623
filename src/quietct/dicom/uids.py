"""UIDs that follow from content, so that the same work always gives the same UID."""

import hashlib
import json
import re
from dataclasses import asdict

DEFAULT_ROOT = "2.25"
LONGEST_ROOT = 33
"""Leaves 30 digits, or 99 bits, for the digest."""


def digest(*parts: object) -> str:
    """Of anything made of JSON's types, dataclasses and numpy's scalars."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: object) -> object:
    return asdict(value) if hasattr(value, "__dataclass_fields__") else str(value)  # type: ignore[call-overload]


def derive_uid(*parts: object, root: str = DEFAULT_ROOT) -> str:
    number = int(digest(*parts)[:32], 16)
    if root == DEFAULT_ROOT:  # Under this root the number must be a UUID: here one of version 8, "custom".
        return f"{root}.{number & ~(0xF << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62}"
    return f"{root}.{number % 10 ** (63 - len(root))}"


def usable_uid(text: str) -> str:
    """A source's UID stays as it is, even if slightly illegal, since the archive files the study under it."""
    return text if re.fullmatch(r"[0-9A-Za-z._-]{0,64}", text) else derive_uid("unusable", text)


def is_placeholder(uid: str) -> bool:
    """Blank, or what an anonymiser wrote in a UID's place, such as 0 or REMOVED."""
    return "." not in uid
