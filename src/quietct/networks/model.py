"""A network made ready to run on one device."""

import ctypes
import platform
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from quietct.errors import QuietCTError
from quietct.networks.precision import inference_dtype
from quietct.parallel import Progress, in_parallel
from quietct.volume import Image

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_TOP_PAD = -1, -3, -2
_GPU_BATCH = 8
Result = TypeVar("Result")


def _keep_freed_memory() -> None:
    """glibc hands each freed activation back to the kernel; faulting it in again costs a fifth of a forward pass."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        for setting, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20), (_M_TOP_PAD, 64 << 20)):
            ctypes.CDLL(None).mallopt(setting, size)


class Model:
    def __init__(self, network: nn.Module, version: str, weights_sha256: str, device: torch.device) -> None:
        dtype = inference_dtype(device)
        self.network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.name, self.version, self.weights_sha256 = type(network).__name__, version, weights_sha256
        self.device, self.backend = device, f"{device.type}-{str(dtype).removeprefix('torch.')}"
        # On a CPU each core takes a slice of its own, which is faster than sharing one.
        self.batch_size = _GPU_BATCH if device.type == "cuda" else 1
        _keep_freed_memory()

    @property
    def strength(self) -> float:
        return cast(float, self.network.strength)

    def over_slices(
        self, work: Callable[[Sequence[int]], list[Result]], indices: Sequence[int], progress: Progress | None = None
    ) -> list[Result]:
        """Hands batches of slices to `work` on all cores, and returns its result for each slice."""
        # One thread a slice also makes the pixels the same on any number of cores.
        threads = torch.get_num_threads()
        results: list[Result] = []
        torch.set_num_threads(1)
        try:
            batches = [indices[start : start + self.batch_size] for start in range(0, len(indices), self.batch_size)]
            for batch_results in in_parallel(work, batches):
                results += batch_results
                if progress:
                    progress(len(batch_results))
        finally:
            torch.set_num_threads(threads)
        return results

    def run(self, forward: Callable[[Tensor], Tensor], images: Sequence[Image]) -> Image:
        """Applies one of the network's methods to images of one size."""
        batch = torch.from_numpy(np.stack(images))[:, None]
        try:
            with torch.inference_mode():
                output = self._on_gpu(forward, batch) if self.device.type == "cuda" else forward(batch)
        except torch.OutOfMemoryError as error:
            if len(images) == 1:
                raise QuietCTError(f"{self.name}: one slice does not fit in the memory of {self.device}") from error
        else:
            if not np.isfinite(pixels := output[:, 0].numpy()).all():
                raise QuietCTError(f"{self.name} gave values that are not finite")
            return pixels
        # Outside the handler, whose traceback would keep the failed batch on the GPU.
        self.batch_size = half = len(images) // 2
        return np.concatenate([self.run(forward, images[:half]), self.run(forward, images[half:])])

    def _on_gpu(self, forward: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        """Each call has a stream of its own, so one thread's transfers overlap another's computing."""
        stream = torch.cuda.Stream(self.device)
        with torch.cuda.stream(stream):
            output = forward(batch.pin_memory().to(self.device, non_blocking=True)).to("cpu", non_blocking=True)
        stream.synchronize()
        return output
