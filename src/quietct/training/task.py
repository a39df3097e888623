"""What the trainer needs to know about the thing being learned."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from quietct.volume import Image


class Task(ABC):
    refresh_at: tuple[float, ...] = ()
    """The shares of the run at which `refresh` is called."""

    @abstractmethod
    def patch(self, rng: np.random.Generator, validation: bool) -> Image:
        """(image, row, column): one input with its targets."""

    @abstractmethod
    def loss(self, network: nn.Module, batch: Tensor) -> Tensor: ...

    def refresh(self, network: nn.Module) -> None:  # noqa: B027
        """Lets the network so far improve the training data."""

    def batch(self, size: int, rng: np.random.Generator, validation: bool = False) -> Tensor:
        return torch.from_numpy(np.stack([self.patch(rng, validation) for _ in range(size)], dtype=np.float32))
