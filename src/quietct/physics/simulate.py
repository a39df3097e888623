"""Makes a scan look as if it had been taken at a lower dose, from its images alone."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import fft, optimize

from quietct.errors import QuietCTError
from quietct.parallel import in_parallel
from quietct.physics.noise_level import noise_sd_hu, uniform_blocks
from quietct.physics.rays import DIRECTIONS, Rays
from quietct.physics.spectrum import Kernel
from quietct.volume import Image, SliceStack, Spacing, Volume

_FIT_SIZE = 16
_FIT_SLICES = 8


def fbp_noise(hu: Image, spacing_mm: Spacing, kernel: Kernel, sd_hu: float, rng: np.random.Generator) -> Image:
    """Noise as filtered back-projection would put it into this slice, with `sd_hu` in its uniform tissue.

    Each direction's wedge of the spectrum is a field of parallel streaks, as strong as its rays are dark.
    """
    rows, columns = hu.shape
    places = np.linspace(0, rows - 1, 96)[:, None], np.linspace(0, columns - 1, 96)
    amplitudes = torch.from_numpy(np.sqrt(Rays.through(hu, spacing_mm).variance(*places)))
    white, wedges = fft.rfft2(rng.standard_normal(hu.shape, np.float32)), kernel.power_by_direction(hu.shape)
    noise = np.zeros(hu.shape, np.float32)
    for direction in range(DIRECTIONS):
        amplitude = F.interpolate(amplitudes[None, None, direction], hu.shape, mode="bilinear", align_corners=True)
        noise += amplitude[0, 0].numpy() * fft.irfft2(white * np.sqrt(wedges[direction]), hu.shape)
    return noise * np.float32(sd_hu / (noise_sd_hu(noise, uniform_blocks(hu)) or noise.std()))


def _flat_patches(hu: Image) -> Image:
    """Squares of uniform tissue, four blocks each."""
    across = hu.shape[1] // 8
    flat = uniform_blocks(hu).reshape(-1, across)
    corners = 8 * np.argwhere(flat[:-1, :-1] & flat[1:, :-1] & flat[:-1, 1:] & flat[1:, 1:])
    patches = [hu[row : row + _FIT_SIZE, column : column + _FIT_SIZE] for row, column in corners]
    return np.array(patches, np.float32).reshape(-1, _FIT_SIZE, _FIT_SIZE)


def fit_kernel(slices: list[Image]) -> Kernel:
    """The kernel whose noise is as grainy as these slices': it matches how differences grow over 1, 2 and 3 pixels."""
    patches = np.concatenate([_flat_patches(hu) for hu in slices])
    if len(patches) < 4 or not patches.std((1, 2)).any():
        return Kernel(0.3)
    lags = np.arange(1, 4)
    both_ways = np.concatenate([patches, patches.swapaxes(1, 2)], 2)
    measured = np.array([np.median(np.mean((both_ways[:, k:] - both_ways[:, :-k]) ** 2, (1, 2))) for k in lags])

    def mismatch(logs: np.ndarray) -> np.ndarray:
        kernel = Kernel(np.exp(logs[0]), 1.0, np.exp(logs[1]))
        correlation = fft.irfft2(kernel.power((64, 64), np.ones(DIRECTIONS, np.float32)))[0, :4].astype(float)
        expected = correlation[0] - correlation[lags]
        # The last term leans towards an ordinary roll-off, which three lags alone barely settle.
        return np.append(np.diff(np.log(expected / (measured + 1e-6))), 0.03 * (logs[1] - np.log(2.5)))

    bounds = np.log([0.07, 1.5]), np.log([1.2, 5])
    cutoff, steepness = np.exp(
        optimize.least_squares(mismatch, np.log([0.3, 2.5]), "3-point", bounds, diff_step=0.01).x
    )
    return Kernel(float(cutoff), 1.0, float(steepness))


def simulate_low_dose(volume: Volume, dose: float, seed: int) -> Volume:
    """Noise variance goes as 1 / dose, so this adds 1 / dose - 1 times the variance that each slice already has."""
    if not 0 < dose <= 1:
        raise QuietCTError(f"the dose is a share of the original's, above 0 and at most 1, not {dose}")
    samples = [volume.measured_hu(i) for i in np.unique(np.linspace(0, len(volume) - 1, _FIT_SLICES).astype(int))]
    levels_hu = [level for level in map(noise_sd_hu, samples) if level]
    if not levels_hu:
        raise QuietCTError("the scan has no noise to measure, so its dose cannot be scaled")
    kernel, typical_hu, low = fit_kernel(samples), float(np.median(levels_hu)), SliceStack(volume.hu.shape)

    def add_noise(index: int) -> None:
        hu = volume.measured_hu(index)
        # A slice with little uniform tissue reads too high: its anatomy counts as noise.
        added_hu = min(noise_sd_hu(hu) or typical_hu, 1.5 * typical_hu) * np.sqrt(1 / dose - 1)
        noise = fbp_noise(hu, volume.geometry.spacing_mm, kernel, added_hu, np.random.default_rng([seed, index]))
        low[index] = volume.hu[index] + (noise if volume.padding is None else noise * ~volume.padding[index])

    for _ in in_parallel(add_noise, range(len(volume))):
        pass
    return Volume(low, volume.geometry, volume.padding)
