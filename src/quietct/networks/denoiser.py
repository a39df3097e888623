"""What every denoising network shares: HU in, HU out, with low frequencies left alone."""

import math

import torch
from torch import Tensor

from quietct.networks.network import Network


def _low_cosines(length: int, spacing_mm: Tensor, highest_per_mm: float) -> tuple[Tensor, Tensor]:
    """The slow rows of the orthonormal cosine transform, and their frequencies."""
    steps = torch.arange(length, device=spacing_mm.device).float()
    per_mm = steps / (2 * length * spacing_mm)
    slow = per_mm < highest_per_mm
    order = steps[slow].unsqueeze(1)
    norm = torch.sqrt((1 + order.clamp(max=1)) / length)
    return norm * torch.cos(order * (steps + 0.5) * (math.pi / length)), per_mm[slow]


def low_frequencies(images: Tensor, spacing_mm: Tensor, cutoff_per_mm: float) -> Tensor:
    """Filters by exp(-(f / cutoff)^4). Cosines, unlike an FFT, mirror at the border and export at any matrix."""
    down, down_per_mm = _low_cosines(images.shape[-2], spacing_mm[0], 1.8 * cutoff_per_mm)
    across, across_per_mm = _low_cosines(images.shape[-1], spacing_mm[1], 1.8 * cutoff_per_mm)
    squared = (down_per_mm.unsqueeze(1) ** 2 + across_per_mm**2) / cutoff_per_mm**2
    return down.t() @ ((down @ images @ across.t()) * torch.exp(-squared * squared)) @ across


class Denoiser(Network):
    """Subclasses predict the noise. CT noise has little power below the cutoff, where lesions have most of theirs."""

    def __init__(self, strength: float, cutoff_per_mm: float) -> None:
        super().__init__()
        self.strength, self.cutoff_per_mm = float(strength), float(cutoff_per_mm)

    def predict_noise(self, hu: Tensor) -> Tensor:
        raise NotImplementedError

    def removable_noise(self, hu: Tensor, spacing_mm: Tensor) -> Tensor:
        noise = self.predict_noise(hu)
        if self.cutoff_per_mm > 0:
            noise = noise - low_frequencies(noise, spacing_mm, self.cutoff_per_mm)
        return noise

    def forward(self, hu: Tensor, spacing_mm: Tensor | None = None) -> Tensor:
        """Denoises (batch, 1, rows, columns). Without a spacing it takes 1 mm, which protects more than most need."""
        if spacing_mm is None:
            spacing_mm = torch.ones(2, device=hu.device)
        return hu - self.strength * self.removable_noise(hu, spacing_mm)
