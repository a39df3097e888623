"""The display window through which images are compared."""

from typing import NamedTuple

import numpy as np

from quietct.volume import Image

WHITE = 255


class Window(NamedTuple):
    low_hu: float
    high_hu: float

    @property
    def width_hu(self) -> float:
        return self.high_hu - self.low_hu

    def clip(self, hu: np.ndarray) -> Image:
        return np.clip(np.asarray(hu, np.float32), np.float32(self.low_hu), np.float32(self.high_hu))

    def grey(self, hu: np.ndarray) -> Image:
        """0 to 255, unrounded."""
        return (self.clip(hu) - np.float32(self.low_hu)) * np.float32(WHITE / self.width_hu)


SOFT_TISSUE = Window(-160, 240)
