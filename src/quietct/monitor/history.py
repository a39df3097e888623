"""Reads audited series from results, and keeps all that were ever added."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from quietct.errors import QuietCTError
from quietct.report.atomic import replacing

_RESULT_FORMAT = 1
_HISTORY_FORMAT = 1
_RESULT_NAMES = ("result.json", "series.json")
_LARGEST_FILE_BYTES = 1 << 30
_TEXTS = ("scanner", "protocol", "kernel", "denoiser", "study_uid", "source_series_uid")


@dataclass(frozen=True)
class Entry:
    """One audited series. Entries that are equal are one result, wherever they were read."""

    scanner: str
    protocol: str
    kernel: str
    denoiser: str
    study_uid: str
    source_series_uid: str
    study_time: str
    """ISO 8601, or empty."""
    slice_count: float
    verdict: str
    rsi: float | None
    noise_reduction: float | None
    noise_before_hu: float | None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Entry":
        time = record.get("study_time")
        return cls(
            **{name: " ".join(str(record.get(name) or "").split()) for name in _TEXTS},
            study_time=datetime.fromisoformat(time).replace(tzinfo=None).isoformat() if time else "",
            slice_count=_number(record, "slice_count", 0) or 1,
            verdict=str(record["verdict"]),
            rsi=_number(record, "rsi", 0),
            noise_reduction=_number(record, "noise_reduction", -1e6),
            noise_before_hu=_number(record, "noise_before_hu", 0) or None,
        )


def read_results(paths: Iterable[Path]) -> list[Entry]:
    """From result files, and from folders that hold them at any depth."""
    return [entry for path in paths for file in _result_files(path) for entry in _read(file, "series", _RESULT_FORMAT)]


def read_history(path: Path) -> list[Entry]:
    return _read(path, "history", _HISTORY_FORMAT) if path.exists() else []


def write_history(path: Path, entries: Iterable[Entry]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format": _HISTORY_FORMAT, "history": list(map(vars, entries))}, indent=1))


def _result_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise QuietCTError(f"{path}: no such file or folder")
    if not path.is_dir():
        yield path
        return
    # Hidden folders hold series that a job has not finished.
    found = [file for name in _RESULT_NAMES for file in path.rglob(name) if not _hidden(file.relative_to(path))]
    if not found:
        raise QuietCTError(f"{path}: holds no result.json")
    yield from sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _read(path: Path, key: str, known_format: int) -> list[Entry]:
    kind = "history" if key == "history" else "result"
    if path.stat().st_size > _LARGEST_FILE_BYTES:
        raise QuietCTError(f"{path}: over 1 GB, too large for a quietct {kind}")
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != known_format:
            raise QuietCTError(f"{path}: has format {document['format']!r}; this quietct reads format {known_format}")
        return [Entry.of(record) for record in document[key] if record.get("status", "done") == "done"]
    except KeyError as error:
        raise QuietCTError(f"{path}: not a quietct {kind} (it lacks {error})") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise QuietCTError(f"{path}: not a quietct {kind} ({error})") from error


def _number(record: Mapping[str, Any], name: str, lowest: float) -> float | None:
    value = record.get(name)
    if value is not None and not (isinstance(value, int | float) and lowest <= value < 1e9):
        raise ValueError(f"{name} cannot be {value!r}")
    return None if value is None else float(value)
