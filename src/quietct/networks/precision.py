"""Which number format is fastest on a device."""

import torch


def cpu_has_bfloat16() -> bool:
    """Without the instructions bfloat16 is emulated, and far slower than float32."""
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return bool(native and torch.backends.cpu.get_cpu_capability() == "AVX512")


def inference_dtype(device: torch.device) -> torch.dtype:
    """Half precision has the range for these networks, since they see images in units of their noise."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if cpu_has_bfloat16() else torch.float32
