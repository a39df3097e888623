"""Where the patient is. Everything is worked out on blocks of 4 x 4 pixels, which is 16 times as fast."""

import numpy as np
from scipy import ndimage

from quietct.volume import Image, Mask

BLOCK = 4
Box = tuple[slice, slice]


def block_means(image: np.ndarray, block: int = BLOCK) -> Image:
    """A ragged edge is completed with its last row or column."""
    ragged = [(0, -length % block) for length in image.shape]
    whole = np.pad(image, ragged, mode="edge") if any(extra for _, extra in ragged) else image
    rows = whole.reshape(-1, block, whole.shape[1]).sum(1, dtype=np.float32)
    return sum(rows[:, offset::block] for offset in range(block)) / np.float32(block * block)  # type: ignore[return-value]


def to_pixels(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return blocks.repeat(BLOCK, 1).repeat(BLOCK, 0)[: shape[0], : shape[1]]


def _after(mask: Mask, axis: int) -> Mask:
    return np.logical_or.accumulate(mask, axis)


def body_blocks(*versions_hu: Image) -> Mask:
    """Tissue in any version of a slice, and all that it encloses, such as lungs. Couch and blankets are too thin."""
    means = np.max([block_means(hu) for hu in versions_hu], 0)
    solid = ndimage.minimum_filter(means > -500, 3)
    # Lung that the field of view cuts open is not enclosed. It is denser than a couch's foam, or lies between tissue.
    lung = ndimage.maximum_filter(ndimage.minimum_filter((means > -880), 7) & (means < -500), 9)
    between = (_after(solid, 0) & _after(solid[::-1], 0)[::-1]) | (
        _after(solid, 1) & _after(solid[:, ::-1], 1)[:, ::-1]
    )
    # Growing back along the tissue restores the skin and thin parts, such as ears and fingers.
    tissue = (ndimage.maximum_filter(solid, 9) & (means > -700)) | ((lung | between) & (means > -960))
    labels, count = ndimage.label(~tissue)
    outside = np.zeros(count + 1, bool)
    outside[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    return tissue | ~outside[labels]


def bounding_box(blocks: Mask, shape: tuple[int, ...], margin_pixels: int) -> Box | None:
    """In pixels, on a grid of 16, so that few sizes occur and the networks' grid does not move between slices."""
    if not blocks.any():
        return None
    spans = [np.flatnonzero(blocks.any(1 - axis)) * BLOCK for axis in (0, 1)]
    rows, columns = (
        slice(
            max(0, (span[0] - margin_pixels) // 16 * 16), min(length, -((-span[-1] - BLOCK - margin_pixels) // 16) * 16)
        )
        for span, length in zip(spans, shape, strict=True)
    )
    return rows, columns
