"""Shapes as a scanner's blur shows them."""

import numpy as np

from quietct.volume import Image


def soft_disc(distance: Image, radius: float, edge: float) -> Image:
    """1 inside and 0 outside. All three lengths are in one unit."""
    return np.asarray(0.5 + 0.5 * np.tanh((radius - distance) / edge), np.float32)
