"""The encoder-decoder that both papers' networks are built on."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = conv3(channels, channels), conv3(channels, channels)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class ResidualLevel(nn.Module):
    """One resolution of the shipped networks: residual blocks, a strided convolution and an added skip."""

    def __init__(self, channels: int, inner: nn.Module, inner_channels: int) -> None:
        super().__init__()
        self.encode, self.down = ResidualBlock(channels), nn.Conv2d(channels, inner_channels, 2, 2)
        self.inner = inner
        self.up, self.decode = nn.ConvTranspose2d(inner_channels, channels, 2, 2), ResidualBlock(channels)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.encode(x)
        return self.decode(self.up(self.inner(self.down(skip))).add_(skip))


def double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv3(inputs, outputs), nn.ReLU(), conv3(outputs, outputs), nn.ReLU())


class PlainLevel(nn.Module):
    """One resolution as in the papers: convolutions, max pooling and a concatenated skip."""

    def __init__(self, inputs: int, encoder: int, decoder: int, inner: nn.Module, inner_channels: int) -> None:
        super().__init__()
        self.encode, self.inner = double_conv(inputs, encoder), inner
        self.up, self.decode = (
            nn.ConvTranspose2d(inner_channels, decoder, 2, 2),
            double_conv(encoder + decoder, decoder),
        )

    def forward(self, x: Tensor) -> Tensor:
        skip = self.encode(x)
        return self.decode(torch.cat([self.up(self.inner(F.max_pool2d(skip, 2))), skip], 1))


def residual_unet(inputs: int, channels: Sequence[int], middle: int, middle_blocks: int, dropout: float) -> nn.Module:
    body: nn.Module = nn.Sequential(*(ResidualBlock(middle) for _ in range(middle_blocks)), nn.Dropout(dropout))
    for outer, inner in reversed(list(zip(channels, [*channels[1:], middle], strict=True))):
        body = ResidualLevel(outer, body, inner)
    return nn.Sequential(conv3(inputs, channels[0]), body)


def plain_unet(inputs: int, encoder: Sequence[int], middle: int, decoder: Sequence[int], dropout: float) -> nn.Module:
    """Both lists of channels run from the finest resolution to the coarsest."""
    body: nn.Module = nn.Sequential(double_conv(encoder[-1], middle), nn.Dropout(dropout))
    levels = zip([inputs, *encoder[:-1]], encoder, decoder, [*decoder[1:], middle], strict=True)
    for level_inputs, encoded, decoded, inner in reversed(list(levels)):
        body = PlainLevel(level_inputs, encoded, decoded, body, inner)
    return body


def zero_head(inputs: int, outputs: int) -> nn.Conv2d:
    """An untrained network then predicts nothing, and so changes nothing."""
    head = conv3(inputs, outputs)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


def pad_to_multiple(images: Tensor, multiple: int) -> Tensor:
    rows, columns = images.shape[-2], images.shape[-1]
    extra_rows, extra_columns = (multiple - rows % multiple) % multiple, (multiple - columns % multiple) % multiple
    return F.pad(images, [0, extra_columns, 0, extra_rows], mode="replicate")


def enlarge(coarse: Tensor, factor: int) -> Tensor:
    return F.interpolate(coarse, scale_factor=float(factor), mode="bilinear")


def compress(x: Tensor) -> Tensor:
    """Linear for noise, a square root for edges hundreds of times as strong."""
    return x * torch.rsqrt(1 + x.abs() / 4)
