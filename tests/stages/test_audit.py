from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from quietct.audit.guard import restore_findings, restore_spot
from quietct.audit.result import Spot, spot_mask
from quietct.audit.series import audit_volumes
from quietct.denoise import denoise_volume
from quietct.dicom import find_series, load_volume
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.physics.simulate import fbp_noise
from quietct.physics.spectrum import Kernel
from quietct.volume import Geometry, Volume

SHAPE, SPACING_MM = (200, 200), (0.7, 0.7)


def disc(row, column, diameter_mm):
    return spot_mask(Spot(0, row, column, diameter_mm), SHAPE, SPACING_MM)


def stack(slices):
    return Volume(np.array(slices, np.float32), Geometry(SPACING_MM, np.outer(range(len(slices)), [0, 0, 2.5])))


def audit(original, denoised):
    return audit_volumes(stack(original), stack(denoised), load_auditor())


@pytest.fixture(scope="module")
def scan():
    """Three slices of a body with a lung and a bone: clean, noisy, and denoised."""
    clean = np.float32(-1000 + 1040 * disc(100, 100, 130) - 890 * disc(100, 45, 40) + 700 * disc(160, 110, 16))
    clean = ndimage.gaussian_filter(clean, 0.7)
    noisy = np.rint([clean + fbp_noise(clean, SPACING_MM, Kernel(0.3), 22, np.random.default_rng(i)) for i in range(3)])
    return np.array(3 * [clean]), noisy, np.array(list(denoise_volume(stack(noisy), load_denoiser()).hu))


def test_an_honest_denoiser_and_a_perfect_one_pass(scan):
    clean, noisy, denoised = scan
    assert audit(noisy, clean).verdict == "pass"
    result = audit(noisy, denoised)
    assert (result.verdict, result.findings, result.reasons) == ("pass", (), ())
    assert result.noise_before_hu == pytest.approx(22, rel=0.15) and result.noise_reduction > 0.5


def test_air_that_the_scanner_clips_gives_no_finding_at_the_skin_or_in_gas():
    clean = ndimage.gaussian_filter(np.float32(-1000 + 1040 * disc(100, 100, 130) - 1040 * disc(100, 90, 60)), 0.7)
    noise = np.array([fbp_noise(clean, SPACING_MM, Kernel(0.6), 70, np.random.default_rng(i)) for i in range(3)])
    assert audit(np.maximum(clean + noise, -1024), np.maximum(clean + 0.2 * noise, -1024)).findings == ()


@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.integers(50, 130),
    st.integers(95, 150),
    st.sampled_from([(8, 30), (5, 50), (12, 25), (25, 20)]),
    st.sampled_from([-1, 1]),
    st.sampled_from(["removed", "added"]),
)
def test_a_changed_lesion_is_one_finding_with_its_place_size_change_and_kind(scan, row, column, size, sign, kind):
    _, noisy, denoised = scan
    lesion = sign * size[1] * disc(row, column, size[0])
    result = audit(noisy + lesion, denoised) if kind == "removed" else audit(noisy, denoised + lesion)
    (finding,) = result.findings
    assert result.verdict == "review" and finding.kind == kind and len(finding.spots) == 3
    assert finding.position_mm == pytest.approx((0.7 * column, 0.7 * row, 2.5 * finding.index), abs=2)
    assert finding.diameter_mm == pytest.approx(size[0], rel=0.3)
    assert finding.change_hu == pytest.approx(sign * size[1] * (1 if kind == "added" else -1), rel=0.3)


@pytest.mark.parametrize(
    "lesion",
    [
        200 * disc(100, 45, 6),
        1200 * disc(95, 40, 2),
        30 * disc(142, 110, 8),
        -30 * disc(100, 80, 8),
        60 * (np.abs(np.arange(200) - 120) < 2) * disc(90, 120, 50),
    ],
    ids=["ground glass", "calcification", "against bone", "against lung", "a long vessel"],
)
def test_an_erased_lesion_is_found_wherever_it_lies(scan, lesion):
    _, noisy, denoised = scan
    findings = audit(noisy[:1] + lesion, denoised[:1]).findings
    assert findings and ndimage.binary_dilation(lesion)[findings[0].row, findings[0].column]


def test_rsi_rises_with_blur_and_filters_are_for_review(scan):
    _, noisy, denoised = scan
    blurred = ndimage.gaussian_filter(denoised, (0, 1.1, 1.1))
    rsi = [audit(noisy, denoised + mixing * (blurred - denoised)).rsi for mixing in (0, 0.25, 0.5, 1)]
    assert rsi == sorted(set(rsi))
    assert audit(noisy, ndimage.gaussian_filter(noisy, (0, 2.1, 2.1))).verdict == "review"


def test_nothing_to_audit_is_never_a_pass(scan):
    _, noisy, denoised = scan
    assert audit(noisy, noisy).verdict == audit(noisy * 0 - 1000, denoised * 0 - 1001).verdict == "not_auditable"


def test_the_guard_gives_an_erased_lesion_back_and_still_asks_for_review(scan):
    _, noisy, denoised = scan
    original, guarded = stack(noisy + 50 * disc(70, 120, 5)), stack(denoised)
    result = restore_findings(original, guarded, audit_volumes(original, guarded, load_auditor()), load_auditor())
    (finding,) = result.findings
    assert finding.restored and result.verdict == "review"
    assert (guarded.hu - denoised)[:, disc(70, 120, 3.5)].mean() > 0.9 * 50
    np.testing.assert_array_equal(guarded.hu[:, ~disc(70, 120, 52)], denoised[:, ~disc(70, 120, 52)])
    assert audit(original.hu, guarded.hu).findings == ()


@pytest.mark.parametrize("diameter_mm", [2, 5, 12])
def test_a_restored_blob_of_noise_stands_out_no_more_than_the_originals_own_noise(scan, diameter_mm):
    _, noisy, denoised = scan
    for before, after in zip(noisy, denoised, strict=True):
        blobs = ndimage.gaussian_filter(before - after, 2) * disc(80, 120, 50)
        row, column = np.unravel_index(np.abs(blobs).argmax(), SHAPE)
        guarded = after.copy()
        restore_spot(before, guarded, Spot(0, row, column, diameter_mm), SPACING_MM)
        core, around = disc(row, column, 5), disc(row, column, 20) & ~disc(row, column, 7)
        noise_blobs = ndimage.convolve(before - 40, disc(8, 8, 5)[:17, :17] / core.sum())[disc(80, 120, 50)]
        assert abs(guarded[core].mean() - guarded[around].mean()) < np.abs(noise_blobs).max()
        for part in (disc(row, column, 12), around):  # No grainy patch either.
            assert guarded[part].std() < 0.7 * before[part].std()


def test_a_lesion_on_far_slices_is_two_findings(scan):
    _, noisy, denoised = scan
    far = Geometry(SPACING_MM, np.outer(range(2), [0, 0, 40]))
    both = (replace(stack(hu[:2]), geometry=far) for hu in (noisy + 40 * disc(70, 120, 8), denoised))
    assert len(audit_volumes(*both, load_auditor()).findings) == 2


def test_real_noise_gives_at_most_one_false_finding_and_a_median_filter_is_for_review(shared_ct):
    findings = []
    for group in sorted((shared_ct / "pairs").iterdir()):
        low, full = (load_volume(find_series(group / dose).series[0]) for dose in ("low", "full"))
        findings += audit_volumes(low, full, load_auditor()).findings
        assert audit([low.hu[1]], [ndimage.median_filter(low.hu[1], 5)]).verdict == "review"
    assert len(findings) <= 1
