import numpy as np
import pytest

from quietct.audit.result import Spot, spot_mask
from quietct.body import block_means
from quietct.dicom import find_series, load_volume
from quietct.errors import QuietCTError
from quietct.physics.simulate import fbp_noise, fit_kernel, simulate_low_dose
from quietct.physics.spectrum import Kernel
from quietct.volume import Geometry, Volume

SPACING_MM = (1.4, 1.4)


def water(height_mm=260, width_mm=260):
    """An ellipse of 256 x 256 pixels."""
    inside = spot_mask(Spot(0, 128, 128, 2), (256, 256), (2 * 1.4 / height_mm, 2 * 1.4 / width_mm))
    return np.float32(np.where(inside, 0, -1000))


def noise_in(hu, cutoff=0.3):
    return fbp_noise(hu, SPACING_MM, Kernel(cutoff), 10, np.random.default_rng(0))


def scan(hu):
    return Volume(hu[None], Geometry(SPACING_MM, np.zeros((1, 3))))


@pytest.mark.parametrize("dose", [1, 0.5, 0.25, 0.1])
def test_variance_goes_as_one_over_the_dose(dose):
    full = water() + noise_in(water())
    low = simulate_low_dose(scan(full), dose, seed=3).hu[0]
    assert low[water() == 0].var() / full[water() == 0].var() == pytest.approx(1 / dose, rel=0.12)


def test_the_seed_alone_decides_the_noise():
    full = scan(water() + noise_in(water()))
    first, again, other = (simulate_low_dose(full, 0.25, seed).hu[0] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).mean() > 0.99


def test_streaks_run_along_the_darkest_rays_and_noise_peaks_in_the_middle():
    noise = noise_in(water(height_mm=170, width_mm=340))
    middle = noise[100:156, 100:156]
    assert np.diff(middle, axis=0).std() > 1.5 * np.diff(middle, axis=1).std()
    assert middle.std() > 1.5 * noise[60:72, 100:156].std()


def test_the_noise_has_almost_no_low_frequencies():
    noise = noise_in(np.zeros((256, 256), np.float32))
    assert block_means(noise, 32).std() < 0.8 * noise.std() / 32  # White noise would reach the whole of that.


@pytest.mark.parametrize("cutoff", [0.2, 0.3, 0.5])
def test_added_noise_is_as_grainy_as_the_scans_own(cutoff):
    own = noise_in(water(), cutoff)
    added = fbp_noise(water(), SPACING_MM, fit_kernel([water() + own]), 10, np.random.default_rng(1))
    assert np.diff(added).std() / added.std() == pytest.approx(np.diff(own).std() / own.std(), rel=0.1)


def test_a_scan_with_no_noise_is_refused():
    with pytest.raises(QuietCTError, match="no noise"):
        simulate_low_dose(scan(water()), 0.25, 0)


@pytest.mark.parametrize("group", ["L192-B30f", "L192-D45f"])
def test_simulated_noise_is_like_a_real_quarter_doses(group, shared_ct):
    low, full = (load_volume(find_series(shared_ct / "pairs" / group / dose).series[0]) for dose in ("low", "full"))
    tissue = block_means(full.hu[2], 16) > -300
    real, simulated = (volume.hu[2] - full.hu[2] for volume in (low, simulate_low_dose(full, 0.25, 0)))
    for band in (lambda noise: noise, lambda noise: np.diff(noise, axis=0, prepend=0)):
        ratios = np.sqrt(block_means(band(simulated) ** 2, 16) / block_means(band(real) ** 2, 16).clip(1))[tissue]
        assert np.median(ratios) == pytest.approx(1, abs=0.25)
