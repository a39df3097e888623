"""What an administrator chooses about the output, and what the output says about its making."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from quietct.dicom.uids import DEFAULT_ROOT, LONGEST_ROOT
from quietct.errors import QuietCTError

OUTPUTS = ("ct", "seg", "sr", "map")
ALL_OUTPUTS = (*OUTPUTS, "slicer-seg", "slicer-map")
"""The last two are the SEG and the map in the only form that dcmqi always reads rightly. They are not a default."""
_SEPARATORS = r"[,;\s]+"


@dataclass(frozen=True)
class OutputOptions:
    outputs: tuple[str, ...] = OUTPUTS
    uid_root: str = DEFAULT_ROOT
    series_numbers: Mapping[str, int] = field(default_factory=dict)
    """By output. One that is left out takes the source's number plus 1000, 2000, and so on."""

    def __post_init__(self) -> None:
        if unknown := [name for name in (*self.outputs, *self.series_numbers) if name not in ALL_OUTPUTS]:
            raise QuietCTError(f"{unknown[0]!r} is not an output: choose from {', '.join(ALL_OUTPUTS)}")
        if not re.fullmatch(r"[12](\.(0|[1-9][0-9]*))+", self.uid_root) or len(self.uid_root) > LONGEST_ROOT:
            raise QuietCTError(
                f"{self.uid_root!r} is not a UID root: it needs numbers without leading zeros, joined by dots, "
                f"starting with 1 or 2, in at most {LONGEST_ROOT} characters"
            )
        if not all(0 <= number < 2**31 for number in self.series_numbers.values()):
            raise QuietCTError(f"a series number must lie between 0 and {2**31 - 1}")

    @classmethod
    def parse(
        cls, outputs: str | None = None, uid_root: str | None = None, series_numbers: str | None = None
    ) -> "OutputOptions":
        """From text such as `ct,sr`, `1.2.3`, and `ct=900,sr=901` or `900,901,902,903`. Empty means the default."""
        return cls(
            tuple(dict.fromkeys(_split(outputs))) or OUTPUTS,
            (uid_root or "").strip().rstrip(".") or DEFAULT_ROOT,
            _parse_numbers(series_numbers or ""),
        )


def _split(text: str | None) -> list[str]:
    return [word for word in re.split(_SEPARATORS, (text or "").lower()) if word]


def _parse_numbers(text: str) -> dict[str, int]:
    words = _split(re.sub(r"\s*[=:]\s*", "=", text))
    if len(words) == len(OUTPUTS) and "=" not in "".join(words):
        words = [f"{name}={word}" for name, word in zip(OUTPUTS, words, strict=True)]
    if not all(re.fullmatch(r"[\w-]+=[0-9]{1,10}", word) for word in words):
        raise QuietCTError(
            f"{text!r} does not give series numbers: write ct=900,sr=901 or all four, as 900,901,902,903"
        )
    return {name: int(number) for name, number in (word.split("=") for word in words)}


@dataclass(frozen=True)
class Provenance:
    """All of it goes into the UIDs."""

    denoiser: str
    denoiser_sha256: str = ""
    auditor: str = ""
    auditor_sha256: str = ""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Whatever else decides the pixels, such as strength, guard and numeric back end."""
