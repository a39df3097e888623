"""Learning to find structure in simulated residuals. No trained denoiser takes part, so the audit stays independent."""

from typing import cast

import numpy as np
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor, nn

from quietct.audit.planted_structure import difference_of_gaussians
from quietct.networks.antihallucinet import AntiHalluciNet
from quietct.physics.shapes import soft_disc
from quietct.physics.spectrum import Kernel
from quietct.training.corpus import Split
from quietct.training.patches import (
    Cut,
    distance_from_random_point,
    flipped,
    log_uniform,
    patient_weights,
    unit_noise,
)
from quietct.training.task import Task
from quietct.volume import Image


def _as_a_denoiser_removes_it(noise: Image, hu: Image, rng: np.random.Generator) -> Image:
    """Denoisers remove noise unevenly: less of the coarse, less at edges, less in lung. None of it is structure."""
    fine = noise - ndimage.gaussian_filter(noise, log_uniform(rng, 0.8, 4))
    if rng.random() < 0.6:
        noise, fine = fine, fine - ndimage.gaussian_filter(fine, log_uniform(rng, 0.8, 2))
    anatomy = ndimage.gaussian_filter(hu, rng.uniform(0.7, 2))
    if rng.random() < 0.7:
        flat = 1 / (1 + (np.hypot(*np.gradient(anatomy)) / log_uniform(rng, 4, 50)) ** 2)
        noise = flat * noise + (1 - flat) * rng.uniform(0.1, 1) * fine
    if rng.random() < 0.5:
        noise = noise * np.interp(anatomy, [-700, -200], [rng.uniform(0.2, 1), 1]).astype(np.float32)
    if rng.random() < 0.5:
        patch = soft_disc(distance_from_random_point(len(hu), 0, rng, log_uniform(rng, 1, 3)), rng.uniform(5, 25), 5)
        noise = noise * (1 + patch * rng.uniform(-0.6, 1.5))
    return noise


def _field_of_view(size: int, rng: np.random.Generator) -> Image:
    """0 beyond a straight edge through the patch, as the residual is where a scanner stores fill."""
    angle = rng.uniform(0, 2 * np.pi)
    steps = np.linspace(-1, 1, size)
    return (np.cos(angle) * steps + np.sin(angle) * steps[:, None] < rng.uniform(-0.2, 0.8)).astype(np.float32)


class Auditing(Task):
    """Patches hold a residual, the structure in it, and where that was put."""

    def __init__(self, split: Split, patch_size: int, magnitude_weight: float = 0.0) -> None:
        self.examples, self.patch_size = (split.training, split.validation), patch_size
        self.magnitude_weight = magnitude_weight
        self.weights = patient_weights(split.training), patient_weights(split.validation)

    def patch(self, rng: np.random.Generator, validation: bool) -> Image:
        size = self.patch_size
        example = self.examples[validation][rng.choice(len(self.weights[validation]), p=self.weights[validation])]
        cut, kernel = Cut.random(example, size, rng.uniform(0.85, 1.25), rng), Kernel.random(rng)
        hu = cut.of(example.hu)
        noise = log_uniform(rng, 5, 48) * unit_noise(example, cut, kernel, rng)
        kind, structure, region = rng.random(), np.zeros_like(hu), np.zeros_like(hu)
        if rng.random() < (0.12 if kind < 0.6 else 0.7):
            noise = _as_a_denoiser_removes_it(noise, hu, rng)
        if kind < 0.6:  # The paper's: edges inside circles.
            for _ in range(round((size / 64) ** 2 / 1.4) or 1):
                region[distance_from_random_point(size, 8, rng) < log_uniform(rng, 15, 32)] = 1
            structure = region * difference_of_gaussians(hu, rng.uniform(0.5, 1.5))
        elif kind < 0.68:  # A filter that blurs everything.
            sigma, share = log_uniform(rng, 0.6, 2.5), rng.uniform(0.25, 1)
            smooth = ndimage.gaussian_filter(hu, 0.7)
            region, structure = region + 1, share * (smooth - ndimage.gaussian_filter(smooth, sigma))
            noise = noise - share * ndimage.gaussian_filter(noise, sigma)
        elif kind < 0.76:  # A smooth lesion, erased or made up.
            radius, distance = log_uniform(rng, 2, 14), distance_from_random_point(size, 8, rng, log_uniform(rng, 1, 2))
            contrast_hu = float(noise.std()) * log_uniform(rng, 3, 25) / radius
            region, structure = (distance < radius + 2).astype(np.float32), contrast_hu * soft_disc(distance, radius, 1)
        structure = structure * float(rng.choice([-1, 1]))
        if rng.random() < 0.5:  # A residual is a difference of whole HU.
            noise = np.rint(noise + structure) - structure
        images = flipped([noise + structure, structure, region], rng)
        return images * _field_of_view(size, rng) if rng.random() < 0.1 else images

    def loss(self, network: nn.Module, batch: Tensor) -> Tensor:
        residual, structure, region = batch.split(1, dim=1)
        auditor = cast(AntiHalluciNet, network)
        estimate, log_odds = auditor.estimate(residual)
        amplitude = residual.abs().mean((1, 2, 3), keepdim=True) + 1e-3
        error = (estimate - structure) / amplitude
        if not auditor.gated:
            return error.abs().mean()
        # The estimate supposes that there is structure, so it is judged only there; the gate answers for the rest.
        # Least squares alone shrinks what it is unsure of, and so understates RSI. Magnitudes must agree locally too.
        shortfall = F.avg_pool2d(region * (estimate.abs() - structure.abs()) / amplitude, 16)
        squares = (region * error.square()).mean((1, 2, 3)) + self.magnitude_weight * shortfall.square().mean((1, 2, 3))
        fit = squares / (region.mean((1, 2, 3)) + 1e-4)
        return 0.5 * (fit + 0.05).log().mean() + F.binary_cross_entropy_with_logits(log_odds, region)
