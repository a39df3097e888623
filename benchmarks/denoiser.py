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
from quietct.validation.physics import measure_phantom
from quietct.volume import Volume

SOFT_LESIONS = [(12.0, 15.0), (8.0, 20.0), (5.0, 40.0)]
LUNG_LESIONS = {"4 mm solid": (4.0, 850.0), "6 mm ground glass": (6.0, 200.0), "2 mm calcified": (2.0, 1200.0)}


def written_by_run(folder: Path) -> Volume:
    with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(io.StringIO()):
        if cli.main(["run", "-i", str(folder), "-o", output]):
            raise SystemExit(f"quietct run failed on {folder}")
        return data.read(Path(output))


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


def soft_tissue_contrast(denoisers: dict[str, Denoise], outputs: dict[str, dict[str, Volume]]) -> None:
    rows = []
    for name, denoise in denoisers.items():
        rng, kept = np.random.default_rng(0), defaultdict(list)
        for group, (low, full) in data.pairs().items():
            sites = [data.soft_tissue(hu, low.geometry.spacing_mm) for hu in full.hu]
            lesions = data.place(sites, 2 * data.dark_and_bright(SOFT_LESIONS), low.geometry.spacing_mm, rng)
            with_lesions = denoise(data.planted(low, lesions))
            for lesion in lesions:
                kept[lesion.diameter_mm].append(data.contrast_kept(lesion, with_lesions, outputs[name][group]))
        rows.append([name, *("{:.0%} ({:.0%})".format(*np.percentile(kept[mm], [50, 5])) for mm, _ in SOFT_LESIONS)])
    header = ["", *(f"{mm:g} mm, {hu:g} HU" for mm, hu in SOFT_LESIONS)]
    data.print_table("Contrast kept in soft tissue: median (5th percentile)", header, rows)


def lung_contrast() -> None:
    rng, kept = np.random.default_rng(0), defaultdict(list)
    for series in data.held_back():
        if series.patient_key.startswith("LIDC"):
            full = data.load_volume(series.subset(range(0, len(series), 1 + len(series) // 9)))
            low, spacing_mm = simulate_low_dose(full, 0.25, seed=0), full.geometry.spacing_mm
            lesions = data.place(
                [data.lung(hu, spacing_mm) for hu in full.hu], 3 * [*LUNG_LESIONS.values()], spacing_mm, rng
            )
            with_lesions, without = as_run(data.planted(low, lesions)), as_run(low)
            for lesion in lesions:
                kept[lesion.diameter_mm].append(data.contrast_kept(lesion, with_lesions, without))
    rows = [
        [f"{name}, {hu:+g} HU", len(kept[mm]), *(f"{share:.0%}" for share in np.percentile(kept[mm], [50, 5]))]
        for name, (mm, hu) in LUNG_LESIONS.items()
    ]
    data.print_table(
        "Contrast kept in held-back lungs at a quarter dose", ["Nodule", "Count", "Median", "5th percentile"], rows
    )


def regions(scans: dict[str, tuple[Volume, Volume]]) -> None:
    rows = []
    for name, (before, after) in scans.items():
        spacing_mm = before.geometry.spacing_mm
        measured = np.array(
            [
                [circle.mean_and_sd(hu, spacing_mm) for hu in both]
                for both in zip(before.hu, after.hu, strict=True)
                for circle in uniform_regions(both, spacing_mm)
            ]
        )
        if len(measured):
            shifts_hu, (sd_before, sd_after) = np.abs(np.diff(measured[:, :, 0])), measured[:, :, 1].T
            falls = 1 - sd_after / sd_before
            shift = f"{np.median(shifts_hu):.2f} ({shifts_hu.max():.2f})"
            rows.append(
                [
                    name,
                    len(measured),
                    shift,
                    f"{np.median(sd_before):.1f}",
                    f"{np.median(falls):.0%} ({falls.min():.0%})",
                ]
            )
    header = ["Scan", "Regions", "Mean moves, HU", "SD before, HU", "SD falls"]
    data.print_table("Uniform regions of 8 mm radius: median (worst)", header, rows)


def physics(phantoms: dict[str, tuple[Volume, Volume]]) -> None:
    textures, inserts = [], []
    for name, (before, after) in phantoms.items():
        if measured := measure_phantom(before, after):
            old, new = (side.spectrum.mean_frequency_per_mm for side in (measured.before, measured.after))
            sd_fall = 1 - measured.after.spectrum.sd_hu / measured.before.spectrum.sd_hu
            textures.append([name, f"{old:.3f}", f"{new:.3f}", f"{1 - new / old:.0%}", f"{sd_fall:.0%}"])
            for insert in measured.inserts:
                a, b = insert.before, insert.after
                ttf = f"{a.ttf50_per_mm:.3f}", f"{b.ttf50_per_mm / a.ttf50_per_mm - 1:+.1%}"
                inserts.append([insert.name, f"{insert.total_cnr:.0f}", f"{b.mean_hu - a.mean_hu:+.2f}", *ttf])
    header = ["Phantom", "Mean frequency before, /mm", "After", "Falls", "SD falls"]
    data.print_table("Noise power spectrum", header, textures)
    data.print_table(
        "Catphan inserts", ["Insert", "Total CNR", "Mean moves, HU", "TTF50 before, /mm", "Change"], inserts
    )


def main() -> None:
    denoisers = parse_denoisers(__doc__, ["ErisNet", "BM3D", "RED-CNN", "CTformer"])
    folder = data.ct_folder()
    outputs = {
        name: {
            group: written_by_run(folder / "pairs" / group / "low") if name == "ErisNet" else denoise(low)
            for group, (low, _) in data.pairs().items()
        }
        for name, denoise in denoisers.items()
    }
    fidelity(outputs)
    soft_tissue_contrast({"ErisNet": as_run}, outputs)
    lung_contrast()
    phantoms = {path.name: (data.read(path), written_by_run(path)) for path in sorted((folder / "phantoms").iterdir())}
    regions({**{group: (low, outputs["ErisNet"][group]) for group, (low, _) in data.pairs().items()}, **phantoms})
    noisy_water = simulate_low_dose(phantoms["water-body"][0], 0.1, seed=0)
    physics({**phantoms, "water-body at a simulated 10% dose": (noisy_water, as_run(noisy_water))})
    clean = demo_volume(slices=4, size=512, spacing_mm=0.7, noise_hu=0)
    change_hu = np.abs(np.array(list(as_run(clean).hu)) - np.rint(list(clean.hu))).mean()
    print(f"\nThe noise-free demo phantom changes by {change_hu:.2f} HU (mean absolute).")


if __name__ == "__main__":
    main()
