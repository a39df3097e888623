"""How noisy the rays through a slice are: the more a ray is attenuated, the fewer photons it counts."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike

from quietct.volume import Image, Spacing

DIRECTIONS = 32
WATER_PER_MM = 0.019
_BINS = 96
_ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS


@dataclass(frozen=True)
class Rays:
    """A coarse parallel projection. A direction's detector runs at its angle from the direction of a row."""

    attenuation: Image
    """(direction, detector bin): line integrals."""
    shape: tuple[int, ...]
    spacing_mm: Spacing
    reach_mm: float

    @classmethod
    def through(cls, hu: Image, spacing_mm: Spacing) -> "Rays":
        half_height_mm, half_width_mm = np.multiply(hu.shape, spacing_mm) / 2
        reach_mm = float(max(half_height_mm, half_width_mm))
        per_mm = WATER_PER_MM * torch.from_numpy(hu / 1000 + 1).clamp(0, 4)
        coarse = F.adaptive_avg_pool2d(per_mm[None, None], _BINS)
        steps_mm = np.linspace(-reach_mm, reach_mm, _BINS)
        across, along = steps_mm[:, None], steps_mm[None]
        cos, sin = np.cos(_ANGLES)[:, None, None], np.sin(_ANGLES)[:, None, None]
        grid = np.stack(
            [(across * cos - along * sin) / half_width_mm, (across * sin + along * cos) / half_height_mm], -1
        )
        samples = F.grid_sample(coarse, torch.from_numpy(grid).float().view(1, -1, _BINS, 2), align_corners=False)
        attenuation = samples.sum(-1).view(DIRECTIONS, _BINS).numpy() * np.float32(steps_mm[1] - steps_mm[0])
        return cls(attenuation, hu.shape, spacing_mm, reach_mm)

    def variance(self, rows: ArrayLike, columns: ArrayLike, hardening: float = 0.85, bow_tie: float = 1.0) -> Image:
        """(direction, *points): the variance of the rays through each point, as a multiple of an unattenuated ray's.

        `hardening` is below 1 because beam hardening and the scanner's own filters tame the darkest rays.
        `bow_tie` is the attenuation of the bow-tie filter 150 mm from the centre.
        """
        y_mm = (np.asarray(rows) - (self.shape[0] - 1) / 2) * self.spacing_mm[0]
        x_mm = (np.asarray(columns) - (self.shape[1] - 1) / 2) * self.spacing_mm[1]
        y_mm, x_mm = np.broadcast_arrays(y_mm, x_mm)
        offset_mm = np.outer(np.cos(_ANGLES), x_mm) + np.outer(np.sin(_ANGLES), y_mm)
        place = np.clip((offset_mm / self.reach_mm + 1) * (_BINS - 1) / 2, 0, _BINS - 1.001)
        direction, below = np.arange(DIRECTIONS)[:, None], place.astype(int)
        first, second = self.attenuation[direction, below], self.attenuation[direction, below + 1]
        exponent = hardening * (first + (second - first) * (place - below))
        exponent += bow_tie * np.minimum((offset_mm / 150) ** 2, 2)
        return np.exp(exponent).astype(np.float32).reshape(DIRECTIONS, *y_mm.shape)
