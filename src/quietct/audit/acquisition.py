"""Tells from the noise whether one image was made from the other.

A denoised slice holds less noise than its original, but none of its own. So, in flat tissue, the original regressed on
it has a slope of 1 or more. Another scan of the same anatomy has its own noise, and a slope near 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from quietct.physics.noise_level import blocks_of
from quietct.volume import Image, Mask

# Cosines of 0.09 to 0.18 cycles a pixel. Slower ones hold anatomy; a median or box filter inverts faster ones.
_BAND = np.array([(0, 2), (2, 0), (1, 1), (1, 2), (2, 1), (2, 2)]).T
_ROUNDING_SD_HU = 0.6  # Below this, a band may hold nothing but the rounding of stored values.
_LEAST_SLOPE = 0.7
_ENOUGH_CORRELATION = 0.7  # Sharpening lowers the slope, but not this.
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class SharedNoise:
    """Sums of products of the two images' noise. They add up over slices."""

    count: int = 0
    original: float = 0.0
    denoised: float = 0.0
    both: float = 0.0

    @classmethod
    def within(cls, blocks: Mask, original: Image, denoised: Image) -> "SharedNoise":
        if blocks.sum() < 4:
            return cls()
        first, second = (
            fft.dctn(blocks_of(image)[blocks].reshape(-1, 8, 8), axes=(1, 2), norm="ortho")[:, *_BAND]
            for image in (original, denoised)
        )
        # Blocks with a vessel in them would outweigh the rest. Choosing by the regressor does not bias the slope.
        energy = np.square(second).sum(1)
        plain = energy <= 3 * np.median(energy)
        first, second = first[plain].ravel(), second[plain].ravel()
        return cls(first.size, float(first @ first), float(second @ second), float(first @ second))

    def __add__(self, other: "SharedNoise") -> "SharedNoise":
        return SharedNoise(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def is_foreign(self) -> bool:
        """Whether the denoised image clearly holds noise that the original does not."""
        if self.denoised <= self.count * _ROUNDING_SD_HU**2:
            return False
        if self.both > _ENOUGH_CORRELATION * np.sqrt(self.original * self.denoised):
            return False
        slope = self.both / self.denoised
        standard_error = np.sqrt(max(self.original / self.denoised - slope**2, 0) / self.count)
        return bool(slope + _STANDARD_ERRORS * standard_error < _LEAST_SLOPE)
