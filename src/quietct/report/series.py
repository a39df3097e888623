"""One series' page. It also stores all that the job's report needs, so that report can be made without the pixels."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from quietct.audit.result import Audit, Finding
from quietct.report.crops import crops
from quietct.report.filmstrip import HU_OF_LEVEL, Scales, filmstrip
from quietct.report.pages import TEMPLATES, write_page
from quietct.volume import Volume

Record = Mapping[str, Any]
"""A series' entry in result.json."""
Detail = dict[str, Any]
"""What a page shows of an audit, as JSON."""

_FORMAT = 1
_DETAIL_BYTES = 21_000_000
_CROP_BYTES = 2_500_000
_DETAIL_START, _DETAIL_END = '<script type="application/json" class="detail">', "</script>\n"


def write_series_page(
    path: Path, record: Record, audit: Audit, original: Volume | None, denoised: Volume | None
) -> None:
    """The volumes are those that the audit's indices refer to."""
    detail: Detail = {
        "format": _FORMAT,
        "reasons": audit.reasons,
        "notes": audit.notes,
        "rsi_limit": audit.rsi_limit,
        "slice_rsi": [None if rsi is None else round(float(rsi), 4) for rsi in audit.slice_rsi],
        "noise_before_hu": audit.noise_before_hu,
        "noise_after_hu": audit.noise_after_hu,
        "detection_limits": sorted(audit.detection_limit_hu.items()),
        "finding_count": len(audit.findings),
        "findings": [_described(finding) for finding in audit.findings],
        "crops": [],
        "film": None,
    }
    if original is not None and denoised is not None:
        detail |= {
            "spacing_mm": original.geometry.spacing_mm,
            "depths_mm": original.geometry.depths_mm.round(2).tolist(),
            "scales": asdict(Scales.of(audit)),
            "crops": crops(audit.findings, original, denoised, _CROP_BYTES),
        }
        detail["film"] = filmstrip(audit, original, denoised, _DETAIL_BYTES - len(json.dumps(detail, default=float)))
    write_page(path, TEMPLATES / "series.html", record=record, detail=detail, hu_of_level=HU_OF_LEVEL)


def read_detail(path: Path) -> Detail | None:
    """None if the page is gone, damaged or of another format. The verdict does not depend on it."""
    try:
        with path.open(encoding="utf-8") as page:
            line = next(line for line in page if line.startswith(_DETAIL_START))
        detail: Detail = json.loads(line[len(_DETAIL_START) : -len(_DETAIL_END)])
    except (OSError, StopIteration, ValueError):
        return None
    return detail if detail.get("format") == _FORMAT else None


def _described(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {"spots": [(spot.index, spot.row, spot.column, spot.diameter_mm) for spot in finding.spots]}
