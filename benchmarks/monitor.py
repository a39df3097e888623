"""Does the monitor notice a denoiser that starts to blur, and stay quiet otherwise? `python -m benchmarks.monitor`"""

import argparse
import csv
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from scipy import ndimage

from benchmarks.data import ct_folder, print_table, read, with_pixels
from quietct.audit.series import audit_volumes
from quietct.denoise import denoise_volume
from quietct.monitor.history import Entry
from quietct.monitor.streams import chart_streams
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.pairing import select_slices
from quietct.physics.simulate import simulate_low_dose
from quietct.volume import Volume

_DOSES = 0.2, 0.35
_BLUR_MM, _MIXING = 0.75, 0.25
_UNCHANGED, _WITHIN, _BASELINES = 200, 5, (10, 30, 100)


def audited(volume: Volume, rng: np.random.Generator, slices: int) -> tuple[Entry, Entry]:
    """One study at a random dose: as ErisNet denoises it, and with blur mixed into that."""
    chosen = select_slices(volume, np.sort(rng.permutation(len(volume))[:slices]).tolist())
    low = simulate_low_dose(chosen, rng.uniform(*_DOSES), int(rng.integers(2**31)))
    low = with_pixels(low, map(np.rint, low.hu))
    denoised = denoise_volume(low, load_denoiser())
    sigma_pixels = _BLUR_MM / np.array(low.geometry.spacing_mm)

    def entry(mixing: float) -> Entry:
        images = map(denoised.measured_hu, range(len(low)))
        mixed = (np.rint(hu + mixing * (ndimage.gaussian_filter(hu, sigma_pixels) - hu)) for hu in images)
        audit = audit_volumes(low, with_pixels(low, mixed), load_auditor())
        names = "verdict", "rsi", "noise_reduction", "noise_before_hu"
        return Entry.of({name: getattr(audit, name) for name in names})

    return entry(0), entry(_MIXING)


def first_alarm(entries: Sequence[Entry]) -> tuple[int, int] | None:
    """Where it was raised, and where the change is said to have begun."""
    (stream,) = chart_streams(replace(entry, study_uid=str(number)) for number, entry in enumerate(entries))
    return min(((alarm.raised, alarm.began) for alarm in stream.alarms.values()), default=None)


def scores(studies: Sequence[tuple[Entry, Entry]], orders: int, rng: np.random.Generator) -> list[str]:
    streams = [[studies[index] for index in rng.permutation(len(studies))] for _ in range(orders)]
    quiet = np.mean([first_alarm([plain for plain, _ in stream]) is None for stream in streams])
    rsi = np.median([[entry.rsi for entry in study] for study in studies], 0)
    cells = [f"{rsi[0]:.3f} / {rsi[1]:.3f}", f"{quiet:.0%}"]
    for start in _BASELINES:
        alarms = [first_alarm([pair[at >= start] for at, pair in enumerate(s[: start + _WITHIN])]) for s in streams]
        timely = [alarm for alarm in alarms if alarm and alarm[0] >= start]
        named = sum(abs(began - start) <= 1 for _, began in timely)
        cells.append(f"{len(timely) / orders:.0%} ({named / orders:.0%})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=2, help="of each study, at most")
    parser.add_argument("--orders", type=int, default=100, help="in which each stream's studies arrive")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    with (ct_folder() / "routine/series.csv").open() as file:
        listed = list(csv.DictReader(file))
    streams = {
        "Chest, one kernel and thickness": [
            row for row in listed if (row["region"], row["kernel"], row["thickness_mm"]) == ("chest", "STANDARD", "2.5")
        ],
        "Abdomen, all scanners and kernels mixed": [row for row in listed if row["region"] == "abdomen"],
    }
    rows = []
    for name, members in streams.items():
        volumes = [read(ct_folder() / "routine" / row["folder"]) for row in members]
        studies = [audited(volume, rng, arguments.slices) for volume in islice(cycle(volumes), _UNCHANGED)]
        patients = len({row["folder"].split("/")[0] for row in members})
        rows.append([name, patients, *scores(studies, arguments.orders, rng)])
    header = ["Stream", "Patients", "Median RSI, unchanged / blurred", f"No alarm in {_UNCHANGED} unchanged"]
    header += [f"Alarm within {_WITHIN}, after {start} unchanged" for start in _BASELINES]
    print_table("The monitor (in brackets: the start also named to within one study)", header, rows)


if __name__ == "__main__":
    main()
