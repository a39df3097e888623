"""How often the audit finds a changed lesion, how often it finds nothing real, and what the guard puts back."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import data
from benchmarks.peers import Denoise, gaussian, median, network, parse_denoisers
from quietct.audit.blob import neighbourhood
from quietct.audit.changes import score_limit
from quietct.audit.guard import restore_findings, restore_spot
from quietct.audit.result import Audit, Change
from quietct.audit.series import audit_volumes
from quietct.networks.bundle import load_auditor
from quietct.physics.simulate import simulate_low_dose
from quietct.volume import Volume

LESIONS = [(8.0, 30.0), (5.0, 50.0), (12.0, 25.0)]
LUNG_LESIONS = [(4.0, 850.0), (6.0, 200.0), (2.0, 1200.0)]
CURVE = (4.5, 5.0, 5.5, 6.0, 6.5, 7.0, 7.5, 8.0, 10.0)
LENGTHS = (10, 100, 1000)


def audit(original: Volume, denoised: Volume) -> Audit:
    """With a low limit, so that one pass serves every limit above it."""
    return audit_volumes(original, denoised, load_auditor(), limit=CURVE[0])


def apart(volume: Volume) -> Volume:
    """The same slices, too far apart for findings to merge: each planted lesion lies on one slice."""
    positions_mm = np.outer(np.arange(len(volume)), 50 * volume.geometry.normal)
    return replace(volume, geometry=replace(volume.geometry, positions_mm=positions_mm))


@dataclass(frozen=True)
class Trial:
    lesion: data.Lesion
    score: float
    right_kind: bool


def nearest(lesion: data.Lesion, result: Audit, volume: Volume) -> Change | None:
    """The strongest change within 6 mm."""
    near = [
        change
        for change in result.slices[lesion.index].changes
        if np.hypot(*np.multiply((change.row - lesion.row, change.column - lesion.column), volume.geometry.spacing_mm))
        <= 6
    ]
    return max(near, key=lambda change: change.score, default=None)


def trials(low: Volume, denoised: Volume, lesions: list[data.Lesion]) -> list[Trial]:
    found = []
    for kind in ("removed", "added"):
        both = (data.planted(low, lesions), denoised) if kind == "removed" else (low, data.planted(denoised, lesions))
        result = audit(*both)
        for lesion in lesions:
            change = nearest(lesion, result, low)
            found.append(Trial(lesion, change.score if change else 0.0, bool(change and change.kind == kind)))
    return found


def soft_lesions(full: Volume) -> list[data.Lesion]:
    return data.place(full, data.soft_tissue, data.dark_and_bright(LESIONS), np.random.default_rng(0))


def lung_lesions(full: Volume) -> list[data.Lesion]:
    return data.place(full, data.lung, LUNG_LESIONS, np.random.default_rng(0))


def sensitivity(denoisers: dict[str, Denoise]) -> dict[str, list[Trial]]:
    results = defaultdict(list)
    for low, full in data.pairs().values():
        for name, denoise in denoisers.items():
            results[name] += trials(low, denoise(low), soft_lesions(full))
    for low, full in data.held_back_chests():
        results["ErisNet, lungs"] += trials(low, network()(low), lung_lesions(full))
    rows = []
    for name, tried in results.items():
        for kind in LUNG_LESIONS if "lungs" in name else LESIONS:
            own = [trial for trial in tried if trial.lesion.diameter_mm == kind[0]]
            shares = [f"{np.mean([trial.score > score_limit(n) for trial in own]):.1%}" for n in (10, 1000)]
            right = np.mean([trial.right_kind for trial in own if trial.score > score_limit(10)])
            rows.append([name, "{:g} mm, {:g} HU".format(*kind), len(own), *shares, f"{right:.1%}"])
    header = ["Denoiser", "Lesion", "Trials", "Found", "Found at the limit for 1,000 slices", "Right kind"]
    data.print_table("Lesions erased from or added to a denoiser's output", header, rows)
    return results


def untouched() -> dict[str, list[Audit]]:
    """Audits in which nothing was planted."""
    results, held_back = defaultdict(list), {series.key for series in data.held_back()}
    for series in data.routine():
        full = apart(data.load_volume(series))
        low = simulate_low_dose(full, 0.25, seed=1)
        audits = {
            "ErisNet, routine at a quarter dose": audit(low, network()(low)),
            "ErisNet, routine as scanned": audit(full, network()(full)),
            "Simulated noise alone": audit(low, full),
        }
        if series.key in held_back:
            audits["ErisNet, held back, at a quarter dose"] = audits["ErisNet, routine at a quarter dose"]
        for name, result in audits.items():
            results[name].append(replace(result, region=None, structure_hu=None))
    for low, full in data.pairs().values():
        results["ErisNet, pairs"].append(audit(apart(low), network()(low)))
        results["Real noise alone (full dose as denoised)"].append(audit(apart(low), full))
    return results


def slice_scores(audits: list[Audit]) -> list[float]:
    return [change.score for result in audits for audited in result.slices for change in audited.changes]


def per_slice(audits: list[Audit], limit: float) -> float:
    return np.greater(slice_scores(audits), limit).sum() / sum(len(result.slices) for result in audits)


def false_findings(results: dict[str, list[Audit]]) -> None:
    rows = []
    for name, audits in results.items():
        scores, slices = slice_scores(audits), sum(len(result.slices) for result in audits)
        counts = [sum(score > score_limit(length) for score in scores) for length in LENGTHS]
        rsi = f"{np.median([a.rsi for a in audits]):.3f} ({max(a.rsi for a in audits):.3f})"
        rows.append([name, len(audits), slices, *counts, rsi, sum(a.rsi > a.rsi_limit for a in audits)])
    limits = [f"Findings at {score_limit(length):.1f} ({length} slices)" for length in LENGTHS]
    header = [
        "Residual",
        "Series",
        "Slices",
        *limits,
        "Series RSI: median (highest)",
        "Series over the RSI limit",
    ]
    data.print_table("False findings", header, rows)


def curve(tried: dict[str, list[Trial]], results: dict[str, list[Audit]]) -> None:
    nulls = ("ErisNet, routine at a quarter dose", "Simulated noise alone")
    rows = [
        [
            limit,
            *(f"{np.mean([trial.score > limit for trial in own]):.1%}" for own in tried.values()),
            *(f"{100 * per_slice(results[name], limit):.2f}" for name in nulls),
        ]
        for limit in CURVE
    ]
    header = [
        "Score limit",
        *(f"Found: {name}" for name in tried),
        *(f"False per 100 slices: {name}" for name in nulls),
    ]
    data.print_table("Sensitivity against false findings", header, rows)


def smallest_change(results: dict[str, list[Audit]]) -> None:
    rows = []
    for name in ("ErisNet, pairs", "Real noise alone (full dose as denoised)"):
        for group, result in zip(data.pairs(), results[name], strict=True):
            limits_hu = [hu * score_limit(10) / CURVE[0] for hu in result.detection_limit_hu.values()]
            rows.append([name, group, f"{result.noise_before_hu:.0f}", *(f"{hu:.0f}" for hu in limits_hu)])
    header = ["Residual", "Scan", "Noise, HU", *(f"{mm:g} mm" for mm in result.detection_limit_hu)]
    data.print_table("The smallest change seen half of the time, in HU", header, rows)


def blurs() -> None:
    scans = [low for low, _ in data.pairs().values()]
    scans += [data.load_volume(series.subset(range(min(len(series), 3)))) for series in data.held_back()]
    rows = []
    for name, blur in (("Gaussian, 1.5 mm", gaussian), ("Median, 5 x 5", median)):
        audits = [audit_volumes(scan, blur(scan), load_auditor()) for scan in scans]
        over = sum(a.rsi > a.rsi_limit for a in audits)
        rows.append(
            [name, len(audits), sum(a.verdict == "review" for a in audits), over, f"{min(a.rsi for a in audits):.3f}"]
        )
    data.print_table("Filters as denoisers", ["Filter", "Series", "Review", "RSI over its limit", "Lowest RSI"], rows)


def guard() -> None:
    scans = [(low, soft_lesions(full)) for low, full in data.pairs().values()]
    scans += [(low, lung_lesions(full)) for low, full in data.held_back_chests()]
    kept, restored = defaultdict(list), []
    for low, lesions in scans:
        erased = network()(low)
        original, guarded = apart(data.planted(low, lesions)), apart(data.planted(erased, []))
        result = restore_findings(original, guarded, audit_volumes(original, guarded, load_auditor()), load_auditor())
        restored += [finding.restored for finding in result.findings]
        for lesion in lesions:
            kept[lesion.diameter_mm].append(data.contrast_kept(lesion, guarded, erased))
    rows = [
        [f"{mm:g} mm, {hu:g} HU", *(f"{share:.0%}" for share in np.percentile(kept[mm], [50, 5]))]
        for mm, hu in LESIONS + LUNG_LESIONS
    ]
    header = ["Lesion", "Median", "5th percentile"]
    data.print_table("Contrast that the guard gives back to erased lesions", header, rows)
    print(f"\n{sum(restored)} of {len(restored)} findings were gone from the guard's last audit.")


def restored_noise() -> None:
    """The strongest blobs of noise in flat tissue, treated as findings: how much like a 5 mm lesion do they look?"""
    contrasts_hu = []
    for low, full in data.pairs().values():
        denoised, spacing_mm = network()(low), low.geometry.spacing_mm
        for index, audited in enumerate(audit_volumes(low, denoised, load_auditor(), limit=3.0).slices):
            flat = data.soft_tissue(full.hu[index], spacing_mm)
            for change in (change for change in audited.changes if flat[change.row, change.column]):
                guarded = denoised.hu[index].copy()
                restore_spot(low.hu[index], guarded, change, spacing_mm)
                box, mm = neighbourhood((change.row, change.column), 6, guarded.shape, spacing_mm)
                versions = (hu[box] for hu in (low.hu[index], denoised.hu[index], guarded))
                contrasts_hu.append([abs(hu[mm <= 2.5].mean() - hu[(mm > 3.5) & (mm <= 6)].mean()) for hu in versions])
    original, plain, guarded = np.median(contrasts_hu, 0)
    print(f"\nAt {len(contrasts_hu)} blobs of noise, the median contrast of a 5 mm disc is {original:.1f} HU in the")
    print(f"original, {plain:.1f} HU after denoising, and {guarded:.1f} HU once the guard has restored them.")


if __name__ == "__main__":
    lesion_trials = sensitivity(parse_denoisers(__doc__, ["ErisNet", "BM3D", "RED-CNN"]))
    guard()
    restored_noise()
    blurs()
    null_audits = untouched()
    false_findings(null_audits)
    curve(lesion_trials, null_audits)
    smallest_change(null_audits)
