"""Tables 2, 3 and 4 of the AntiHalluciNet paper, on patients that were not trained on."""

from itertools import pairwise

import numpy as np

from benchmarks import data
from benchmarks.peers import Denoise, gaussian, parse_denoisers
from quietct.audit.planted_structure import separation
from quietct.audit.series import audit_volumes
from quietct.metrics.fidelity import ssim
from quietct.metrics.niqe import niqe
from quietct.networks.bundle import load_auditor
from quietct.volume import Volume

MIXINGS = (0.0, 0.25, 0.5, 0.75, 1.0)


def at_dose(low: Volume, full: Volume, dose: float) -> Volume:
    """`low - full` is the real noise that takes the full dose to a quarter."""
    scale = np.sqrt((1 / dose - 1) / 3)
    return data.with_pixels(low, (b + scale * (a - b) for a, b in zip(low.hu, full.hu, strict=True)))


def spread(values: list[float], digits: int = 3) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def table_2() -> None:
    rows = []
    for dose in (0.25, 0.5, 0.75):
        slices = [
            (full.measured_hu(index), noisy - full.hu[index], full.geometry.spacing_mm)
            for group, (low, full) in data.pairs().items()
            if group.endswith("B30f")
            for index, noisy in enumerate(at_dose(low, full, dose).hu)
        ]
        # Five draws of circles a slice, since one leaves the mean uncertain by 0.03.
        got = separation(5 * slices, load_auditor())
        rsi = f"{got.rsi_with:.3f} ± {got.rsi_with_sd:.2f}", f"{got.rsi_without:.4f} ± {got.rsi_without_sd:.3f}"
        rows.append([f"{dose:.0%}", *rsi, f"{got.auc:.3f}", f"{got.mann_whitney_p:.0e}", got.circles])
    header = ["Dose", "RSI with structure", "Without", "AUC", "Mann-Whitney p", "Circles of each kind"]
    data.print_table("Table 2: structure planted in real noise", header, rows)


def table_3() -> None:
    rsi, similarity = {mixing: [] for mixing in MIXINGS}, {mixing: [] for mixing in MIXINGS}
    for low, full in data.pairs().values():
        half = at_dose(low, full, 0.5)
        quieter = data.with_pixels(half, (b + 0.7 * (a - b) for a, b in zip(half.hu, full.hu, strict=True)))
        blurred = gaussian(quieter, 0.75)
        for mixing in MIXINGS:
            mixed = data.with_pixels(half, (1 - mixing) * quieter.hu + mixing * blurred.hu)
            rsi[mixing] += audit_volumes(half, mixed, load_auditor()).slice_rsi
            similarity[mixing] += map(ssim, mixed.hu, full.hu)
    rows = [[f"{mixing:.0%}", spread(rsi[mixing]), spread(similarity[mixing])] for mixing in MIXINGS]
    data.print_table(
        "Table 3: a 0.75 mm blur mixed into a half dose less 30% of its added noise", ["Mixing", "RSI", "SSIM"], rows
    )
    rising = np.all([np.less(rsi[less], rsi[more]) for less, more in pairwise(MIXINGS)], 0)
    print(f"\nRSI rises with every step on {rising.sum()} of {len(rising)} slices.")


def table_4(denoisers: dict[str, Denoise]) -> None:
    rows, rsi = [], {}
    for name, denoise in denoisers.items():
        rsi[name], similarity, naturalness = [], [], []
        for low, full in data.pairs().values():
            denoised = denoise(low)
            rsi[name] += audit_volumes(low, denoised, load_auditor()).slice_rsi
            similarity += map(ssim, denoised.hu, full.hu)
            naturalness += map(niqe, denoised.hu)
        rows.append([name, spread(rsi[name]), spread(similarity), spread(naturalness, 1)])
    data.print_table("Table 4: denoisers on the quarter-dose pairs", ["Denoiser", "RSI", "SSIM", "NIQE"], rows)
    if {"ErisNet", "Gaussian"} <= set(rsi):
        higher = np.greater(rsi["Gaussian"], rsi["ErisNet"])
        print(f"\nThe Gaussian's RSI is above ErisNet's on {higher.sum()} of {len(higher)} slices.")


if __name__ == "__main__":
    chosen = parse_denoisers(__doc__, ["ErisNet", "RED-CNN", "CTformer", "BM3D", "Gaussian"])
    table_2()
    table_3()
    table_4(chosen)
