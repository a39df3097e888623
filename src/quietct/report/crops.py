"""Findings enlarged. These are what a reader judges by, so they keep every pixel and every HU."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from quietct.audit.result import Finding
from quietct.volume import Volume

_LEAST_SIDE_MM = 48
_LARGEST_SIDE_PIXELS = 160


def crops(findings: Sequence[Finding], original: Volume, denoised: Volume, budget_bytes: int) -> list[dict[str, Any]]:
    """For the first findings, as many as fit."""
    kept = []
    for finding in findings:
        crop = _crop(finding, original, denoised)
        budget_bytes -= len(crop["hu"])
        if budget_bytes < 0:
            break
        kept.append(crop)
    return kept


def _crop(finding: Finding, original: Volume, denoised: Volume) -> dict[str, Any]:
    def span(centre: int, axis: int) -> slice:
        length = original.hu.shape[1 + axis]
        wanted = round(max(_LEAST_SIDE_MM, 2.5 * finding.diameter_mm) / original.geometry.spacing_mm[axis])
        side = min(wanted, _LARGEST_SIDE_PIXELS, length)
        start = int(np.clip(centre - side // 2, 0, length - side))
        return slice(start, start + side)

    rows, columns = span(finding.row, 0), span(finding.column, 1)
    both = np.stack([volume.hu[finding.index][rows, columns] for volume in (original, denoised)])
    whole_hu = np.clip(np.rint(both), -(2**15), 2**15 - 1).astype("<i2")
    row, column = finding.row - rows.start, finding.column - columns.start
    return {
        "level_hu": float(np.median(whole_hu[:, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3])),
        "top": rows.start,
        "left": columns.start,
        "rows": both.shape[1],
        "columns": both.shape[2],
        "hu": base64.b64encode(zlib.compress(whole_hu.tobytes(), 1)).decode(),
    }
