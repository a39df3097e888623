"""Holds the results of the other commands against a site's limits."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from quietct.errors import QuietCTError
from quietct.validation.limits import LIMITS
from quietct.validation.output import Output

_RECORDS = ("phantom.json", "regions.json", "evaluate.json", "readers.json", "result.json")
_COLUMNS = ("measure", "source", "subject", "value", "rule", "limit", "outcome")


def acceptance(folders: Sequence[Path], limits: Mapping[str, float]) -> Output:
    """`limits` replace the defaults. A measure that no result gives is listed as not measured, never as met."""
    records = [(path, _read(path)) for path in _find(folders)]
    rows = []
    for measure, (title, rule, default) in LIMITS.items():
        limit = limits.get(measure, default)
        about = {"measure": measure, "title": title, "rule": rule, "limit": limit}
        found = [(path, record) for path, record in records if measure in record["figures"]]
        for path, record in found:
            value = record["figures"][measure]
            outcome = "met" if (value <= limit if rule == "at most" else value >= limit) else "not met"
            rows.append(
                about | {"source": _source(path), "subject": record["subject"], "value": value, "outcome": outcome}
            )
        if not found:
            rows.append(about | {"source": "", "subject": "", "value": None, "outcome": "not measured"})
    warnings = [f"{_source(path)}: {warning}" for path, record in records for warning in record["warnings"]]
    outcomes = [row["outcome"] for row in rows]
    subject = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("met", "not met", "not measured"))
    return Output("acceptance", subject, {"acceptance.csv": (_COLUMNS, rows)}, {"rows": rows}, {}, warnings)


def _source(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def _find(folders: Sequence[Path]) -> list[Path]:
    paths: set[Path] = set()
    for folder in folders:
        if not (found := {path.resolve() for path in (folder, *folder.rglob("*.json")) if path.name in _RECORDS}):
            raise QuietCTError(f"{folder}: holds none of {', '.join(_RECORDS)}")
        paths |= found
    return sorted(paths)


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != 1:
            raise QuietCTError(f"{path}: format {record['format']} is not one that this version reads")
        if path.name == "result.json":
            ours = [series for series in record["series"] if series["status"] != "skipped"]
            figures = {"series_not_passed": sum(series.get("verdict") != "pass" for series in ours)} if ours else {}
            return {"subject": f"{len(ours)} series", "figures": figures, "warnings": []}
        figures = {name: float(value) for name, value in record["figures"].items()}
        return {"subject": record["subject"], "figures": figures, "warnings": list(record["warnings"])}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise QuietCTError(f"{path}: not a result of quietct ({type(error).__name__}: {error})") from None
