"""The audit stage: from two aligned volumes to a verdict."""

from collections.abc import Sequence

import numpy as np

from quietct.audit.changes import score_limit
from quietct.audit.findings import merge_changes
from quietct.audit.result import Audit, Finding, SliceAudit
from quietct.audit.slices import SliceAuditor
from quietct.networks.model import Model
from quietct.parallel import Progress
from quietct.volume import SliceStack, Volume

RSI_LIMIT = 0.15
SLICE_RSI_LIMIT = 0.25
MOST_FINDINGS = 200
# The RSI of a sliver of tissue, or of a residual within rounding, is too erratic to judge a slice by.
_FEWEST_PIXELS = 5000
_FAINTEST_RESIDUAL_HU = 0.5


def residual_structure_index(slices: Sequence[SliceAudit]) -> float | None:
    """The share of the residual's magnitude that is structure. None when nothing was removed."""
    removed_hu = sum(audited.residual_sum_hu for audited in slices)
    return sum(audited.structure_sum_hu for audited in slices) / removed_hu if removed_hu else None


def _reasons(slices: Sequence[SliceAudit], rsi: float | None, findings: Sequence[Finding]) -> list[str]:
    reasons = []
    if findings:
        restored = sum(finding.restored for finding in findings)
        places = "1 place" if len(findings) == 1 else f"{len(findings)} places"
        put_back = f"; the measured structure was put back in {restored}" if restored else ""
        listed = f" (the worst {MOST_FINDINGS} are listed)" if len(findings) > MOST_FINDINGS else ""
        reasons.append(f"Denoising changed structure in {places}{listed}{put_back}.")
    if rsi is not None and rsi > RSI_LIMIT:
        reasons.append(f"The residual holds anatomy: its RSI of {rsi:.3f} is over the limit of {RSI_LIMIT}.")
    elif blurred := [
        index + 1
        for index, audited in enumerate(slices)
        if audited.region_pixels >= _FEWEST_PIXELS
        and audited.residual_sum_hu > _FAINTEST_RESIDUAL_HU * audited.region_pixels
        and audited.structure_sum_hu > SLICE_RSI_LIMIT * audited.residual_sum_hu
    ]:
        reasons.append(
            f"The RSI is over {SLICE_RSI_LIMIT} on {len(blurred)} of the slices, first on slice {blurred[0]}."
        )
    return reasons


def conclude(slices: Sequence[SliceAudit], findings: Sequence[Finding], auditor: SliceAuditor) -> Audit:
    rsi = residual_structure_index(slices)
    if not any(audited.region_pixels for audited in slices):
        return Audit("not_auditable", ("The series shows no body or phantom to audit.",))
    if rsi is None and not findings:
        return Audit("not_auditable", ("The two series are identical in the body, so there is no residual to audit.",))
    reasons = _reasons(slices, rsi, findings)
    noises_hu = [audited.noise_hu for audited in slices if audited.noise_hu]
    before_hu, after_hu = np.median(noises_hu, 0).tolist() if noises_hu else (None, None)
    limits_hu = [audited.detection_limit_hu for audited in slices if audited.detection_limit_hu]
    metal = "The scan holds metal. Its streaks are not noise, and neither network was trained on them."
    return Audit(
        verdict="review" if reasons else "pass",
        reasons=tuple(reasons),
        notes=(metal,) if any(audited.has_metal for audited in slices) else (),
        rsi=rsi,
        rsi_limit=RSI_LIMIT,
        slice_rsi=tuple(residual_structure_index([audited]) for audited in slices),
        noise_before_hu=before_hu,
        noise_after_hu=after_hu,
        findings=tuple(findings[:MOST_FINDINGS]),
        detection_limit_hu={mm: float(np.median([each[mm] for each in limits_hu])) for mm in next(iter(limits_hu), ())},
        region=auditor.region,
        structure_hu=auditor.structure_hu,
        slices=tuple(slices),
    )


def audit_volumes(
    original: Volume, denoised: Volume, model: Model, progress: Progress | None = None, limit: float | None = None
) -> Audit:
    """`limit` replaces the calibrated score limit, to trace sensitivity against false findings."""
    shape, limit = original.hu.shape, limit or score_limit(len(original))
    auditor = SliceAuditor(original, denoised, model, SliceStack(shape, bool), SliceStack(shape), limit)
    slices = auditor.audit(range(len(original)), progress)
    return conclude(slices, merge_changes(slices, original.geometry), auditor)
