"""The denoising stage."""

from collections.abc import Sequence

import numpy as np
import torch

from quietct.body import Box, block_means, bounding_box
from quietct.errors import QuietCTError
from quietct.networks.model import Model
from quietct.parallel import Progress
from quietct.volume import Image, SliceStack, Volume

_MARGIN_PIXELS = 8
_THINNEST_MATTER_HU = -880


def _fade_out(noise: Image, box: Box, shape: tuple[int, ...]) -> None:
    """The air beyond the box keeps its noise; a ramp through the margin leaves no seam."""
    for lines, span, length in zip((noise, noise.T), box, shape, strict=True):
        ramp = np.linspace(0, 1, _MARGIN_PIXELS + 1, endpoint=False, dtype=np.float32)[1:, None][: len(lines)]
        if span.start > 0:
            lines[: len(ramp)] *= ramp
        if span.stop < length:
            lines[-len(ramp) :] *= ramp[::-1]


def denoise_volume(
    volume: Volume, model: Model, strength: float | None = None, progress: Progress | None = None
) -> Volume:
    """Subtracts `strength` times the predicted noise. Fill, and the air around body and couch, stay as they are."""
    share = model.strength if strength is None else strength
    if not 0 <= share <= 1:
        raise QuietCTError(f"the strength lies between 0 and 1, not {share}")
    denoised, shape = SliceStack(volume.hu.shape), volume.hu.shape[1:]
    spacing_mm = torch.tensor(volume.geometry.spacing_mm, dtype=torch.float32, device=model.device)

    def denoise_batch(indices: Sequence[int]) -> list[int]:
        slices = [volume.measured_hu(index) for index in indices]
        matter = np.any([block_means(hu) > _THINNEST_MATTER_HU for hu in slices], 0)
        box = bounding_box(matter, shape, _MARGIN_PIXELS) or (slice(0, shape[0]), slice(0, shape[1]))
        noises = model.run(lambda hu: model.network.removable_noise(hu, spacing_mm), [hu[box] for hu in slices])
        for index, noise in zip(indices, noises, strict=True):
            _fade_out(noise, box, shape)
            if volume.padding is not None:
                noise[volume.padding[index][box]] = 0
            hu = np.array(volume.hu[index], np.float32)
            hu[box] -= np.float32(share) * noise
            denoised[index] = hu
        return list(indices)

    model.over_slices(denoise_batch, range(len(volume)), progress)
    return Volume(denoised, volume.geometry, volume.padding)
