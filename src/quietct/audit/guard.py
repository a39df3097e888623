"""The guard: puts measured structure back where the audit found it changed."""

from collections import defaultdict
from dataclasses import replace
from typing import cast

import numpy as np
import torch

from quietct.audit.blob import neighbourhood
from quietct.audit.changes import score_limit
from quietct.audit.findings import merge_changes, overlap
from quietct.audit.result import Audit, Finding, Spot
from quietct.audit.series import conclude
from quietct.audit.slices import SliceAuditor
from quietct.networks.denoiser import low_frequencies
from quietct.networks.model import Model
from quietct.volume import Geometry, Image, SliceStack, Spacing, Volume

_ROUNDS = 3
_FEATHER_MM = 16.0
_CUTOFFS_PER_MM = 0.2, 0.28


def restore_spot(original_hu: Image, denoised_hu: Image, spot: Spot, spacing_mm: Spacing, finer: float = 1.0) -> None:
    """Gives back the residual at the spot's scale and coarser, over a feathered disc well beyond the spot.

    Fine noise stays removed, so there is no grainy patch. A blob of noise comes back among its neighbours, as it was
    measured, and not alone on a smooth ground, where it would look like a lesion.
    """
    flat_mm = spot.diameter_mm + 2
    box, distance_mm = neighbourhood((spot.row, spot.column), flat_mm + _FEATHER_MM, original_hu.shape, spacing_mm)
    residual = torch.from_numpy(original_hu[box] - denoised_hu[box])
    # Finer grain would show as a speckled focus. It comes back only for a change that the audit still sees without it.
    cutoff_per_mm = finer * float(np.clip(1.7 / spot.diameter_mm, *_CUTOFFS_PER_MM))
    coarse = low_frequencies(residual, torch.tensor(spacing_mm), cutoff_per_mm).numpy()
    denoised_hu[box] += coarse * np.cos(np.pi / 2 * np.clip((distance_mm - flat_mm) / _FEATHER_MM, 0, 1)) ** 2


def _with_ends(findings: list[Finding], geometry: Geometry) -> dict[int, list[Spot]]:
    """By slice. A lesion goes on past the slices on which it reached the limit, by up to its radius."""
    spots, depths_mm = defaultdict(list), geometry.depths_mm
    for finding in findings:
        own = {spot.index: spot for spot in finding.spots}
        reached_mm, radius_mm = depths_mm[list(own)], finding.diameter_mm / 2
        near = (depths_mm >= reached_mm.min() - radius_mm) & (depths_mm <= reached_mm.max() + radius_mm)
        for index in np.flatnonzero(near).tolist():
            spots[index].append(own.get(index, Spot(index, finding.row, finding.column, finding.diameter_mm)))
    return spots


def restore_findings(original: Volume, denoised: Volume, audit: Audit, model: Model) -> Audit:
    """Changes `denoised` in place. A finding counts as restored only if the audit no longer sees it."""
    if not audit.findings:
        return audit
    maps = cast(SliceStack, audit.region), cast(SliceStack, audit.structure_hu)
    auditor = SliceAuditor(original, denoised, model, *maps, score_limit(len(original)))
    geometry, slices = original.geometry, list(audit.slices)
    found = merge_changes(slices, geometry)
    left = found
    seen: dict[int, list[Spot]] = defaultdict(list)

    def touches(finding: Finding, spots: dict[int, list[Spot]]) -> bool:
        return any(overlap(a, b, geometry.spacing_mm) for a in finding.spots for b in spots.get(a.index, ()))

    for attempt in range(_ROUNDS):
        spots = _with_ends(left, geometry)
        for index, slice_spots in spots.items():
            before, after = original.measured_hu(index), denoised.measured_hu(index).copy()
            for spot in slice_spots:
                restore_spot(before, after, spot, geometry.spacing_mm, finer=2.0**attempt)
            fill = False if original.padding is None else original.padding[index]
            cast(SliceStack, denoised.hu)[index] = np.where(fill, denoised.hu[index], after)
            seen[index] += slice_spots
        for index, audited in zip(spots, auditor.audit(list(spots)), strict=True):
            slices[index] = audited
        left = merge_changes(slices, geometry)
        found += [finding for finding in left if not touches(finding, seen)]
        if not left:
            break
    remaining: dict[int, list[Spot]] = {index: list(audited.changes) for index, audited in enumerate(slices)}
    findings = [replace(finding, restored=not touches(finding, remaining)) for finding in found]
    return conclude(slices, sorted(findings, key=lambda finding: (finding.restored, -finding.score)), auditor)
