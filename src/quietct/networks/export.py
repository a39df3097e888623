"""Writes a denoiser as TorchScript and ONNX, which run with no quietct installed."""

import warnings
from pathlib import Path

import torch

from quietct.networks.bundle import read_network
from quietct.networks.denoiser import Denoiser


def export_denoiser(bundle_root: str | Path, output_dir: str | Path) -> None:
    """Both take `hu` (batch, 1, rows, columns) and `spacing_mm` (between rows, between columns), at any matrix."""
    network, output = read_network(Path(bundle_root), Denoiser), Path(output_dir)
    output.mkdir(parents=True, exist_ok=True)
    torch.jit.script(network).save(output / "model.ts")
    axes = {0: "batch", 2: "rows", 3: "columns"}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The newer exporter cannot follow a filter whose size depends on the spacing's value.
        torch.onnx.export(
            network,
            (torch.zeros(1, 1, 70, 90), torch.full((2,), 0.7)),
            output / "model.onnx",
            input_names=["hu", "spacing_mm"],
            output_names=["denoised_hu"],
            dynamic_axes={"hu": axes, "denoised_hu": axes},
            dynamo=False,
        )
