"""AntiHalluciNet: predicts the structure in a denoiser's residual."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from quietct.networks.network import Network
from quietct.networks.unet import compress, enlarge, pad_to_multiple, plain_unet, residual_unet, zero_head


class AntiHalluciNet(Network):
    """Sees the residual in units of its local amplitude, so that one network serves every noise level.

    With `gated`, one output says whether there is structure and the other what it would be; the prediction is their
    product. Without it, and with plain blocks, this is the paper's U-Net.
    """

    def __init__(
        self,
        *,
        channels: Sequence[int] = (32, 64, 96),
        middle_channels: int = 128,
        middle_blocks: int = 1,
        residual: bool = True,
        unshuffle: int = 2,
        gated: bool = True,
    ) -> None:
        super().__init__()
        self.unshuffle, self.gated = unshuffle, gated
        self.multiple = max(8, unshuffle * 2 ** len(channels))
        self.unet = (
            residual_unet(unshuffle**2, channels, middle_channels, middle_blocks, 0.0)
            if residual
            else plain_unet(unshuffle**2, channels, middle_channels, channels, 0.0)
        )
        self.head = zero_head(channels[0], unshuffle**2 + 1)

    def estimate(self, residual_hu: Tensor) -> tuple[Tensor, Tensor]:
        """The structure in HU, supposing that there is one, and the log odds that there is."""
        rows, columns = residual_hu.shape[-2], residual_hu.shape[-1]
        padded = pad_to_multiple(residual_hu, self.multiple)
        amplitude = F.avg_pool2d(F.avg_pool2d(padded.abs(), 8), 5, 1, 2, count_include_pad=False)
        scale = enlarge(amplitude, 8 // self.unshuffle)
        features = compress(F.pixel_unshuffle(padded, self.unshuffle) / (scale + 1e-3))
        features = features.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        outputs = self.head(self.unet(features)).float().contiguous()
        structure = F.pixel_shuffle(outputs[:, 1:] * scale, self.unshuffle)
        return structure[:, :, :rows, :columns], enlarge(outputs[:, :1], self.unshuffle)[:, :, :rows, :columns]

    def forward(self, residual_hu: Tensor) -> Tensor:
        structure, log_odds = self.estimate(residual_hu)
        # A steep gate, as the paper's L1 loss would learn: what may well be noise gives nothing.
        return structure * torch.sigmoid(3 * (log_odds - 0.75)) if self.gated else structure
