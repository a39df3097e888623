"""What NIfTI and NRRD headers have in common."""

from typing import NamedTuple

import numpy as np

from quietct.formats.grid import Affine


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    affine: Affine
    """From voxel indices to LPS, in mm."""
    label: str
