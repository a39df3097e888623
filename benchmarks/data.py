"""The scans that the benchmarks score on, and lesions to plant in them."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from quietct.audit.blob import neighbourhood
from quietct.body import body_blocks, to_pixels
from quietct.dicom import Series, find_series, load_volume
from quietct.networks.bundle import shipped_bundle
from quietct.physics.simulate import simulate_low_dose
from quietct.training.corpus import training_patients
from quietct.volume import Image, Mask, Spacing, Volume

Site = Callable[[Image, Spacing], Mask]
"""Where in a slice a lesion may go."""


def ct_folder() -> Path:
    if not os.environ.get("QUIETCT_TEST_DATA"):
        sys.exit("set QUIETCT_TEST_DATA to the folder that holds ct/")
    return Path(os.environ["QUIETCT_TEST_DATA"]) / "ct"


def read(folder: Path) -> Volume:
    (series,) = find_series(folder, accept_denoised=True).series
    return load_volume(series)


@cache
def pairs() -> dict[str, tuple[Volume, Volume]]:
    """By group: the quarter dose, then the full dose."""
    return {path.name: (read(path / "low"), read(path / "full")) for path in sorted((ct_folder() / "pairs").glob("L*"))}


@cache
def routine() -> list[Series]:
    return list(find_series(ct_folder() / "routine").series)


def held_back() -> list[Series]:
    """The routine scans of patients that neither network was trained on."""
    config = json.loads((shipped_bundle("erisnet") / "configs/train.json").read_text())
    trained = training_patients({s.patient_key for s in routine()}, config["validation_fraction"], config["held_back"])
    return [series for series in routine() if series.patient_key not in trained]


@cache
def held_back_chests() -> list[tuple[Volume, Volume]]:
    """Up to nine slices of each: at a simulated quarter dose, then as scanned."""
    chests = [series for series in held_back() if series.patient_key.startswith("LIDC")]
    scans = [load_volume(series.subset(range(0, len(series), 1 + len(series) // 9))) for series in chests]
    return [(simulate_low_dose(full, 0.25, seed=0), full) for full in scans]


def with_pixels(volume: Volume, hu: Iterable[Image]) -> Volume:
    return Volume(np.array(list(hu), np.float32), volume.geometry, volume.padding)


@dataclass(frozen=True)
class Lesion:
    index: int
    row: int
    column: int
    diameter_mm: float
    contrast_hu: float

    def core_mean_hu(self, hu: Image, spacing_mm: Spacing) -> float:
        """Over the inner 70% of the radius."""
        box, distance_mm = neighbourhood((self.row, self.column), self.diameter_mm, hu.shape, spacing_mm)
        return float(hu[box][distance_mm <= 0.35 * self.diameter_mm].mean())


def soft_tissue(hu: Image, spacing_mm: Spacing) -> Mask:
    smooth = ndimage.gaussian_filter(hu, 2)
    return ndimage.distance_transform_edt((smooth > -20) & (smooth < 200), spacing_mm) > 6


def lung(hu: Image, spacing_mm: Spacing) -> Mask:
    smooth = ndimage.gaussian_filter(hu, 2)
    aerated = (smooth > -960) & (smooth < -650) & to_pixels(body_blocks(hu), hu.shape)
    return ndimage.distance_transform_edt(aerated, spacing_mm) > 5


def place(volume: Volume, site: Site, kinds: Sequence[tuple[float, float]], rng: np.random.Generator) -> list[Lesion]:
    """On each slice, one lesion of each diameter and contrast, 30 mm apart, as far as there is room."""
    lesions, spacing_mm = [], volume.geometry.spacing_mm
    for index, hu in enumerate(volume.hu):
        free = site(hu, spacing_mm)
        for diameter_mm, contrast_hu in rng.permutation(kinds).tolist():
            if free.any():
                row, column = rng.choice(np.argwhere(free)).tolist()
                lesions.append(Lesion(index, row, column, diameter_mm, contrast_hu))
                box, distance_mm = neighbourhood((row, column), 30, free.shape, spacing_mm)
                free[box] &= distance_mm > 30
    return lesions


def planted(volume: Volume, lesions: Iterable[Lesion]) -> Volume:
    copy = with_pixels(volume, volume.hu)
    for lesion in lesions:
        hu = copy.hu[lesion.index]
        box, distance_mm = neighbourhood(
            (lesion.row, lesion.column), lesion.diameter_mm, hu.shape, volume.geometry.spacing_mm
        )
        hu[box] += lesion.contrast_hu * (distance_mm <= lesion.diameter_mm / 2)
    return copy


def contrast_kept(lesion: Lesion, with_it: Volume, without: Volume) -> float:
    change_hu = with_it.hu[lesion.index] - without.hu[lesion.index]
    return lesion.core_mean_hu(change_hu, without.geometry.spacing_mm) / lesion.contrast_hu


def dark_and_bright(kinds: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(diameter_mm, sign * contrast_hu) for diameter_mm, contrast_hu in kinds for sign in (-1, 1)]


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
