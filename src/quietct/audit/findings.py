"""Merges the changes of neighbouring slices into findings."""

from collections.abc import Sequence

import numpy as np

from quietct.audit.result import Change, Finding, SliceAudit, Spot
from quietct.volume import Geometry, Spacing

_LONGEST_GAP_MM = 6.0


def overlap(a: Spot, b: Spot, spacing_mm: Spacing) -> bool:
    apart_mm = np.hypot((a.row - b.row) * spacing_mm[0], (a.column - b.column) * spacing_mm[1])
    return bool(apart_mm <= max(a.diameter_mm, b.diameter_mm) / 2 + 1)


def _finding(chain: list[Change], geometry: Geometry) -> Finding:
    peak = max(chain, key=lambda change: change.score)
    votes = sum(change.score if change.kind == "removed" else -change.score for change in chain)
    position_mm = geometry.position_mm(peak.index, peak.row, peak.column)
    place = peak.index, peak.row, peak.column, position_mm, peak.diameter_mm
    return Finding(*place, peak.change_hu, "removed" if votes >= 0 else "added", peak.score, tuple(chain))


def merge_changes(slices: Sequence[SliceAudit], geometry: Geometry) -> list[Finding]:
    """Worst first. A chain may skip a slice on which its change fell short of the limit."""
    depths_mm = geometry.depths_mm
    chains: list[list[Change]] = []
    recent: list[list[Change]] = []
    for index, audited in enumerate(slices):
        recent = [
            chain
            for chain in recent
            if index - chain[-1].index <= 2 and abs(depths_mm[index] - depths_mm[chain[-1].index]) <= _LONGEST_GAP_MM
        ]
        for change in audited.changes:
            for chain in recent:
                last = chain[-1]
                if (
                    last.index < index
                    and last.change_hu * change.change_hu > 0
                    and overlap(last, change, geometry.spacing_mm)
                ):
                    chain.append(change)
                    break
            else:
                chains.append([change])
                recent.append(chains[-1])
    return sorted((_finding(chain, geometry) for chain in chains), key=lambda finding: -finding.score)
