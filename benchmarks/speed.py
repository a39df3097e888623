"""Times every interface as a whole process, against RED-CNN's forward pass alone on the same cores."""

import argparse
import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import data
from quietct.dicom.synthetic import write_synthetic_series
from quietct.networks.baselines import RedCNN
from quietct.networks.bundle import load_auditor, load_denoiser, shipped_bundle
from quietct.pairing import SliceView
from quietct.parallel import worker_count
from quietct.volume import Geometry, Volume

QUIETCT = [sys.executable, "-m", "quietct"]
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
# A child inherits its parent's peak memory, so a small process in between starts and measures the command.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def measure(command: list[object], repeats: int = 1, environment: dict[str, str] | None = None) -> Cost:
    """The median run. `{out}` in the command stands for a new folder."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as output:
            words = [sys.executable, "-c", MEASURE, *(str(word).replace("{out}", output) for word in command)]
            done = subprocess.run(
                words, capture_output=True, text=True, env=os.environ | (environment or {}), check=False
            )
        if done.returncode:
            sys.exit(done.stderr)
        seconds, peak_kb = map(float, done.stdout.split())
        costs.append(Cost(seconds, peak_kb / 1024))
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


@cache
def real_slices() -> list[np.ndarray]:
    names = ("HCC_005/2.5mm", "KiTS-00001/arterial-1mm", "LIDC-IDRI-0001/2.5mm")
    return [hu for name in names for hu in data.read(data.ct_folder() / "routine" / name).hu]


def write_scan(folder: Path, count: int, first: int = 20) -> Path:
    """Real slices of 512 x 512, drawn evenly from three patients."""
    picks = (first + np.arange(count) * len(real_slices()) // count) % len(real_slices())
    slices = SliceView((count, 512, 512), lambda index: real_slices()[picks[index]])
    geometry = Geometry((0.75, 0.75), np.outer(range(count), [0, 0, 0.6]))
    write_synthetic_series(Volume(slices, geometry), folder, PatientID=str(first))
    return folder


def fastest_s(work: Callable[[], object], repeats: int) -> float:
    times = []
    with torch.inference_mode():
        for _ in range(repeats + 1):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return min(times[1:])


def red_cnn_s() -> float:
    torch.set_num_threads(worker_count())
    network, image = RedCNN().eval(), 100 * torch.randn(1, 1, 512, 512)
    return fastest_s(lambda: network.predict_noise(image), 3)


def red_cnn_alone_s(environment: dict[str, str]) -> float:
    command = [sys.executable, "-c", "from benchmarks.speed import red_cnn_s; print(red_cnn_s())"]
    return float(subprocess.run(command, capture_output=True, check=True, env=os.environ | environment).stdout)


def job(folder: Path, output: object = "{out}") -> list[object]:
    return [*QUIETCT, "run", "-i", folder, "-o", output]


def bundle_run(folder: Path) -> list[object]:
    root = shipped_bundle("erisnet")
    options = ["--config_file", root / "configs/inference.json", "--bundle_root", root]
    return [sys.executable, "-m", "monai.bundle", "run", *options, "--dataset_dir", folder, "--output_dir", "{out}"]


def interfaces(work: Path) -> None:
    scan, rows = write_scan(work / "128", 128), []
    subprocess.run(list(map(str, job(scan, work / "denoised"))), check=True, capture_output=True)
    print(
        f"Verdict on the timed scan: {json.loads((work / 'denoised/result.json').read_text())['series'][0]['verdict']}"
    )
    commands = {
        "`quietct run`": job(scan),
        "`quietct audit`": [*QUIETCT, "audit", "--original", scan, "--denoised", work / "denoised", "-o", "{out}"],
        "`python -m monai.bundle run`": bundle_run(scan),
        "`quietct evaluate`": [*QUIETCT, "evaluate", "--reference", scan, "--test", work / "denoised", "-o", "{out}"],
    }
    if importlib.util.find_spec("holoscan"):
        commands["`python -m quietct.app`"] = [sys.executable, "-m", "quietct.app", "-i", scan, "-o", "{out}"]
    for suffix, environment, chosen in (("", {}, commands), (", AVX2 only", AVX2, {"`quietct run`": job(scan)})):
        yardstick_s = red_cnn_alone_s(environment)
        rows.append([f"RED-CNN forward pass alone{suffix}", "", f"{1 / yardstick_s:.2f}", "1", ""])
        for name, command in chosen.items():
            cost = measure(command, 1 if environment else 3, environment)
            rate = 128 / cost.seconds
            rows.append(
                [
                    name + suffix,
                    f"{cost.seconds:.1f}",
                    f"{rate:.1f}",
                    f"{rate * yardstick_s:.1f}",
                    f"{cost.peak_mb:.0f}",
                ]
            )
    header = ["", "Seconds", "Slices a second", "Times RED-CNN's rate", "Peak memory, MB"]
    data.print_table("128 slices of 512 x 512, start-up included", header, rows)


def small(work: Path) -> None:
    scan = write_scan(work / "1", 1)
    commands = {
        "`quietct --help`": [*QUIETCT, "--help"],
        "`import torch, highdicom`": [sys.executable, "-c", "import torch, highdicom"],
        "`quietct run`, one slice": job(scan),
        "`python -m monai.bundle run`, one slice": bundle_run(scan),
    }
    data.print_table(
        "Start-up", ["", "Seconds"], [[name, f"{measure(c, 3).seconds:.2f}"] for name, c in commands.items()]
    )


def large(work: Path) -> None:
    for number in range(100):
        write_scan(work / "archive" / str(number), 4, first=number)
    scans = {
        "170 slices": (write_scan(work / "170", 170), 170),
        "1,700 slices": (write_scan(work / "1700", 1700), 1700),
        "One series of 4 slices": (work / "archive/0", 4),
        "100 series of 4 slices": (work / "archive", 400),
    }
    costs = {name: (measure(job(folder)), count) for name, (folder, count) in scans.items()}
    rows = [
        [name, f"{c.seconds:.1f}", f"{1000 * c.seconds / n:.0f}", f"{c.peak_mb:.0f}"] for name, (c, n) in costs.items()
    ]
    data.print_table("`quietct run` on large inputs", ["", "Seconds", "ms a slice", "Peak memory, MB"], rows)


def arithmetic(_: Path) -> None:
    torch.set_num_threads(1)
    models, image, rows = (load_denoiser(device="cpu"), load_auditor("cpu")), 20 * torch.randn(1, 1, 512, 512), []
    layer = torch.nn.Conv2d(256, 256, 3).to(models[0].network.head.weight.dtype, memory_format=torch.channels_last)
    features = torch.randn(1, 256, 130, 130).to(layer.weight.dtype, memory_format=torch.channels_last)
    forwards = {"Peak: one wide convolution": lambda: layer(features)}
    forwards |= {model.name: lambda model=model: model.network(image) for model in models}
    for name, forward in forwards.items():
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            forward()
        giga, seconds = counter.get_total_flops() / 1e9, fastest_s(forward, 10)
        rows.append([name, f"{giga:.1f}", f"{1000 * seconds:.0f}", f"{giga / seconds:.0f}"])
    data.print_table(f"One core, {models[0].backend}, a whole slice", ["", "GFLOP", "ms", "GFLOP/s"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (interfaces, small, large, arithmetic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen_parts = parser.parse_args().only
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(f"{processor[0]}, {worker_count()} cores, {load_denoiser().backend}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        for part in chosen_parts:
            parts[part](Path(scratch))
