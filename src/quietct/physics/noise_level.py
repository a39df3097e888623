"""Measures a slice's noise in its own soft tissue."""

import numpy as np
from scipy import ndimage

from quietct.volume import Image, Mask

_BLOCK = 8


def blocks_of(image: np.ndarray) -> np.ndarray:
    """(block, pixel): the image cut into squares, less the ragged edge."""
    rows, columns = image.shape[0] // _BLOCK, image.shape[1] // _BLOCK
    squares = image[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    return squares.swapaxes(1, 2).reshape(rows * columns, _BLOCK * _BLOCK)


def uniform_blocks(hu: Image) -> Mask:
    """The flattest blocks of soft tissue; of any matter, where a slice has no soft tissue.

    Flatness is judged from neighbouring blocks' means, which a block's own noise does not bias.
    """
    means = blocks_of(hu).mean(1).reshape(hu.shape[0] // _BLOCK, hu.shape[1] // _BLOCK)
    tissue = (means > -200) & (means < 250)
    if tissue.sum() < 8:
        tissue = means > -950
    if not tissue.any():
        return tissue.ravel()
    relief = ndimage.morphological_gradient(means, size=3)
    return (tissue & (relief <= np.quantile(relief[tissue], 0.3))).ravel()


def noise_sd_hu(hu: Image, blocks: Mask | None = None) -> float | None:
    """The median standard deviation within uniform blocks. None if there are none."""
    chosen = blocks_of(hu)[uniform_blocks(hu) if blocks is None else blocks]
    return float(np.median(chosen.std(1, ddof=1))) if len(chosen) else None
