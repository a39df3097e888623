import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from quietct.dicom import find_series, load_volume
from quietct.metrics.detectability import detectability
from quietct.metrics.nps import noise_spectrum
from quietct.metrics.regions import Circle, distances_mm
from quietct.metrics.ttf import measure_rod
from quietct.validation.physics import measure_phantom

HALF_MM = (0.5, 0.5)


def disc(shape, spacing_mm, circle, blur_mm):
    """Exactly a disc under a Gaussian: the chance that a normal point about each pixel falls inside it."""
    distances = distances_mm(shape, circle.row, circle.column, spacing_mm)
    return stats.ncx2.cdf((circle.radius_mm / blur_mm) ** 2, 2, (distances / blur_mm) ** 2 + 1e-9)


def gaussian_ttf50(blur_mm):
    return np.sqrt(np.log(2) / 2) / (np.pi * blur_mm)


def phantom(blur_mm, rods):
    hu = np.where(distances_mm((288, 288), 140, 147, HALF_MM) < 66, 0.0, -1000)
    for row, column, contrast_hu in rods:
        hu[row - 30 : row + 30, column - 30 : column + 30] += contrast_hu * disc(
            (60, 60), HALF_MM, Circle(30.3, 29.6, 7), blur_mm
        )
    return hu


@pytest.mark.parametrize("spacing_mm", [(0.5, 0.5), (0.4, 0.8)])
def test_white_noise_has_a_flat_spectrum_whatever_the_shading(spacing_mm):
    shading = 0.05 * np.indices((64, 48)).prod(0)
    spectrum = noise_spectrum(np.random.default_rng(0).normal(0, 10, (300, 64, 48)) + shading, spacing_mm)
    assert spectrum.power_hu2_mm2[3:] == pytest.approx(100 * np.prod(spacing_mm), rel=0.1)
    assert spectrum.sd_hu == pytest.approx(10, rel=0.01)


def test_a_ramp_spectrum_is_recovered_with_its_mean_and_peak():
    def power(f):
        return 1000 * f * np.exp(-((f / 0.3) ** 2))

    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(1024, 0.5)] * 2))
    white = np.fft.fft2(np.random.default_rng(0).standard_normal((1024, 1024)))
    noise = np.fft.ifft2(white * np.sqrt(power(frequencies)) / 0.5).real
    spectrum = noise_spectrum(
        (noise[y : y + 64, x : x + 64] for y in range(0, 961, 32) for x in range(0, 961, 32)), HALF_MM
    )
    assert spectrum.power_hu2_mm2[3:16] == pytest.approx(power(spectrum.frequencies_per_mm[3:16]), rel=0.06)
    assert spectrum.mean_frequency_per_mm == pytest.approx(0.3 * np.sqrt(np.pi) / 2, rel=0.02)
    assert spectrum.peak_frequency_per_mm == pytest.approx(0.3 / np.sqrt(2), abs=0.035)


@given(st.floats(0.3, 0.8), st.floats(0.3, 0.7), st.floats(0, 1), st.sampled_from([-1000, 100]))
def test_a_known_blur_gives_its_ttf50(blur_mm, pixel_mm, offset, contrast_hu):
    circle, spacing_mm = Circle(45 + offset, 44.3, 6.1), (pixel_mm, 0.5)
    rod = measure_rod([(20 + contrast_hu * disc((90, 90), spacing_mm, circle, blur_mm), circle)], spacing_mm)
    assert rod.ttf50_per_mm == pytest.approx(gaussian_ttf50(blur_mm), rel=0.02)
    assert (rod.mean_hu, rod.contrast_hu) == pytest.approx((20 + contrast_hu, contrast_hu), rel=0.005)


def test_detectability_equals_that_of_a_simulated_observer():
    rng, circle = np.random.default_rng(0), Circle(24.2, 23.7, 6)
    white = ndimage.gaussian_filter(rng.normal(0, 30, (2000, 64, 64)), (0, 0.7, 0.7), mode="wrap")
    noise = white - ndimage.gaussian_filter(white, (0, 2.5, 2.5), mode="wrap")  # Like CT, it has little coarse noise.
    rod = measure_rod([(100 * disc((48, 48), HALF_MM, circle, 0.6), circle)], HALF_MM)
    signal = 10 * disc((64, 64), HALF_MM, Circle(32, 32, 1.5), 0.6)
    observed = np.square(signal).sum() / np.tensordot(noise, signal).std()
    assert detectability(rod, noise_spectrum(noise[:600], HALF_MM), 3, 10) == pytest.approx(observed, rel=0.05)


