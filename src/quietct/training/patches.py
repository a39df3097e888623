"""Cuts augmented patches from slices, and makes noise that fits them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import fft

from quietct.physics.spectrum import Kernel
from quietct.training.corpus import Example
from quietct.volume import Image


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def patient_weights(examples: list[Example]) -> np.ndarray:
    """Keeps a few long series from outweighing many patients with one slice each."""
    counts = Counter(example.patient for example in examples)
    weights = np.array([counts[example.patient] ** -0.4 for example in examples])
    return weights / weights.sum()


@dataclass(frozen=True)
class Cut:
    """A square around a point of the body, shrunk, and turned by up to 10 degrees."""

    row: float
    column: float
    size: int
    shrink: float
    angle_rad: float

    @classmethod
    def random(cls, example: Example, size: int, shrink: float, rng: np.random.Generator) -> "Cut":
        row, column = example.body_points[rng.integers(len(example.body_points))] + rng.uniform(0, 8, 2)
        return cls(row, column, size, shrink, np.radians(rng.uniform(-10, 10)))

    def of(self, image: Image, mode: str = "bicubic") -> Image:
        steps = (np.arange(self.size, dtype=np.float32) - (self.size - 1) / 2) * np.float32(self.shrink)
        cos, sin = float(np.cos(self.angle_rad)), float(np.sin(self.angle_rad))
        x = (float(self.column) + 0.5 + cos * steps - sin * steps[:, None]) * (2 / image.shape[1]) - 1
        y = (float(self.row) + 0.5 + sin * steps + cos * steps[:, None]) * (2 / image.shape[0]) - 1
        grid = torch.from_numpy(np.stack([x, y], -1))[None]
        return F.grid_sample(torch.from_numpy(image)[None, None], grid, mode, "reflection", False)[0, 0].numpy()


def flipped(images: list[Image], rng: np.random.Generator) -> Image:
    """Stacks the images of one patch, and mirrors them alike."""
    stack = np.flip(np.stack(images), tuple(axis for axis in (1, 2) if rng.random() < 0.5))
    return stack.swapaxes(1, 2) if rng.random() < 0.2 else stack


def unit_noise(example: Example, cut: Cut, kernel: Kernel, rng: np.random.Generator) -> Image:
    """Noise of unit SD, streaked by the rays through the cut's centre, and stronger where they are darker."""
    corners = np.array([-0.5, 0, 0.5]) * cut.size * cut.shrink
    variance = example.rays.variance(
        cut.row + corners[:, None], cut.column + corners, rng.triangular(0.2, 0.85, 1.1), rng.uniform(0, 2)
    )
    shape = (cut.size, cut.size)
    # Rays that graze bone are darker than the coarse projection shows.
    streaks = variance[:, 1, 1] * np.exp(rng.uniform(0, 0.6) * rng.standard_normal(len(variance), np.float32))
    power = kernel.power(shape, streaks / streaks.max())
    noise = fft.irfft2(fft.rfft2(rng.standard_normal(shape, np.float32)) * np.sqrt(power), shape)
    spread = np.maximum(1 - np.abs(np.linspace(0, 2, cut.size)[:, None] - np.arange(3)), 0).astype(np.float32)
    noise *= spread @ np.sqrt(variance.mean(0)) @ spread.T
    return noise / noise.std()


def distance_from_random_point(size: int, margin: float, rng: np.random.Generator, stretch: float = 1.0) -> Image:
    """In pixels. With a `stretch`, its level lines are ellipses at a random angle."""
    row, column = rng.uniform(margin, size - margin, 2).tolist()
    y, x = np.arange(size, dtype=np.float32)[:, None] - row, np.arange(size, dtype=np.float32) - column
    angle = rng.uniform(0, np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return np.sqrt(((x * cos + y * sin) / stretch) ** 2 + (y * cos - x * sin) ** 2)
