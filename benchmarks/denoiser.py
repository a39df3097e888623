"""What ErisNet gains, and what it costs in contrast, CT numbers, texture and sharpness."""

import contextlib
import io
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.peers import Denoise, parse_denoisers
from quietct import cli
from quietct.api import denoise_and_audit
from quietct.demo import demo_volume
from quietct.metrics.fidelity import psnr, ssim
from quietct.metrics.regions import uniform_regions
from quietct.physics.simulate import simulate_low_dose
from quietct.validation.physics import RELIABLE_CNR, measure_phantom
from quietct.volume import Volume

Figures = dict[str, str]
SOFT_LESIONS = [(12.0, 15.0), (8.0, 20.0), (5.0, 40.0)]
LUNG_LESIONS = {"4 mm solid": (4.0, 850.0), "6 mm ground glass": (6.0, 200.0), "2 mm calcified": (2.0, 1200.0)}


def written_by_run(folder: Path) -> Volume:
    with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(io.StringIO()):
        if cli.main(["run", "-i", str(folder), "-o", output]):
            raise SystemExit(f"quietct run failed on {folder}")
        return data.read(Path(output))


def before_and_after(folder: Path, name: str, denoise: Denoise) -> tuple[Volume, Volume]:
    before = data.read(folder)
    return before, written_by_run(folder) if name == "ErisNet" else denoise(before)


def as_run(volume: Volume) -> Volume:
    """The pixels that `quietct run` would write, guard included, for a volume that is in no file."""
    return data.with_pixels(volume, map(np.rint, denoise_and_audit(volume)[0].hu))


def fidelity(outputs: dict[str, dict[str, Volume]]) -> None:
    versions = {"Low dose": {group: low for group, (low, _) in data.pairs().items()}, **outputs}
    scores = {
        (name, group): np.array([(psnr(a, b), ssim(a, b)) for a, b in zip(volumes[group].hu, full.hu, strict=True)])
        for name, volumes in versions.items()
        for group, (_, full) in data.pairs().items()
    }
    rows = [[g, *("{:.2f} / {:.3f}".format(*scores[name, g].mean(0)) for name in versions)] for g in data.pairs()]
    means = [np.concatenate([scores[name, group] for group in data.pairs()])[:, 0].mean() for name in versions]
    rows.append(["Mean gain, dB", "", *(f"{mean - means[0]:+.2f}" for mean in means[1:])])
    data.print_table("PSNR in dB / SSIM against the full dose", ["Pairs", *versions], rows)


def share_kept(kept: dict[float, list[float]], diameter_mm: float) -> str:
    return "{:.0%} ({:.0%})".format(*np.percentile(kept[diameter_mm], [50, 5]))


def soft_tissue_contrast(denoise: Denoise, outputs: dict[str, Volume]) -> Figures:
    rng, kept = np.random.default_rng(0), defaultdict(list)
    for group, (low, full) in data.pairs().items():
        lesions = data.place(full, data.soft_tissue, 2 * data.dark_and_bright(SOFT_LESIONS), rng)
        with_lesions = denoise(data.planted(low, lesions))
        for lesion in lesions:
            kept[lesion.diameter_mm].append(data.contrast_kept(lesion, with_lesions, outputs[group]))
    return {f"Contrast kept, {mm:g} mm, {hu:g} HU": share_kept(kept, mm) for mm, hu in SOFT_LESIONS}


def lung_contrast(denoise: Denoise) -> Figures:
    rng, kept = np.random.default_rng(0), defaultdict(list)
    for low, full in data.held_back_chests():
        lesions = data.place(full, data.lung, 3 * [*LUNG_LESIONS.values()], rng)
        with_lesions, without = denoise(data.planted(low, lesions)), denoise(low)
        for lesion in lesions:
            kept[lesion.diameter_mm].append(data.contrast_kept(lesion, with_lesions, without))
    return {f"Lung: {name}, {hu:+g} HU": share_kept(kept, mm) for name, (mm, hu) in LUNG_LESIONS.items()}


def regions(kind: str, scans: list[tuple[Volume, Volume]]) -> Figures:
    measured = np.array(
        [
            [circle.mean_and_sd(hu, before.geometry.spacing_mm) for hu in both]
            for before, after in scans
            for both in zip(before.hu, after.hu, strict=True)
            for circle in uniform_regions(both, before.geometry.spacing_mm)
        ]
    )
    shifts_hu, falls = np.abs(np.diff(measured[:, :, 0])), 1 - measured[:, 1, 1] / measured[:, 0, 1]
    return {
        f"Regions in {kind}: mean moves, HU": f"{np.median(shifts_hu):.2f} ({shifts_hu.max():.2f})",
        f"Regions in {kind}: SD falls": f"{np.median(falls):.0%} ({falls.min():.0%})",
    }


def physics(phantoms: dict[str, tuple[Volume, Volume]]) -> Figures:
    figures, inserts = {}, []
    for name, scans in phantoms.items():
        if measured := measure_phantom(*scans):
            old, new = (side.spectrum.mean_frequency_per_mm for side in (measured.before, measured.after))
            figures[f"Noise's mean frequency falls, {name}"] = f"{1 - new / old:.0%}"
            inserts += measured.inserts
    figures["Inserts: mean moves, HU, worst"] = f"{max(abs(i.after.mean_hu - i.before.mean_hu) for i in inserts):.2f}"
    for name, clear in ((f"{RELIABLE_CNR} or more", True), (f"under {RELIABLE_CNR}", False)):
        ratios = [
            i.after.ttf50_per_mm / i.before.ttf50_per_mm for i in inserts if (i.total_cnr >= RELIABLE_CNR) == clear
        ]
        figures[f"TTF50, worst insert with a total CNR of {name}"] = f"{min(ratios, default=np.nan) - 1:+.1%}"
    return figures


def noise_free(denoise: Denoise) -> Figures:
    clean = demo_volume(slices=2, size=512, spacing_mm=0.7, noise_hu=0)
    change_hu = np.abs(np.array(list(denoise(clean).hu)) - np.rint(list(clean.hu))).mean()
    return {"A noise-free phantom changes by, HU": f"{change_hu:.2f}"}


def main() -> None:
    folder, outputs, columns = data.ct_folder(), {}, {}
    for name, denoise in parse_denoisers(__doc__, ["ErisNet", "BM3D", "RED-CNN", "CTformer"]).items():
        pairs = {group: before_and_after(folder / "pairs" / group / "low", name, denoise) for group in data.pairs()}
        # The head phantoms are hollow: they have no uniform tissue to measure.
        phantoms = {path.name: before_and_after(path, name, denoise) for path in sorted(folder.glob("phantoms/[cw]*"))}
        outputs[name] = {group: after for group, (_, after) in pairs.items()}
        in_memory = as_run if name == "ErisNet" else denoise
        noisy_water = simulate_low_dose(phantoms["water-body"][0], 0.1, seed=0)
        columns[name] = {
            **soft_tissue_contrast(in_memory, outputs[name]),
            **lung_contrast(in_memory),
            **regions("pairs", list(pairs.values())),
            **regions("phantoms", list(phantoms.values())),
            **physics({**phantoms, "water-body at a simulated 10% dose": (noisy_water, in_memory(noisy_water))}),
            **noise_free(in_memory),
        }
    fidelity(outputs)
    rows = [[measure, *(column[measure] for column in columns.values())] for measure in columns[name]]
    data.print_table("Median (5th percentile of lesions, or the worst region)", ["", *columns], rows)


if __name__ == "__main__":
    main()
