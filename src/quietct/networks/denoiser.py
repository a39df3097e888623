"""What every denoising network shares: HU in, HU out, with low frequencies left alone."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from quietct.networks.network import Network
from quietct.networks.unet import enlarge, pad_to_multiple


def _low_cosines(length: int, spacing_mm: Tensor, highest_per_mm: float) -> tuple[Tensor, Tensor]:
    """The slow rows of the orthonormal cosine transform, and their frequencies."""
    steps = torch.arange(length, device=spacing_mm.device).float()
    per_mm = steps / (2 * length * spacing_mm)
    slow = per_mm < highest_per_mm
    order = steps[slow].unsqueeze(1)
    norm = torch.sqrt((1 + order.clamp(max=1)) / length)
    return norm * torch.cos(order * (steps + 0.5) * (math.pi / length)), per_mm[slow]


def low_frequencies(images: Tensor, spacing_mm: Tensor, cutoff_per_mm: float) -> Tensor:
    """Filters by exp(-(f / cutoff)^3). Cosines, unlike an FFT, mirror at the border and export at any matrix."""
    down, down_per_mm = _low_cosines(images.shape[-2], spacing_mm[0], 2.2 * cutoff_per_mm)
    across, across_per_mm = _low_cosines(images.shape[-1], spacing_mm[1], 2.2 * cutoff_per_mm)
    squared = (down_per_mm.unsqueeze(1) ** 2 + across_per_mm**2) / cutoff_per_mm**2
    return down.t() @ ((down @ images @ across.t()) * torch.exp(-squared * squared.sqrt())) @ across


def _blur(images: Tensor, spacing_mm: Tensor, sigma_mm: float) -> Tensor:
    """A Gaussian of seven taps, as sums of shifted images: a convolution of one channel is several times slower."""
    rows, columns = images.shape[-2], images.shape[-1]
    taps = torch.arange(-3, 4, device=images.device)
    weights = torch.softmax(-0.5 * (taps * spacing_mm.unsqueeze(1) / sigma_mm) ** 2, 1)
    padded = F.pad(images, [3, 3, 3, 3], mode="replicate")
    down = weights[0, 0] * padded[:, :, :rows]
    for tap in range(1, 7):
        down = torch.addcmul(down, padded[:, :, tap : tap + rows], weights[0, tap])
    across = weights[1, 0] * down[:, :, :, :columns]
    for tap in range(1, 7):
        across = torch.addcmul(across, down[:, :, :, tap : tap + columns], weights[1, tap])
    return across


def spare_fine_grain(noise: Tensor, spacing_mm: Tensor, light_hu: float) -> Tensor:
    """Where noise is light, removes less of its fine grain and more of its coarse, so that the rest is not blotchy.

    The change is whole up to an SD of `light_hu`, and gone at twice that.
    """
    amplitude = F.avg_pool2d(pad_to_multiple(noise, 16).abs(), 16)
    sd_hu = 1.25 * F.avg_pool2d(amplitude, 3, 1, 1, count_include_pad=False)
    light = enlarge((2 - sd_hu / light_hu).clamp(0, 1), 16)[:, :, : noise.shape[-2], : noise.shape[-1]]
    return torch.addcmul(noise, light, 0.77 * _blur(noise, spacing_mm, 0.7) - 0.45 * noise)


class Denoiser(Network):
    """Subclasses predict the noise. CT noise has little power below the cutoff, where lesions have most of theirs."""

    def __init__(self, strength: float, cutoff_per_mm: float, light_noise_hu: float = 0.0) -> None:
        super().__init__()
        self.strength, self.cutoff_per_mm = float(strength), float(cutoff_per_mm)
        self.light_noise_hu = float(light_noise_hu)

    def predict_noise(self, hu: Tensor) -> Tensor:
        raise NotImplementedError

    def removable_noise(self, hu: Tensor, spacing_mm: Tensor) -> Tensor:
        noise = self.predict_noise(hu)
        if self.light_noise_hu > 0:
            noise = spare_fine_grain(noise, spacing_mm, self.light_noise_hu)
        if self.cutoff_per_mm > 0:
            noise = noise - low_frequencies(noise, spacing_mm, self.cutoff_per_mm)
        return noise

    def forward(self, hu: Tensor, spacing_mm: Tensor | None = None) -> Tensor:
        """Denoises (batch, 1, rows, columns). Without a spacing it takes 1 mm, which protects more than most need."""
        if spacing_mm is None:
            spacing_mm = torch.ones(2, device=hu.device)
        return hu - self.strength * self.removable_noise(hu, spacing_mm)
