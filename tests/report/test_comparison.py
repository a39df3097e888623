from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from quietct.alignment import misalignment
from quietct.audit.comparison import audit_other
from quietct.demo import demo_volume
from quietct.denoise import denoise_volume
from quietct.dicom import find_series, load_volume
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.pairing import pair_slices, select_slices
from quietct.physics.simulate import simulate_low_dose

SLICES = 6


def scan(seed, noise_hu=25.0):
    return demo_volume(SLICES, 192, 1.0, noise_hu, seed)


def mapped(volume, change):
    return replace(volume, hu=np.rint([change(volume.measured_hu(index)) for index in range(len(volume))]))


def erisnet(volume, strength=None):
    return mapped(denoise_volume(volume, load_denoiser(), strength), lambda hu: hu)


def audit(original, denoised):
    return audit_other(original, denoised, load_auditor()).audit


def assert_verdict(result, verdict, cause):
    assert result.verdict == verdict
    assert cause in " ".join(result.reasons)


@pytest.fixture(scope="module")
def original():
    return scan(0)


@pytest.fixture
def denoised(original):
    """A flawless denoiser's work: a quarter of the noise stays, and nothing else changes."""
    return replace(original, hu=np.rint(0.75 * scan(0, noise_hu=0).hu + 0.25 * original.hu))


def test_a_flawless_denoiser_passes_in_any_slice_order(original, denoised):
    result = audit(original, denoised)
    assert (result.verdict, result.reasons) == ("pass", ())
    assert audit(original, select_slices(denoised, [3, 5, 0, 2, 4, 1])).slice_rsi == result.slice_rsi


def test_identical_series_are_not_auditable_even_after_another_rescale(original):
    assert_verdict(audit(original, original), "not_auditable", "identical")
    assert_verdict(audit(original, mapped(original, lambda hu: 2 * np.rint(hu / 2))), "not_auditable", "identical")


def test_a_rescan_is_not_auditable_even_when_denoised(original):
    assert_verdict(audit(original, scan(1)), "not_auditable", "not one acquisition")
    assert_verdict(audit(original, erisnet(scan(1))), "not_auditable", "not one acquisition")


def test_other_anatomy_is_not_auditable(original, denoised):
    assert_verdict(audit(original, mapped(denoised, np.transpose)), "not_auditable", "another scan")


def test_another_thickness_or_grid_is_not_auditable(original, denoised):
    def with_geometry(**changes):
        return replace(denoised, geometry=replace(denoised.geometry, **changes))

    assert_verdict(audit(original, with_geometry(thickness_mm=5.0)), "not_auditable", "3 mm against 5 mm")
    moved = audit_other(original, with_geometry(positions_mm=denoised.geometry.positions_mm + 0.5), load_auditor())
    assert_verdict(moved.audit, "not_auditable", "shifted")
    assert moved.pairing is None


@settings(max_examples=8)
@given(angle=st.floats(0, 6.28), pixels=st.floats(0.5, 20))
def test_pixels_shifted_under_an_unchanged_header_are_misaligned(original, angle, pixels):
    shift = pixels * np.array([np.sin(angle), np.cos(angle)])
    moved = mapped(select_slices(original, [0]), lambda hu: ndimage.shift(hu, shift, mode="nearest"))
    assert "shifted" in misalignment(select_slices(original, [0]), moved)


def test_pixels_shifted_along_the_scan_are_not_auditable(original, denoised):
    late = replace(denoised, hu=np.roll(denoised.hu, 1, 0))
    assert_verdict(audit(original, late), "not_auditable", "along the scan")


def test_independent_noise_is_no_misalignment(original):
    assert misalignment(original, scan(1, noise_hu=80)) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 4.5, "global HU shift of +4."),
        (lambda hu: hu - 1024, "global HU shift of -102"),
        (lambda hu: hu * 1.08, "scaled by 1.0"),
        (lambda hu: np.minimum(hu, 200), "clipped: values above 200 HU"),
        (lambda hu: np.maximum(hu, -500), "clipped: values below -500 HU"),
    ],
)
def test_changed_ct_numbers_are_named_and_make_no_flood_of_findings(original, denoised, change, cause):
    result = audit(original, mapped(denoised, change))
    assert_verdict(result, "review", cause)
    assert len(result.findings) <= 1


@pytest.mark.parametrize(("change", "cause"), [(lambda hu: hu + 20, "+20.0 HU"), (lambda hu: hu.clip(max=200), "clip")])
def test_changed_ct_numbers_with_no_denoising_are_for_review(original, change, cause):
    result = audit(original, mapped(original, change))
    assert_verdict(result, "review", cause)
    assert result.findings == ()


def test_a_lesion_is_still_found_behind_a_shift(original, denoised):
    rows, columns = np.ogrid[:192, :192]
    denoised.hu[2] += 50 * (np.hypot(rows - 90, columns - 60) < 5)
    worst = audit(original, mapped(denoised, lambda hu: hu - 30)).findings[0]
    assert (worst.index, worst.row, worst.column) == pytest.approx((2, 90, 60), abs=3)
    assert worst.change_hu == pytest.approx(50, abs=15)


def test_anatomy_turned_into_padding_is_named(original, denoised):
    padding = np.zeros(denoised.hu.shape, bool)
    padding[1, 80:110, 50:80] = True
    holed = replace(denoised, hu=np.where(padding, np.float32(-2000), denoised.hu), padding=padding)
    result = audit(original, holed)
    assert_verdict(result, "review", "turned into padding")
    assert result.findings == ()


