"""The two open denoisers that the audit paper examines, as baselines for the same training and benchmarks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quietct.networks.denoiser import Denoiser

_SCALE_HU = 200.0


class RedCNN(Denoiser):
    """RED-CNN (Chen et al., 2017): five unpadded convolutions, five transposed ones, and three shortcuts.

    The last ReLU is left out, since HU can be negative.
    """

    def __init__(self, *, channels: int = 96, strength: float = 0.75, cutoff_per_mm: float = 0.0) -> None:
        super().__init__(strength, cutoff_per_mm)
        self.encode = nn.ModuleList(nn.Conv2d(inputs, channels, 5) for inputs in [1] + 4 * [channels])
        self.decode = nn.ModuleList(nn.ConvTranspose2d(channels, outputs, 5) for outputs in 4 * [channels] + [1])
        for parameter in self.decode[-1].parameters():
            nn.init.zeros_(parameter)

    def predict_noise(self, hu: Tensor) -> Tensor:
        x, shortcuts = (hu.clamp(min=-1024) / _SCALE_HU).to(next(self.parameters()).dtype), []
        for depth, convolve in enumerate(self.encode):
            x = convolve(x).relu_()
            if depth % 2:
                shortcuts.append(x)
        for depth, deconvolve in enumerate(self.decode[:-1]):
            x = (deconvolve(x) if depth % 2 else deconvolve(x) + shortcuts.pop()).relu_()
        return _SCALE_HU / 8 * self.decode[-1](x).float()


class _Attention(nn.Module):
    """A transformer block that also changes the length of its tokens."""

    def __init__(self, inputs: int, width: int, heads: int = 1) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.block = nn.TransformerEncoderLayer(width, heads, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.block(self.embed(tokens))


class CTformer(Denoiser):
    """CTformer (Wang et al., 2023): transformers on tokens that are unfolded, shifted, dilated and folded back.

    It works on tiles of 64 pixels, and keeps the middle of each, as its paper does against seams.
    """

    TILE, MARGIN = 64, 8
    # Each unfolding's kernel, dilation and stride, and the side of the map that it is applied to.
    STAGES = ((7, 1, 2, 64), (3, 2, 1, 29), (3, 1, 1, 25))

    def __init__(self, *, width: int = 64, strength: float = 0.75, cutoff_per_mm: float = 0.0) -> None:
        super().__init__(strength, cutoff_per_mm)
        self.encode = nn.ModuleList(
            [_Attention(49, width), _Attention(9 * width, width), _Attention(9 * width, width, 8)]
        )
        self.position = nn.Parameter(0.02 * torch.randn(1, 23 * 23, 9 * width))
        self.expand = nn.ModuleList(nn.Linear(width, outputs) for outputs in (49, 9 * width, 9 * width))
        self.decode = nn.ModuleList([_Attention(width, width), _Attention(width, width)])
        for parameter in self.expand[0].parameters():
            nn.init.zeros_(parameter)

    def _stage(self, image: Tensor, depth: int) -> Tensor:
        kernel, dilation, stride, side = self.STAGES[depth]
        tokens = F.unfold(image, kernel, dilation, 0, stride).transpose(1, 2)
        last = depth == len(self.STAGES) - 1
        tokens = self.encode[depth](tokens + self.position if last else tokens)
        if not last:
            inner = self.STAGES[depth + 1][3]
            shifted = tokens.transpose(1, 2).unflatten(2, (inner, inner)).roll((2, 2), (2, 3))
            returned = self._stage(shifted, depth + 1).roll((-2, -2), (2, 3)).flatten(2).transpose(1, 2)
            tokens = self.decode[depth](returned + tokens)
        return F.fold(self.expand[depth](tokens).transpose(1, 2), side, kernel, dilation, 0, stride) / kernel

    def predict_noise(self, hu: Tensor) -> Tensor:
        x = (hu.clamp(min=-1024) / _SCALE_HU).to(self.position.dtype)
        rows, columns = hu.shape[-2:]
        if (rows, columns) == (self.TILE, self.TILE):
            return _SCALE_HU / 2 * self._stage(x, 0).float()
        margin, step = self.MARGIN, self.TILE - 2 * self.MARGIN
        x = F.pad(x, (margin, margin + -columns % step, margin, margin + -rows % step), mode="replicate")
        bands = []
        for band in x.unfold(2, self.TILE, step).unfold(3, self.TILE, step).unbind(2):
            tiles = self._stage(band.reshape(-1, 1, self.TILE, self.TILE), 0)[..., margin:-margin, margin:-margin]
            bands.append(torch.cat(tiles.unflatten(0, (len(hu), -1)).unbind(1), -1))
        return _SCALE_HU / 2 * torch.cat(bands, -2)[..., :rows, :columns].float()
