import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sewar.full_ref import vifp

from quietct.demo import demo_volume
from quietct.dicom import find_series, load_volume
from quietct.dicom.synthetic import write_synthetic_series
from quietct.metrics import fidelity, niqe
from quietct.metrics.local_mean import local_mean
from quietct.metrics.window import SOFT_TISSUE, Window
from quietct.validation.fit_niqe import fit


@pytest.fixture(scope="module")
def pair():
    reference = demo_volume(1, 128, 2.5, 8.0, 0).hu[0]
    return (reference + np.random.default_rng(1).normal(0, 20, reference.shape)).astype(np.float32), reference


@given(st.floats(1, 50), st.floats(200, 2000))
def test_a_shift_of_ct_numbers_is_error_but_neither_noise_nor_lost_edges(shift_hu, width_hu):
    reference = np.random.default_rng(0).uniform(-40, 40, (16, 16)).astype(np.float32)
    arguments = reference + shift_hu, reference, Window(-width_hu / 2, width_hu / 2)
    assert fidelity.mse(*arguments) == pytest.approx((255 * shift_hu / width_hu) ** 2, rel=1e-3)
    assert fidelity.psnr(*arguments) == pytest.approx(20 * math.log10(width_hu / shift_hu), abs=0.01)
    assert fidelity.noise_variance(*arguments) == pytest.approx(0, abs=1e-6)
    assert fidelity.epi(*arguments) == pytest.approx(1)


@given(st.floats(0, 2))
def test_scaling_contrast_gives_the_closed_forms_of_epi_and_noise_variance(factor):
    reference = np.random.default_rng(0).uniform(-70, 70, (16, 16)).astype(np.float32)
    assert fidelity.epi(factor * reference, reference) == pytest.approx(1 - (1 - factor) ** 2, abs=1e-5)
    expected = ((1 - factor) * 255 / 400) ** 2 * reference.var()
    assert fidelity.noise_variance(factor * reference, reference) == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_ssim_equals_its_formula_worked_out_directly(pair):
    a, b = (np.clip(hu, -160, 240).astype(float) for hu in pair)
    ma, mb, aa, bb, ab = (ndimage.gaussian_filter(x, 1.5, radius=5)[5:-5, 5:-5] for x in (a, b, a * a, b * b, a * b))
    luminance = (2 * ma * mb + 4**2) / (ma**2 + mb**2 + 4**2)
    structure = (2 * (ab - ma * mb) + 12**2) / (aa - ma**2 + bb - mb**2 + 12**2)
    assert fidelity.ssim(*pair) == pytest.approx((luminance * structure).mean(), abs=1e-4)


@pytest.mark.parametrize("blur_px", [0, 1.5])
def test_vif_equals_sewars(pair, blur_px):
    hu, reference = ndimage.gaussian_filter(pair[0], blur_px), pair[1]
    expected = vifp(*(SOFT_TISSUE.grey(image).astype(float) for image in (reference, hu)))
    assert fidelity.vif(hu, reference) == pytest.approx(expected, abs=1e-4)


def test_equal_images_score_perfectly_and_empty_or_tiny_ones_have_no_score(pair):
    hu, air = pair[0], np.full((96, 96), -1000, np.float32)
    assert [metric(hu, hu) for metric in (fidelity.ssim, fidelity.vif, fidelity.epi)] == pytest.approx(
        [1] * 3, abs=1e-4
    )
    assert fidelity.psnr(hu, hu) == math.inf
    tiny = hu[60:68, 60:68]
    undefined = [fidelity.vif(air, air), fidelity.vif(air + 1100, air + 1100), fidelity.epi(air, air), niqe.niqe(air)]
    assert np.isnan([*undefined, fidelity.ssim(tiny, tiny), fidelity.vif(tiny, tiny), niqe.niqe(tiny)]).all()


@given(st.integers(17, 40), st.integers(17, 40), st.sampled_from([3, 7, 17]))
def test_the_fast_local_mean_equals_scipys(rows, columns, taps):
    image, half = np.random.default_rng(0).random((rows, columns)), taps // 2
    expected = ndimage.gaussian_filter(image, taps / 5, radius=half)[half:-half, half:-half]
    np.testing.assert_allclose(local_mean(image, taps, taps / 5), expected)


@pytest.mark.parametrize(("shape", "left", "right"), [(2, 1, 1), (1, 0.5, 2), (0.6, 0.3, 0.1)])
def test_niqes_fit_recovers_a_known_distribution(shape, left, right):
    rng = np.random.default_rng(0)
    sizes = np.abs(stats.gennorm.rvs(shape, size=300_000, random_state=rng))
    samples = sizes * np.where(rng.random(len(sizes)) < left / (left + right), -left, right)
    assert np.ravel(niqe.fit_asymmetric_gaussian(samples[None])) == pytest.approx([shape, left, right], rel=0.04)


def test_niqe_of_white_noise_has_the_correlation_that_removing_the_local_mean_implies():
    hu = np.random.default_rng(0).normal(40, 0.02, (192, 192)).astype(np.float32)
    impulse = np.pad([[1.0]], 8)
    kernel = impulse - ndimage.gaussian_filter(impulse, 7 / 6, radius=3)
    variance = (0.02 * 255 / 400) ** 2 * (kernel**2).sum()
    shape, scale, _, neighbours_mean = niqe.patch_features(hu).mean(0)[:4]
    assert (shape, scale) == pytest.approx((2, math.sqrt(2 * variance)), rel=0.04)
    assert neighbours_mean / variance == pytest.approx(
        (kernel * np.roll(kernel, 1, 1)).sum() / (kernel**2).sum(), abs=0.03
    )


def test_niqe_prefers_full_dose_to_noise_and_to_blur_on_patients_it_never_saw(shared_ct):
    for group in ("L143-B30f", "L192-B30f"):
        low, full = (
            load_volume(find_series(shared_ct / "pairs" / group / dose).series[0]).hu[0] for dose in ("low", "full")
        )
        assert niqe.niqe(full) < min(niqe.niqe(low), niqe.niqe(ndimage.gaussian_filter(full, 2)))


def test_niqes_model_is_fitted_on_quiet_slices_only(volume_of, tmp_path):
    noise = np.random.default_rng(0).normal(0, 1, (5, 96, 96))
    for patient, noise_hu in (("A", 8), ("B", 40)):
        write_synthetic_series(volume_of(40 + noise_hu * noise), tmp_path / patient, PatientID=patient)
    model = fit(tmp_path)
    assert (model["patients"], model["slices"], np.shape(model["covariance"])) == (1, 3, (36, 36))