def test_single_slices_left_untouched_swapped_shifted_or_blank_are_named(original, denoised):
    def with_slices(**replacements):
        return replace(denoised, hu=np.stack([replacements.get(f"at{i}", hu) for i, hu in enumerate(denoised.hu)]))

    assert_verdict(audit(original, with_slices(at1=original.hu[1])), "review", "not denoised, on slice at -4.5 mm")
    assert_verdict(audit(original, with_slices(at1=denoised.hu[1] + 15)), "review", "lacks, on slice at -4.5 mm")
    assert_verdict(audit(original, with_slices(at1=0 * denoised.hu[1])), "review", "not audited, on slice at -4.5 mm")
    swapped = audit(original, with_slices(at2=denoised.hu[3], at3=denoised.hu[2]))
    assert_verdict(swapped, "review", "out of place, and was not audited, on 2 slices at -1.5 to 1.5 mm")
    assert swapped.findings == ()


def test_series_given_the_wrong_way_round_do_not_pass(original, denoised):
    result = audit(denoised, original)
    assert result.verdict != "pass"
    assert "right way round" in " ".join(result.reasons)


def test_slices_without_a_partner_are_listed(original, denoised):
    one_dropped = audit(original, select_slices(denoised, range(1, SLICES)))
    assert one_dropped.verdict == "pass"
    assert "slice at -7.5 mm" in one_dropped.notes[0]
    assert_verdict(audit(original, select_slices(denoised, [0, 3])), "review", "4 slices at -4.5 to -1.5, 4.5 to 7.5")
    assert_verdict(audit(select_slices(original, range(1, SLICES)), denoised), "review", "denoised slice at -7.5 mm")


def real(folder, count=2):
    volumes = [load_volume(series) for series in find_series(folder).series]
    return [select_slices(volume, range(min(count, len(volume)))) for volume in volumes]


@pytest.mark.parametrize("group", ["L096-D45f", "L143-B30f"])
def test_the_full_dose_and_strong_or_crude_denoisers_are_auditable(shared_ct, group):
    (low,), (full,) = (real(shared_ct / "pairs" / group / dose, 1) for dose in ("low", "full"))
    sigma = 1.5 / low.geometry.spacing_mm[0]
    gentle = [full, erisnet(low, strength=1.0)]
    harsh = [
        mapped(low, lambda hu: ndimage.gaussian_filter(hu, sigma)),
        mapped(low, lambda hu: ndimage.median_filter(hu, 5)),
    ]
    for denoised in (*gentle, *harsh):
        result = audit(low, denoised)
        assert result.rsi is not None
        assert not {"shift", "scaled", "clipped:", "audited,"} & set(" ".join(result.reasons).split())


def test_a_denoised_second_scan_is_not_auditable_though_it_shares_a_quarter_of_the_noise(shared_ct):
    (low,), (full,) = (real(shared_ct / "pairs/L143-B30f" / dose) for dose in ("low", "full"))
    assert_verdict(audit(low, erisnet(simulate_low_dose(full, 0.25, 0))), "not_auditable", "not one acquisition")


def test_a_blur_that_bleeds_across_the_edge_of_the_field_of_view_is_no_shift(shared_ct):
    (chest,) = real(shared_ct / "routine/HCC_004/slice1")
    pairing = pair_slices(chest, mapped(chest, lambda hu: ndimage.gaussian_filter(hu, 2.4)))
    assert misalignment(pairing.a, pairing.b) is None


def test_another_real_phase_is_not_auditable(shared_ct):
    first, *others = real(shared_ct / "awkward/three-phases-in-one-series")
    assert [audit(first, other).verdict for other in others] == ["not_auditable"] * 2


@pytest.mark.parametrize("smooth", [ndimage.median_filter, ndimage.uniform_filter])
def test_a_filter_wide_enough_to_invert_the_noise_is_audited(shared_ct, smooth):
    (original,) = real(shared_ct / "routine/HCC_058/slice1")
    assert_verdict(audit(original, mapped(original, lambda hu: smooth(hu, 9))), "review", "holds anatomy")


def test_a_few_clipped_pixels_are_named_in_heavy_noise():
    noisy, clean = scan(0, noise_hu=80), scan(0, noise_hu=0)
    denoised = replace(noisy, hu=np.rint(0.75 * clean.hu + 0.25 * noisy.hu))
    limit_hu = denoised.hu.max() - 120
    assert_verdict(audit(noisy, mapped(denoised, lambda hu: hu.clip(max=limit_hu))), "review", "clipped: values above")


def test_heavy_noise_cut_off_in_air_is_no_scaling(shared_ct):
    (low,), (full,) = (real(shared_ct / "pairs/L143-D45f" / dose, 1) for dose in ("low", "full"))
    assert "scaled" not in " ".join(audit(low, full).reasons)


def test_a_lesion_in_an_otherwise_identical_series_is_found(original):
    rows, columns = np.ogrid[:192, :192]
    result = audit(original, mapped(original, lambda hu: hu + 30 * (np.hypot(rows - 90, columns - 60) < 4)))
    assert (result.verdict, result.findings[0].kind) == ("review", "added")
    assert "right way round" not in " ".join(result.reasons)
