"""Audits a series from any denoiser: pairs its slices, checks that it was made from the original, then audits it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy import ndimage

from quietct.alignment import OTHER_SLICE, misalignment, other_content
from quietct.audit.acquisition import SharedNoise
from quietct.audit.result import Audit
from quietct.audit.series import audit_volumes
from quietct.audit.values import Calibration, Limit, anatomy_in, flat_blocks, flat_levels
from quietct.networks.model import Model
from quietct.pairing import Pairing, PairingError, SliceView, pair_slices, thickness_difference
from quietct.parallel import Progress, in_parallel
from quietct.physics.noise_level import blocks_of, noise_sd_hu, uniform_blocks
from quietct.volume import Image, Mask, Slices, Volume

_ROUNDING_HU = 1.0  # Another rescale may move a value this far.
_LEAST_NOISE_HU = 2.0  # A slice with less has nothing to denoise.
_LEAST_NOISE_REDUCTION = 0.02
_MOST_UNPAIRED_SHARE = 0.2
_MOST_RUNS_NAMED = 12
_ENOUGH_BLOCKS = 16
_DOUBTFUL, _SURE_OF_A_SERIES, _SURE_OF_A_SLICE = 1.0, 2.5, 5.0  # Standard errors of foreign noise.
_OTHER_NOISE = (
    "The two series do not share their noise, so they are not one acquisition: this is another scan or phase."
)


@dataclass(frozen=True)
class Comparison:
    audit: Audit
    """Its indices, region and heat map refer to `pairing.a`."""
    pairing: Pairing | None


@dataclass(frozen=True)
class _Survey:
    """What one pair of slices shows."""

    unchanged: bool
    noise_hu: float
    shared_noise: SharedNoise
    mismatch: str | None
    levels: Image
    range_hu: tuple[float, float] | None
    lost_pixels: int
    invented_pixels: int


def audit_other(original: Volume, denoised: Volume, model: Model, progress: Progress | None = None) -> Comparison:
    """Series that cannot be compared give `not_auditable` with the cause, not an error."""
    try:
        pairing = pair_slices(original, denoised)
    except PairingError as error:
        return Comparison(Audit("not_auditable", (thickness_difference(original, denoised) or str(error),)), None)
    reasons, notes = _unpaired(original, denoised, pairing)
    if cause := thickness_difference(original, denoised) or misalignment(pairing.a, pairing.b):
        audit = Audit("not_auditable", (cause,))
    else:
        audit = _audit_pairs(pairing, model, progress)
    if audit.verdict == "not_auditable":
        return Comparison(replace(audit, notes=(*reasons, *notes)), pairing)
    return Comparison(replace(_with_reasons(audit, reasons), notes=(*notes, *audit.notes)), pairing)


def _audit_pairs(pairing: Pairing, model: Model, progress: Progress | None) -> Audit:
    surveys = list(in_parallel(lambda index: _survey(pairing, index), range(len(pairing.a))))
    if cause := _not_derived(surveys):
        return Audit("not_auditable", (cause,))

    # Each fault of the whole series is named, then taken out, so that it does not bury the local ones in findings.
    strangers = {index for index, survey in enumerate(surveys) if survey.mismatch}
    noise_hu = float(np.median([survey.noise_hu for survey in surveys]))
    overall = Calibration.fit([survey.levels for survey in surveys if not survey.mismatch], noise_hu)
    calibrations = [overall if survey.mismatch else overall.for_slice(survey.levels) for survey in surveys]
    corrected = SliceView(pairing.b.hu.shape, lambda index: calibrations[index].undo(pairing.b.hu[index]))
    clipped_at = _clipping(pairing, corrected, surveys, calibrations)

    def left_out(index: int) -> Mask:
        mask = _mask(pairing.a.padding, pairing.a, index) | (index in strangers)
        for limit in clipped_at:
            mask |= limit.reached(corrected[index])
        return mask

    def change_left_hu(index: int) -> float:
        return float(np.abs(corrected[index] - pairing.a.hu[index])[~left_out(index)].max(initial=0))

    reasons = _whole_series_reasons(pairing.a, surveys, overall, calibrations, clipped_at)
    if _pooled_noise(surveys).foreignness > _DOUBTFUL:
        reasons.append(
            "The noise suggests that these are two acquisitions, but there is too little flat tissue to tell."
        )
    if reasons and all(change_left_hu(index) <= 2 * _ROUNDING_HU for index in range(len(surveys))):
        audit = audit_volumes(pairing.a, pairing.b, model, progress)
        return replace(audit, verdict="review", reasons=(*reasons, "Otherwise the series are the same."), findings=())

    padding = SliceView(corrected.shape, left_out) if strangers or clipped_at else pairing.a.padding
    geometry = pairing.a.geometry
    audit = audit_volumes(
        Volume(pairing.a.hu, geometry, padding), Volume(corrected, geometry, padding), model, progress
    )
    if audit.noise_reduction is not None and audit.noise_reduction < _LEAST_NOISE_REDUCTION:
        noisier = audit.noise_reduction < -_LEAST_NOISE_REDUCTION
        question = " Were the two given the right way round?" if noisier else ""
        reasons.append(f"The denoised series is no less noisy than the original.{question}")
    return _with_reasons(audit, reasons)


def _survey(pairing: Pairing, index: int) -> _Survey:
    original, denoised = pairing.a.measured_hu(index), pairing.b.measured_hu(index)
    in_original, in_denoised = (_mask(own, pairing.a, index) for own in pairing.own_padding)
    padding = in_original | in_denoised
    uniform = uniform_blocks(original)
    noise_hu = noise_sd_hu(original, uniform) or 0.0
    flat = flat_blocks(original, padding, noise_hu)
    flat_tissue = flat & (blocks_of(original).mean(1) > -300)
    shared_noise = SharedNoise.within(flat_tissue if flat_tissue.sum() >= _ENOUGH_BLOCKS else flat, original, denoised)
    foreign = shared_noise.foreignness > _SURE_OF_A_SLICE
    measured = denoised[~padding]
    lost_pixels = invented_pixels = 0
    if (in_original != in_denoised).any():
        stored = pairing.a.hu[index], pairing.b.hu[index]
        # Any filter mixes padding and anatomy where they meet.
        differs = (in_original != in_denoised) & ~ndimage.morphological_gradient(in_original.view(np.uint8), 17).view(
            bool
        )
        lost_pixels = anatomy_in(differs & in_denoised, *stored)
        invented_pixels = anatomy_in(differs & in_original, *stored[::-1])
    return _Survey(
        unchanged=bool(np.abs(original - denoised).max() <= _ROUNDING_HU) and not lost_pixels + invented_pixels,
        noise_hu=noise_hu,
        shared_noise=shared_noise,
        mismatch=other_content(pairing.a, pairing.b, index) or (_OTHER_NOISE if foreign else None),
        levels=flat_levels(original, denoised, flat),
        range_hu=(float(measured.min()), float(measured.max())) if measured.size else None,
        lost_pixels=lost_pixels,
        invented_pixels=invented_pixels,
    )


def _not_derived(surveys: list[_Survey]) -> str | None:
    if all(survey.unchanged for survey in surveys):
        return "The two series are identical, so there is no denoising to audit."
    mismatches = Counter(survey.mismatch for survey in surveys if survey.mismatch)
    cause = mismatches.most_common(1)[0][0] if 2 * mismatches.total() > len(surveys) else None
    if cause is None and _pooled_noise(surveys).foreignness > (_DOUBTFUL if mismatches else _SURE_OF_A_SERIES):
        cause = _OTHER_NOISE
    if cause == _OTHER_NOISE and sum((survey.shared_noise for survey in surveys), SharedNoise()).denoised_is_noisier:
        return f"{cause} The denoised one is the noisier: were the two given the right way round?"
    return cause


def _pooled_noise(surveys: list[_Survey]) -> SharedNoise:
    """A slice may be too small to tell by itself. Those known to be strangers must not condemn the others."""
    return sum((survey.shared_noise for survey in surveys if not survey.mismatch), SharedNoise())


def _clipping(
    pairing: Pairing, corrected: Slices, surveys: list[_Survey], calibrations: list[Calibration]
) -> list[Limit]:
    kept = [index for index, survey in enumerate(surveys) if survey.range_hu and not survey.mismatch]
    if not kept:
        return []
    ranges_hu = np.array([calibrations[index].undo(np.array(surveys[index].range_hu, np.float32)) for index in kept])
    limits = Limit.both(float(ranges_hu.min()), float(ranges_hu.max()))

    def tallies(index: int) -> list[list[int]]:
        images = pairing.a.hu[index], corrected[index], _mask(pairing.a.padding, pairing.a, index)
        return [limit.tally(*images, surveys[index].noise_hu) for limit in limits]

    totals = np.sum(list(in_parallel(tallies, kept)), 0)
    return [limit for limit, total in zip(limits, totals, strict=True) if Limit.is_clipping(*total)]


def _whole_series_reasons(
    volume: Volume, surveys: list[_Survey], overall: Calibration, calibrations: list[Calibration], clipped: list[Limit]
) -> list[str]:
    reasons = [f"{overall.reason} The audit allowed for that."] if overall.reason else []
    for limit in clipped:
        limit_hu = limit.hu * overall.gain + overall.shift_hu
        side = "above" if limit.side > 0 else "below"
        reasons.append(f"The denoised series is clipped: values {side} {limit_hu:z.0f} HU are lost, and not audited.")
    faults = {
        "Anatomy was turned into padding, or clipped to the padding's value": [s.lost_pixels > 0 for s in surveys],
        "The denoised series shows matter where the original has only padding": [
            s.invented_pixels > 0 for s in surveys
        ],
        "The denoised image is out of place, and was not audited": [s.mismatch == OTHER_SLICE for s in surveys],
        "The denoised image was not made from the original, and was not audited": [
            s.mismatch not in (None, OTHER_SLICE) for s in surveys
        ],
        "The image was left as it was, not denoised": [s.unchanged and s.noise_hu > _LEAST_NOISE_HU for s in surveys],
        "The CT numbers have a shift that the rest of the series lacks": [own != overall for own in calibrations],
    }
    return reasons + [
        f"{fault}, on {_named(volume, np.flatnonzero(where).tolist())}."
        for fault, where in faults.items()
        if any(where)
    ]


def _unpaired(original: Volume, denoised: Volume, pairing: Pairing) -> tuple[list[str], list[str]]:
    """Reasons, then notes. A denoiser may drop a few slices, but a slice that it shows must have been audited."""
    reasons: list[str] = []
    notes: list[str] = []
    if pairing.a_unmatched:
        many = len(pairing.a_unmatched) > _MOST_UNPAIRED_SHARE * len(original)
        (reasons if many else notes).append(
            f"The denoised series has no partner for the original's {_named(original, pairing.a_unmatched)}."
        )
    if pairing.b_unmatched:
        reasons.append(
            f"Not audited, for want of a partner in the original: the denoised {_named(denoised, pairing.b_unmatched)}."
        )
    return reasons, notes


def _with_reasons(audit: Audit, reasons: list[str]) -> Audit:
    if not reasons:
        return audit
    verdict = "review" if audit.verdict == "pass" else audit.verdict
    return replace(audit, verdict=verdict, reasons=(*reasons, *audit.reasons))


def _named(volume: Volume, indices: Sequence[int]) -> str:
    """Slices by their position along the scan, which both series and any viewer agree on."""
    depths_mm = volume.geometry.depths_mm
    runs = [[index for _, index in run] for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0])]
    places = [" to ".join(f"{depths_mm[end]:z.1f}" for end in sorted({run[0], run[-1]})) for run in runs]
    others = " and elsewhere" if len(runs) > _MOST_RUNS_NAMED else ""
    count = "slice" if len(indices) == 1 else f"{len(indices)} slices"
    return f"{count} at {', '.join(places[:_MOST_RUNS_NAMED])} mm{others}"


def _mask(padding: Slices | None, volume: Volume, index: int) -> Mask:
    return np.zeros(volume.hu.shape[1:], bool) if padding is None else padding[index]
