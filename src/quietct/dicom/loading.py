"""Reads a series' pixels as HU."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from quietct.dicom.decoding import decoder_for, encoded_frames, reopen
from quietct.dicom.series import Series
from quietct.dicom.slices import PixelFormat, SliceSource
from quietct.errors import QuietCTError
from quietct.padding import find_fill
from quietct.parallel import in_parallel
from quietct.volume import Image, SliceStack, Volume


def load_volume(series: Series) -> Volume:
    hu, padding = SliceStack(series.shape), SliceStack(series.shape, bool)

    def load(job: tuple[int, Callable[[], Image]]) -> bool:
        index, read = job
        hu[index] = image = read()
        pixels = series.slices[index].pixels
        declared = np.sort(to_hu(np.array(pixels.padding), pixels)) if pixels.padding else None
        fill = find_fill(image, None if declared is None else (declared[0], declared[1]))
        padding[index] = fill
        return bool(fill.any())

    has_fill = list(in_parallel(load, slice_readers(series.slices)))
    return Volume(hu, series.geometry, padding if any(has_fill) else None)


def to_hu(stored: np.ndarray, pixels: PixelFormat) -> Image:
    if pixels.slope == 1 and pixels.intercept.is_integer():
        return np.add(stored, np.float32(pixels.intercept), dtype=np.float32)
    return (stored * pixels.slope + pixels.intercept).astype(np.float32)


def slice_readers(slices: Sequence[SliceSource]) -> Iterator[tuple[int, Callable[[], Image]]]:
    """Each slice's index, and a function that decodes it. Every file is read once, from start to end."""
    for path, indices in indices_by_file(slices).items():
        with reopen(path) as file:
            decode, wanted = decoder_for(file), {slices[index].frame: index for index in indices}
            try:
                for frame, data in enumerate(encoded_frames(file, slices[indices[0]].pixels), 1):
                    if (index := wanted.pop(frame, None)) is not None:
                        yield index, partial(_decode_hu, decode, data, slices[index])
            except ValueError:
                raise QuietCTError(f"{path.name} has damaged pixel data") from None
        if wanted:
            raise QuietCTError(f"{path.name} has fewer frames than its header says")


def indices_by_file(slices: Sequence[SliceSource]) -> dict[Path, list[int]]:
    indices: dict[Path, list[int]] = {}
    for index, source in enumerate(slices):
        indices.setdefault(source.path, []).append(index)
    return indices


def _decode_hu(decode: Callable[[bytes, PixelFormat], np.ndarray], data: bytes, source: SliceSource) -> Image:
    try:
        return to_hu(decode(data, source.pixels), source.pixels)
    except Exception:  # Each codec has its own errors.
        raise QuietCTError(f"{source.path.name} has damaged pixel data, which cannot be decoded") from None
