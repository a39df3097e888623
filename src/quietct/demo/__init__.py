"""A digital phantom of the lower chest and upper abdomen, scanned at a low dose."""

import numpy as np

from quietct.demo.anatomy import FIELD_OF_VIEW_MM, HALF_LENGTH_MM, draw_slice
from quietct.parallel import in_parallel
from quietct.physics.simulate import fbp_noise
from quietct.physics.spectrum import Kernel
from quietct.volume import AIR_HU, Geometry, Image, SliceStack, Volume

SLICE_SPACING_MM = 3.0
_SOFT_KERNEL = Kernel(cutoff_per_pixel=0.3)


def demo_volume(
    slices: int = 40,
    size: int = 512,
    spacing_mm: float = 0.7,
    noise_hu: float = 28.0,
    seed: int = 0,
    into: SliceStack | None = None,
) -> Volume:
    """The body is scaled to fill the matrix, and repeats in mirror image along a scan that is longer than it."""
    depths_mm = (np.arange(slices) - (slices - 1) / 2) * SLICE_SPACING_MM
    corner_mm = -(size - 1) / 2 * spacing_mm
    positions_mm = np.column_stack([np.full((slices, 2), corner_mm), depths_mm])
    geometry = Geometry((spacing_mm, spacing_mm), positions_mm, thickness_mm=SLICE_SPACING_MM)

    def scan(index: int) -> Image:
        level_mm = abs((depths_mm[index] - HALF_LENGTH_MM) % (4 * HALF_LENGTH_MM) - 2 * HALF_LENGTH_MM) - HALF_LENGTH_MM
        hu = draw_slice(level_mm, size, FIELD_OF_VIEW_MM / size)
        if noise_hu:
            hu += fbp_noise(hu, geometry.spacing_mm, _SOFT_KERNEL, noise_hu, np.random.default_rng([seed, index]))
        return np.rint(np.maximum(hu, AIR_HU))

    hu = np.empty((slices, size, size), np.float32) if into is None else into
    for index, image in enumerate(in_parallel(scan, range(slices))):
        hu[index] = image
    return Volume(hu, geometry)
