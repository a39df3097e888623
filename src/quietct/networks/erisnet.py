"""ErisNet: an encoder, a middle block, a decoder with skips, and a DnCNN tail."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quietct.networks.denoiser import Denoiser
from quietct.networks.unet import compress, conv3, enlarge, pad_to_multiple, plain_unet, residual_unet, zero_head


def local_noise_level(detail_hu: Tensor, level_hu: Tensor) -> Tensor:
    """A geometric mean over 56 pixels, which edges barely move. Air counts little: it is often clipped flat."""
    log_amplitude = torch.log(F.avg_pool2d(detail_hu.abs(), 8) + 0.05)
    weight = torch.sigmoid((level_hu + 900) / 30) + 0.01
    return torch.exp(F.avg_pool2d(weight * log_amplitude, 7, 1, 3) / F.avg_pool2d(weight, 7, 1, 3))


class ErisNet(Denoiser):
    """Sees the image in units of its own local noise, so that one network serves a head and an obese abdomen.

    `residual` chooses residual blocks, whose decoder mirrors the encoder, over the paper's plain ones.
    `unshuffle` folds that many pixels a side into channels, so that no work is done at full resolution.
    """

    def __init__(
        self,
        *,
        encoder_channels: Sequence[int] = (48, 64, 96),
        middle_channels: int = 128,
        decoder_channels: Sequence[int] | None = None,
        middle_blocks: int = 1,
        dncnn_blocks: int = 0,
        dropout: float = 0.0,
        residual: bool = True,
        unshuffle: int = 2,
        strength: float = 0.8,
        cutoff_per_mm: float = 0.11,
        light_noise_hu: float = 9.0,
    ) -> None:
        super().__init__(strength, cutoff_per_mm, light_noise_hu)
        decoder_channels = decoder_channels or encoder_channels
        if residual and list(decoder_channels) != list(encoder_channels):
            raise ValueError("residual blocks need the same channels in the encoder and the decoder")
        self.unshuffle, self.multiple = unshuffle, max(8, unshuffle * 2 ** len(encoder_channels))
        inputs, width = 2 * unshuffle**2 + 1, decoder_channels[0]
        self.unet = (
            residual_unet(inputs, encoder_channels, middle_channels, middle_blocks, dropout)
            if residual
            else plain_unet(inputs, encoder_channels, middle_channels, decoder_channels, dropout)
        )
        self.dncnn = nn.Sequential()
        for _ in range(dncnn_blocks):
            self.dncnn.extend([conv3(width, width), nn.BatchNorm2d(width), nn.ReLU(), nn.Dropout(dropout)])
        self.head = zero_head(width, unshuffle**2)

    def predict_noise(self, hu: Tensor) -> Tensor:
        padded = pad_to_multiple(hu.clamp(min=-1500.0), self.multiple)
        framed = F.pad(padded, [1, 1, 1, 1], mode="replicate")
        summed = framed[:, :, :-2] + framed[:, :, 1:-1] + framed[:, :, 2:]
        detail = padded - (summed[:, :, :, :-2] + summed[:, :, :, 1:-1] + summed[:, :, :, 2:]) / 9
        level = F.avg_pool2d(padded, 8)
        scale = enlarge(2 * local_noise_level(detail, level), 8 // self.unshuffle)
        # Differences are taken in float32: bfloat16 resolves only 4 HU at the level of lung or bone.
        bands = torch.cat([2 * detail, (padded - enlarge(level, 8)) / 2], 1)
        tissue = enlarge(torch.tanh(level / 400), 8 // self.unshuffle)
        features = torch.cat([compress(F.pixel_unshuffle(bands, self.unshuffle) / scale), tissue], 1)
        features = features.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        noise = self.head(self.dncnn(self.unet(features))).float().contiguous() * scale
        return F.pixel_shuffle(noise, self.unshuffle)[:, :, : hu.shape[-2], : hu.shape[-1]]
