import numpy as np
import pytest

from quietct.dicom import find_series, load_volume
from quietct.padding import find_fill

from .making import outside_circle

OUTSIDE = outside_circle((128, 128))


def chest(fill_hu=None):
    """Air and lungs so noisy that half of their pixels are clipped, with one wholly clipped bulla."""
    rows, columns = np.indices(OUTSIDE.shape) - 64
    radius = np.hypot(rows, columns)
    hu = np.where((radius > 30) & (radius < 45), 40, -1020) + np.random.default_rng(0).normal(0, 30, radius.shape)
    hu[radius < 10] = -1024
    hu = np.maximum(hu.round(), -1024)
    return np.float32(hu if fill_hu is None else np.where(OUTSIDE, fill_hu, hu)), radius < 45


@pytest.mark.parametrize("fill_hu", [-3024, -2048, -1200, -1024, -1000, 0])
@pytest.mark.parametrize("declared_hu", [None, (-1024, -1024), (40, 40), (-33792, -33792)])
def test_fill_is_found_and_clipped_air_in_the_lungs_is_not(fill_hu, declared_hu):
    hu, body = chest(fill_hu)
    fill = find_fill(hu, declared_hu)
    assert fill[OUTSIDE].all()
    assert not fill[body].any()
    assert fill[~OUTSIDE].mean() < 0.02


def test_an_image_without_fill_has_none():
    assert not find_fill(chest()[0]).any()
    assert not find_fill(np.full((64, 64), 40, np.float32)).any()
    assert not find_fill(np.full((64, 64), -1000, np.float32)).any()


def test_a_dark_streak_of_metal_is_not_fill():
    hu, _ = chest(-3024)
    hu[60:64, 20:40] = -4000
    assert np.array_equal(find_fill(hu), OUTSIDE)


def test_a_declared_value_that_no_scan_measures_is_fill_wherever_it_lies():
    hu, _ = chest()
    hu[60:64, 20:40] = -2000
    assert np.array_equal(find_fill(hu, (-2010, -1990)), hu == -2000)


def test_fill_that_lossy_compression_smeared_is_found(shared_ct):
    exact, lossy = (
        load_volume(find_series(shared_ct / "awkward" / name).series[0])
        for name in ("syntax-rle", "syntax-jpeg2000-lossy")
    )
    assert np.array_equal(exact.padding[0], exact.hu[0] == -3024)
    assert np.array_equal(lossy.padding[0], exact.padding[0])
