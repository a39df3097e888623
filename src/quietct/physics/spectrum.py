"""The noise power spectrum of filtered back-projection, on the grid of a real FFT."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from quietct.physics.rays import DIRECTIONS
from quietct.volume import Image


@lru_cache(maxsize=4)
def _aliases(shape: tuple[int, ...]) -> tuple[Image, NDArray[np.intp]]:
    """For the four frequencies that sampling folds onto each one: the log of its radius, and its ray direction."""
    down, across = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None]
    folded = [np.broadcast_arrays(y, x) for y in (down, down - np.copysign(1, down)) for x in (across, across - 1)]
    y, x = np.swapaxes(folded, 0, 1)
    direction = np.rint(np.arctan2(y, x) / np.pi * DIRECTIONS).astype(np.intp) % DIRECTIONS
    return np.log(np.maximum(np.hypot(y, x), 1e-3)).astype(np.float32), direction


@dataclass(frozen=True)
class Kernel:
    """A reconstruction kernel, as the noise shows it: (f + plateau)^ramp * exp(-(f / cutoff)^steepness)."""

    cutoff_per_pixel: float
    ramp: float = 1.0
    steepness: float = 2.5
    plateau_per_pixel: float = 0.005

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Kernel":
        """From smooth head kernels on fine pixels to edge-enhancing lung kernels on coarse ones."""
        cutoff = float(np.exp(rng.triangular(np.log(0.09), np.log(0.36), np.log(1.0))))
        return cls(cutoff, rng.triangular(0.4, 1.0, 1.8), rng.uniform(1.6, 4.0), rng.uniform(0, 0.02))

    def _aliased_power(self, shape: tuple[int, ...]) -> Image:
        log_radius, _ = _aliases(shape)
        roll_off = np.exp(self.steepness * (log_radius - np.float32(np.log(self.cutoff_per_pixel))))
        ramp = self.ramp * np.log(np.exp(log_radius) + self.plateau_per_pixel)
        return np.exp(ramp - np.minimum(roll_off, 30))

    def power(self, shape: tuple[int, ...], ray_variance: Image) -> Image:
        """The spectrum where the rays of each direction have this variance. Uneven rays make streaks."""
        return (self._aliased_power(shape) * ray_variance[_aliases(shape)[1]]).sum(0)

    def power_by_direction(self, shape: tuple[int, ...]) -> Image:
        """(direction, *frequencies): each direction's wedge of the spectrum."""
        wedges = np.zeros((DIRECTIONS, shape[0], shape[1] // 2 + 1), np.float32)
        rows, columns = np.indices(wedges.shape[1:], sparse=True)
        for power, direction in zip(self._aliased_power(shape), _aliases(shape)[1], strict=True):
            wedges[direction, rows, columns] += power
        return wedges
