"""Tells from the noise whether one image was made from the other.

A denoised slice holds less noise than its original, but none of its own. So, in flat tissue, the original regressed on
it has a slope of 1 or more. Another scan of the same anatomy has its own noise, and a slope near 0. Denoising that
other scan does not hide it, since the slowest noise survives any denoiser.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from quietct.physics.noise_level import blocks_of
from quietct.volume import Image, Mask

_ORDER = np.hypot(*np.indices((8, 8))).ravel()
_BANDS = np.array([(low < _ORDER) & (high > _ORDER) for low, high in ((0.5, 1.5), (1.5, 2.5), (2.5, 3.7), (3.7, 5.5))])
"""(band, cosine of a block), slowest first."""
_LEAST_SLOPES = np.array([0.7, 0.55, -np.inf, -np.inf])
_LEAST_SLOPES_IF_SMOOTHED = np.array([0.9, 0.55, -np.inf, -np.inf])  # Smoothing raises the slope of either kind.
_SMOOTHED_POWER_RATIO = 0.4
_ROUNDING_SD_HU = 0.6  # Below this, a band may hold nothing but the rounding of stored values.
# Sharpening, box and median filters lower the slope too, but then some band follows the original closely, or inverts
# it, which another scan does only by chance.
_FOLLOWING_CORRELATION, _INVERTING_CORRELATION = 0.58, -0.05


@dataclass(frozen=True)
class SharedNoise:
    """By band: a count, and the sums of original squared, denoised squared and their product. Slices add up."""

    sums: NDArray[np.float64] = field(default_factory=lambda: np.zeros((4, len(_BANDS))))

    @classmethod
    def within(cls, blocks: Mask, original: Image, denoised: Image) -> "SharedNoise":
        if blocks.sum() < 4:
            return cls()
        first, second = (
            fft.dctn(blocks_of(image)[blocks].reshape(-1, 8, 8), axes=(1, 2), norm="ortho").reshape(-1, 64)
            for image in (original, denoised)
        )
        # Blocks with a vessel in them would outweigh the rest. Choosing by the regressor does not bias the slope.
        energy = np.square(second) @ _BANDS[:2].any(0)
        plain = energy <= 1.5 * np.median(energy)
        first, second = first[plain], second[plain]
        products = np.stack([np.ones_like(first), first * first, second * second, first * second])
        return cls(products.sum(1, dtype=float) @ _BANDS.T)

    def __add__(self, other: "SharedNoise") -> "SharedNoise":
        return SharedNoise(self.sums + other.sums)

    @property
    def denoised_is_noisier(self) -> bool:
        return bool(self.sums[2].sum() > 1.5 * self.sums[1].sum())

    @property
    def foreignness(self) -> float:
        """In standard errors, how sure it is that the denoised image holds noise that the original does not."""
        count, original, denoised, both = self.sums + 1e-9
        noisy = (count > 1) & (denoised > count * _ROUNDING_SD_HU**2)
        correlation, slope = both / np.sqrt(original * denoised), both / denoised
        chance = 1 / np.sqrt(count)
        follows = correlation - chance > _FOLLOWING_CORRELATION
        inverts = correlation + 3 * chance < _INVERTING_CORRELATION
        if (follows & noisy | inverts).any():
            return 0.0
        standard_error = np.sqrt(np.maximum(original / denoised - slope**2, 1e-6)) * chance
        kept_power = denoised / original
        smoothed = kept_power[2] < _SMOOTHED_POWER_RATIO * kept_power[0]
        least_slopes = _LEAST_SLOPES_IF_SMOOTHED if smoothed else _LEAST_SLOPES
        return float(((least_slopes - slope) / standard_error)[noisy].max(initial=0))
