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
    """The kernel whose spectrum matches that of these slices' uniform tissue, above the frequencies of anatomy."""
    patches = np.concatenate([_flat_patches(hu) for hu in slices])
    taper = np.outer(*2 * [np.hanning(_FIT_SIZE + 2)[1:-1]])
    spectra = np.abs(fft.rfft2((patches - patches.mean((1, 2), keepdims=True)) * taper)) ** 2
    if len(patches) < 4 or not np.median(spectra):
        return Kernel(0.3)
    fitted = np.hypot(fft.fftfreq(_FIT_SIZE)[:, None], fft.rfftfreq(_FIT_SIZE)) > 0.15
    measured = np.median(spectra, 0)[fitted]

    def mismatch(logs: np.ndarray) -> np.ndarray:
        cutoff, steepness, gain = np.exp(logs)
        power = Kernel(cutoff, 1.0, steepness).power((_FIT_SIZE, _FIT_SIZE), np.ones(DIRECTIONS, np.float32))[fitted]
        # The floor keeps the far tail, which holds only rounding and leakage, from steering the fit.
        return np.log((gain * power + 0.03) / (measured / measured.max() + 0.03))

    bounds = np.log([0.07, 1.5, 1e-3]), np.log([1.2, 5, 1e4])
    cutoff, steepness, _ = np.exp(
        optimize.least_squares(mismatch, np.log([0.3, 2.5, 8]), bounds=bounds, diff_step=0.01).x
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
