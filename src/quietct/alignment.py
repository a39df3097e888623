"""Checks from the pixels that two paired volumes show the same anatomy in the same place, whatever their noise."""

import numpy as np
from scipy import fft, ndimage

from quietct.body import block_means, to_pixels
from quietct.parallel import in_parallel
from quietct.volume import AIR_HU, Image, Mask, Volume

_SAMPLED_SLICES = 7
_SHIFT_LIMIT_PIXELS = 0.35
_LEAST_EDGE_CORRELATION = 0.85
_CLEAR_EDGES_HU = 8.0  # At the scale of `_edges`, noise stays below this.
_BETTER_MATCH = 0.8

OTHER_ANATOMY = "The anatomy differs: this is another scan, or the patient moved."
OTHER_SLICE = (
    "The pixels are shifted along the scan: slices match their partners' neighbours better than their partners."
)


def misalignment(a: Volume, b: Volume) -> str | None:
    """The cause, if most of a sample of slices are out of line. CT numbers may be shifted, scaled or clipped."""
    sample = np.unique(((np.arange(_SAMPLED_SLICES) + 0.5) * len(a) / _SAMPLED_SLICES).astype(int)).tolist()
    causes = in_parallel(lambda index: _shift(a, b, index) or other_content(a, b, index), sample)
    found = [cause for cause in causes if cause]
    return max(found, key=found.count) if 2 * len(found) > len(sample) else None


def other_content(a: Volume, b: Volume, index: int) -> str | None:
    """The cause, if this slice of `b` shows something else than this slice of `a`. Quick enough for every slice."""
    first, second = (block_means(image) for image in _comparable(a, b, index))
    if first.size < 16:
        return None
    own_error = (first - second).var()
    for neighbour in (index - 1, index + 1):
        if 0 <= neighbour < len(a):
            other = block_means(_filled(a, neighbour))
            if (other - second).var() < _BETTER_MATCH * own_error:
                return OTHER_SLICE
    clear = _clear_blocks(a, index)
    first, second = _edges(first) * clear, _edges(second) * clear
    if max(first.std(), second.std()) > _CLEAR_EDGES_HU and _correlation(first, second) < _LEAST_EDGE_CORRELATION:
        return OTHER_ANATOMY
    return None


def _comparable(a: Volume, b: Volume, index: int) -> tuple[Image, Image]:
    """Both slices. The first is cut to the second's range if that makes them more alike, as it does after clipping."""
    first, second = _filled(a, index), _filled(b, index)
    clipped, sparse = np.clip(first, second.min(), second.max()), np.s_[::4, ::4]
    helps = _correlation(clipped[sparse], second[sparse]) > _correlation(first[sparse], second[sparse])
    return clipped if helps else first, second


def _filled(volume: Volume, index: int) -> Image:
    """With padding at the slice's own level of air, which is not -1000 if its CT numbers are shifted."""
    hu = np.asarray(volume.hu[index], np.float32)
    if volume.padding is None:
        return hu
    padding = volume.padding[index]
    measured = hu[::4, ::4][~padding[::4, ::4]]
    return np.where(padding, np.float32(np.quantile(measured, 0.05) if measured.size else AIR_HU), hu)


def _clear_blocks(volume: Volume, index: int) -> Mask:
    """Away from padding, whose edge stays where it is when the anatomy moves, and bleeds when it is blurred."""
    padding = np.zeros(volume.hu.shape[1:], bool) if volume.padding is None else volume.padding[index]
    return ~ndimage.maximum_filter(block_means(padding) > 0, 9)


def _shift(a: Volume, b: Volume, index: int) -> str | None:
    clear = to_pixels(_clear_blocks(a, index), a.hu.shape[1:])
    first, second = (_edges(image) * clear for image in _comparable(a, b, index))
    if min(first.shape) < 16 or not first.any() or not second.any():
        return None
    match = fft.irfft2(fft.rfft2(second) * fft.rfft2(first).conj(), first.shape)
    peak = np.array(np.unravel_index(match.argmax(), match.shape))
    if match.max() < 0.6 * np.linalg.norm(first) * np.linalg.norm(second):
        return None  # Nothing in common to measure a shift by.
    whole_pixels = np.minimum(peak, first.shape - peak)
    pixels = float(np.hypot(*whole_pixels)) if whole_pixels.max() > 1 else _small_displacement(first, second)
    if pixels <= _SHIFT_LIMIT_PIXELS:
        return None
    return f"The pixels are shifted by about {pixels:.1f} pixels: the grid is shifted, or this is another scan."


def _small_displacement(first: Image, second: Image) -> float:
    """The root mean square movement of edges, in pixels, under the affine warp that best explains the difference."""
    first, second = first / first.std(), second / second.std()
    down, across = (gradient[::2, ::2].ravel() for gradient in np.gradient((first + second) / 2))
    place = np.indices(first[::2, ::2].shape).reshape(2, -1) / max(first.shape)
    affine = np.vstack([np.ones(place.shape[1]), place])
    effects = np.vstack([affine * down, affine * across])
    warp = np.linalg.lstsq(effects @ effects.T, effects @ (first - second)[::2, ::2].ravel(), rcond=1e-6)[0]
    # Only movement across an edge counts: a round phantom may seem to turn by any angle.
    return float(np.sqrt(2 * np.square(warp @ effects).sum() / (down @ down + across @ across)))


def _edges(image: Image) -> Image:
    fine = ndimage.gaussian_filter(image, 1.2, truncate=3)
    return fine - ndimage.uniform_filter(fine, 9)


def _correlation(first: Image, second: Image) -> float:
    first, second = first - first.mean(), second - second.mean()
    norm = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / norm) if norm else 0.0