def test_the_command_finds_rods_and_reports_known_blur_noise_and_fading(series_of, quietct, rows_of, tmp_path):
    noise = np.random.default_rng(0).normal(0, 6, (5, 288, 288))
    air, part_way = np.full((288, 288), -1000), phantom(0.4, [(50, 147, 150), (140, 240, -100)])
    before = np.add([air, part_way, *[phantom(0.4, [(50, 147, 300), (140, 240, -200)])] * 3], noise)
    after = np.add([air, part_way, *[phantom(0.6, [(50, 147, 300), (140, 240, -100)])] * 3], noise / 2)
    scans = (
        "--original",
        series_of(tmp_path / "a", before, HALF_MM),
        "--denoised",
        series_of(tmp_path / "b", after, HALF_MM),
    )
    assert quietct("phantom", *scans, "-o", tmp_path / "out") == 0

    kept, faded = rows_of(tmp_path / "out/inserts.csv")
    assert (kept["slices"], kept["nominal_hu"]) == (3, None)
    assert [row[f"mean_{side}_hu"] for row in (kept, faded) for side in ("before", "after")] == pytest.approx(
        [300, 300, -200, -100], abs=1
    )
    assert (kept["ttf50_before_per_mm"], kept["ttf50_after_per_mm"]) == pytest.approx(
        gaussian_ttf50(np.array([0.4, 0.6])), rel=0.04
    )
    assert faded["detectability_after"] == pytest.approx(kept["detectability_after"] / 2, rel=0.03)
    figures = json.loads((tmp_path / "out/phantom.json").read_text())["figures"]
    expected = {
        "noise_reduction_percent": 50,
        "mean_frequency_fall_percent": 0,
        "ttf50_fall_percent": 33,
        "ct_number_shift_hu": 100,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=3)


def test_a_faint_rod_that_denoising_erased_is_still_measured(series_of, quietct, rows_of, tmp_path):
    noise = np.random.default_rng(0).normal(0, 2, (3, 288, 288))
    before = series_of(tmp_path / "a", phantom(0.4, [(50, 147, 25)]) + noise, HALF_MM)
    after = series_of(tmp_path / "b", phantom(0.4, []) + noise / 2, HALF_MM)
    assert quietct("phantom", "--original", before, "--denoised", after, "-o", tmp_path / "out") == 0
    assert rows_of(tmp_path / "out/inserts.csv")[0]["ttf50_after_per_mm"] is None
    figures = json.loads((tmp_path / "out/phantom.json").read_text())["figures"]
    assert (figures["ct_number_shift_hu"], figures["detectability_fall_percent"]) == pytest.approx((25, 100), abs=2)


def test_a_patient_is_not_taken_for_a_phantom(phantom_series, quietct, tmp_path, capsys):
    scan = phantom_series(tmp_path / "a", slices=1, size=128, spacing_mm=3.0)
    assert quietct("phantom", "--original", scan, "--denoised", scan, "-o", tmp_path / "out") == 1
    assert "no slice shows a round phantom" in capsys.readouterr().err


def measured(shared_ct, name):
    volume = load_volume(find_series(shared_ct / "phantoms" / name).series[0])
    return measure_phantom(volume, volume)


def test_the_real_catphans_eight_inserts_are_found_and_named(shared_ct):
    inserts = measured(shared_ct, "catphan-inserts").inserts
    materials = ["air", "polystyrene", "LDPE", "PMP", "air", "Teflon", "Delrin", "acrylic"]
    assert [insert.name for insert in inserts] == [f"{n} {material}" for n, material in enumerate(materials, 1)]
    # One linear kernel blurs every solid rod alike.
    assert [insert.before.ttf50_per_mm for insert in inserts[1:]] == pytest.approx([0.335] * 7, rel=0.06)


@pytest.mark.parametrize("name", ["water-body", "water-head", "catphan-uniform"])
def test_real_uniform_phantoms_have_noise_and_no_inserts(shared_ct, name):
    physics = measured(shared_ct, name)
    assert physics.inserts == []
    assert 3 < physics.before.spectrum.sd_hu < 8


def test_the_hollow_head_phantom_has_no_background_to_measure(shared_ct):
    assert measured(shared_ct, "head-soft-1mm") is None
