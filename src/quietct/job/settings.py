"""What a user can choose about a job."""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quietct.errors import QuietCTError

if TYPE_CHECKING:
    from quietct.dicom import OutputOptions

_YES_OR_NO = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def _absolute(text: str | Path) -> Path:
    return Path(text).expanduser().absolute()


_PARSERS: dict[str, Any] = {
    "strength": lambda value: float(str(value).replace(",", ".")),
    "device": lambda value: str(value).strip().lower(),
    "bundle": _absolute,
    "rules": _absolute,
    "guard": lambda value: _YES_OR_NO[str(value).strip().lower()],
}


@dataclass(frozen=True)
class Settings:
    """None stands for the default. The last three are text, as `dicom.OutputOptions.parse` takes it."""

    strength: float | None = None
    device: str | None = None
    bundle: Path | None = None
    rules: Path | None = None
    guard: bool = True
    outputs: str | None = None
    uid_root: str | None = None
    series_numbers: str | None = None

    def __post_init__(self) -> None:
        if self.strength is not None and not 0 <= self.strength <= 1:
            raise QuietCTError(f"the strength lies between 0 and 1, not {self.strength:g}")
        if self.device is not None and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise QuietCTError(f"the device is auto, cpu, cuda or cuda:N, not {self.device!r}")
        self.output_options()

    @classmethod
    def from_environment(cls, **overrides: Any) -> "Settings":
        """Each setting from the overrides, unless None there, and else from QUIETCT_STRENGTH and the like."""
        variables = {field.name: os.environ.get(f"QUIETCT_{field.name.upper()}") for field in fields(cls)}
        chosen = {name: text for name, text in variables.items() if text}
        chosen |= {name: value for name, value in overrides.items() if value is not None}
        parsed = {}
        for name, value in chosen.items():
            try:
                parsed[name] = _PARSERS.get(name, str)(value)
            except (ValueError, KeyError):
                raise QuietCTError(f"{value!r} is no value for {name} (QUIETCT_{name.upper()})") from None
        return cls(**parsed)

    def output_options(self) -> "OutputOptions":
        from quietct.dicom import OutputOptions

        return OutputOptions.parse(self.outputs, self.uid_root, self.series_numbers)
