"""Learning to denoise: from routine scans with simulated noise, or from real pairs."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from quietct.networks.denoiser import Denoiser
from quietct.physics.noise_level import blocks_of
from quietct.physics.shapes import soft_disc
from quietct.physics.spectrum import Kernel
from quietct.training.corpus import Example, Split
from quietct.training.patches import (
    Cut,
    distance_from_random_point,
    flipped,
    log_uniform,
    patient_weights,
    unit_noise,
)
from quietct.training.task import Task
from quietct.volume import AIR_HU, Image


class Denoising(Task):
    """Patches hold the noisy image, its noise, and weights that average over the core of a planted lesion."""

    def __init__(self, loss: str, lesion_weight: float) -> None:
        if loss not in ("log", "mse"):
            raise ValueError(f"the loss is 'log' or 'mse', not {loss!r}")
        self.logarithmic, self.lesion_weight = loss == "log", lesion_weight

    def loss(self, network: nn.Module, batch: Tensor) -> Tensor:
        noisy, noise, lesion_core = batch.split(1, dim=1)
        predicted = cast(Denoiser, network).predict_noise(noisy)
        error = (predicted - noise).square()
        if not self.logarithmic:
            return error.mean() / 400**2  # In units of the abdominal window, as on the paper's 8-bit images.
        # Noise matters most in soft tissue, which is read in a narrow window.
        weight = torch.where((noisy - noise - 40).abs() < 240, 1.0, 0.25)
        # Whatever is removed from a lesion should average to nothing, or the lesion fades.
        fading = (predicted * lesion_core).sum((1, 2, 3)).square()
        error = (weight * error).sum((1, 2, 3)) / weight.sum((1, 2, 3)) + self.lesion_weight * fading
        # The logarithm keeps heavy noise from drowning light noise.
        return (error / (noise.var((1, 2, 3)) + 0.1) + 0.05).log().mean()


class PairedDenoising(Denoising):
    """The paper's way: real low- and high-dose slices of one position."""

    def __init__(self, split: Split, patch_size: int, loss: str = "log") -> None:
        super().__init__(loss, 0.0)
        self.split, self.patch_size = split, patch_size

    def patch(self, rng: np.random.Generator, validation: bool) -> Image:
        examples = self.split.validation if validation else self.split.training
        example = examples[rng.integers(len(examples))]
        assert example.low_hu is not None
        cut = Cut.random(example, self.patch_size, 1.0, rng)
        # Interpolating would smooth the very noise that is to be learned.
        low, high = cut.of(example.low_hu, "nearest"), cut.of(example.hu, "nearest")
        return flipped([low, low - high, np.zeros_like(low)], rng)


def _cleanest(examples: list[Example], share: float) -> list[Example]:
    ranked = sorted(examples, key=lambda example: example.noise_hu)
    return ranked[: max(1, round(share * len(ranked)))]


def _shapes(size: int, noise_hu: float, edge_pixels: float, rng: np.random.Generator) -> Image:
    """Ellipses on a flat ground: the only targets with no noise at all, and what phantoms look like."""
    hu = np.full((size, size), rng.uniform(-100, 120), np.float32)
    for _ in range(rng.integers(0, 5)):
        distance = distance_from_random_point(size, 0, rng, log_uniform(rng, 1, 4))
        contrast_hu = min(noise_hu * log_uniform(rng, 0.7, 200), 1000) * float(rng.choice([-1, 1]))
        hu += contrast_hu * soft_disc(distance, log_uniform(rng, 1, 50), edge_pixels)
    return np.maximum(hu, -1000)


class SimulatedDenoising(Denoising):
    """Adds simulated noise to the cleanest routine slices, which the network itself cleans further as it learns."""

    def __init__(
        self,
        split: Split,
        patch_size: int,
        loss: str = "log",
        lesion_weight: float = 0.05,
        cleanest_share: float = 0.7,
        refresh_at: tuple[float, ...] = (),
    ) -> None:
        super().__init__(loss, lesion_weight)
        self.patch_size, self.refresh_at = patch_size, tuple(refresh_at)
        self.training, self.validation = _cleanest(split.training, cleanest_share), _cleanest(split.validation, 0.5)
        self.weights = patient_weights(self.training), patient_weights(self.validation)
        self.targets = [example.hu for example in self.training]

    @torch.no_grad()
    def refresh(self, network: nn.Module) -> None:
        device = next(network.parameters()).device
        for index, example in enumerate(self.training):
            noise = cast(Denoiser, network).predict_noise(torch.from_numpy(example.hu)[None, None].to(device))
            self.targets[index] = example.hu - 0.85 * noise[0, 0].cpu().numpy()

    def patch(self, rng: np.random.Generator, validation: bool) -> Image:
        index = rng.choice(len(self.weights[validation]), p=self.weights[validation])
        example = (self.validation if validation else self.training)[index]
        kernel = Kernel.random(rng)
        sharpness = kernel.cutoff_per_pixel / 0.33
        # A kernel that passes finer noise passes finer anatomy too. Shrinking also thins the slice's own noise.
        cut = Cut.random(example, self.patch_size, sharpness**0.3 * rng.uniform(0.9, 1.45), rng)
        own_hu = min(example.noise_hu, 30)
        noise_hu = log_uniform(rng, max(3 * own_hu if validation else 1.1 * own_hu, 7), max(4 * own_hu, 55))
        noise_hu *= sharpness**0.8
        edge_pixels = rng.uniform(0.5, 1.1) / sharpness**0.5
        if validation:
            clean = cut.of(example.hu)
        elif rng.random() < 0.1:
            noise_hu = log_uniform(rng, 2, 40)
            clean = _shapes(self.patch_size, noise_hu, edge_pixels, rng)
        else:
            clean = cut.of(self.targets[index])
            if rng.random() < 0.08:  # Like a head: faint tissue contrast and faint noise, beside strong bone and air.
                faint = rng.uniform(0.15, 0.5)
                clean, noise_hu = clean - (1 - faint) * (np.clip(clean, -150, 200) - 35), noise_hu * faint
        noise = noise_hu * unit_noise(example, cut, kernel, rng)
        core = np.zeros_like(clean)
        if rng.random() < 0.4:
            diameter = log_uniform(rng, 3, 16)
            distance = distance_from_random_point(self.patch_size, 8, rng, log_uniform(rng, 1, 1.4))
            # From barely visible to plain, against the noise at a lesion's own scale.
            contrast_hu = float(blocks_of(noise).mean(1).std()) * log_uniform(rng, 28, 130) / diameter
            clean = clean + contrast_hu * float(rng.choice([-1, 1])) * soft_disc(
                distance, diameter / 2, 0.6 * edge_pixels
            )
            core = (distance <= 0.35 * diameter).astype(np.float32)
            core /= core.sum()
        noisy = np.rint(clean + noise)
        if rng.random() < 0.6:  # Many scanners store nothing below air.
            noisy = np.maximum(noisy, AIR_HU)
        return flipped([noisy, noisy - clean, core], rng)
