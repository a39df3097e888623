from functools import cache

import numpy as np
import pytest

from quietct.volume import Geometry, Volume


@pytest.fixture(scope="session")
def numbered():
    """A tiny volume whose slice at each depth has pixels of its own."""

    @cache
    def pixels(depth_mm, phase):
        return np.random.default_rng([round(depth_mm * 100) % 2**31, phase]).normal(0, 30, (12, 16)).astype(np.float32)

    def make(depths_mm, phases=None, corner_mm=(0.0, 0.0), spacing_mm=(0.7, 0.9), **geometry):
        hu = np.stack([pixels(*key) for key in zip(depths_mm, phases or [0] * len(depths_mm), strict=True)])
        positions_mm = np.array([(*corner_mm, depth_mm) for depth_mm in depths_mm], float)
        return Volume(hu, Geometry(spacing_mm, positions_mm, **geometry))

    return make
