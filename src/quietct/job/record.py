"""The entries of result.json."""

from collections.abc import Mapping, Sequence
from typing import Any

from quietct import __version__
from quietct.audit.result import Audit
from quietct.formats import Scan

FORMAT = 1
Record = dict[str, Any]

_ALWAYS_PRESENT = (
    *("source_series_uid", "status", "reason", "verdict", "rsi", "noise_reduction", "folder", "study_uid"),
    *("study_time", "scanner", "protocol", "kernel", "denoiser", "slice_count", "series_number"),
    *("series_description", "rsi_limit", "noise_before_hu", "noise_after_hu"),
)


def document(series: Sequence[Record], ignored_files: Sequence[Record] = ()) -> Record:
    return {
        "format": FORMAT,
        "generator": f"quietct {__version__}",
        "series": list(series),
        "ignored_files": list(ignored_files),
    }


def new_record(facts: Mapping[str, Any], **entries: Any) -> Record:
    return {**dict.fromkeys(_ALWAYS_PRESENT), "findings": [], "notes": [], **facts, **entries}


def audit_entries(audit: Audit, scan: Scan) -> Record:
    """The audit's indices count the slices of `scan`."""
    return {
        "status": "done",
        "reason": " ".join(audit.reasons) or None,
        "verdict": audit.verdict,
        "rsi": _rounded(audit.rsi, 5),
        "rsi_limit": _rounded(audit.rsi_limit, 5),
        "noise_reduction": _rounded(audit.noise_reduction, 4),
        "noise_before_hu": _rounded(audit.noise_before_hu, 2),
        "noise_after_hu": _rounded(audit.noise_after_hu, 2),
        "detection_limit_hu": {f"{mm:g}": _rounded(hu, 1) for mm, hu in audit.detection_limit_hu.items()},
        "findings": [
            scan.identify_pixel(int(finding.index), int(finding.row), int(finding.column))
            | {
                "position_mm": [_rounded(value, 2) for value in finding.position_mm],
                "diameter_mm": _rounded(finding.diameter_mm, 1),
                "change_hu": _rounded(finding.change_hu, 1),
                "kind": finding.kind,
                "restored": bool(finding.restored),
                "score": _rounded(finding.score, 1),
            }
            for finding in audit.findings
        ],
    }


def _rounded(value: float | None, digits: int) -> float | None:
    return round(float(value), digits) if value is not None and abs(value) < float("inf") else None
