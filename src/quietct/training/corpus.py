"""The scans that a network learns from, split by patient."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from quietct.dicom import Series, find_series, load_volume
from quietct.errors import QuietCTError
from quietct.physics.noise_level import noise_sd_hu
from quietct.physics.rays import Rays
from quietct.volume import AIR_HU, Image, Spacing, Volume

logger = logging.getLogger(__name__)


@dataclass
class Example:
    """One slice. `low_hu` is its low-dose partner, where it has a real one."""

    patient: str
    hu: Image
    spacing_mm: Spacing
    low_hu: Image | None = None

    @cached_property
    def noise_hu(self) -> float:
        return noise_sd_hu(self.hu) or np.inf

    @cached_property
    def rays(self) -> Rays:
        return Rays.through(self.hu, self.spacing_mm)

    @cached_property
    def body_points(self) -> np.ndarray:
        """Places to cut patches from: all tissue, with lung and air a third as often."""
        coarse = self.hu[::8, ::8]
        wanted = (coarse > -400) | ((coarse > -930) & (np.indices(coarse.shape).sum(0) % 3 == 0))
        return 8 * np.argwhere(wanted | ~wanted.any())


@dataclass
class Split:
    training: list[Example]
    validation: list[Example]


def training_patients(patients: set[str], validation_fraction: float, held_back: Sequence[str]) -> set[str]:
    """Holds back the named patients and a fixed share of the others, chosen by a hash of their ID."""
    others = sorted(patients - set(held_back), key=lambda patient: hashlib.sha256(patient.encode()).digest())
    return set(others[max(round(validation_fraction * len(others)), patients.isdisjoint(held_back)) :])


def split_by_patient(examples: list[Example], validation_fraction: float, held_back: Sequence[str] = ()) -> Split:
    kept = training_patients({example.patient for example in examples}, validation_fraction, held_back)
    if not kept:
        raise QuietCTError("training needs at least two patients: one to learn from and one to validate on")
    return Split([e for e in examples if e.patient in kept], [e for e in examples if e.patient not in kept])


def thinned(count: int, total: int, most_slices: int) -> list[int]:
    """Evenly spread indices of a series, so that all series together give about `most_slices`: they stay in memory."""
    kept = min(count, max(1, round(count * most_slices / total)))
    return [int((step + 0.5) * count / kept) for step in range(kept)]


def training_hu(volume: Volume, index: int) -> Image:
    return np.maximum(volume.measured_hu(index), np.float32(AIR_HU))


def usable_series(folder: Path) -> list[Series]:
    inventory = find_series(folder)
    for left_out in inventory.left_out:
        logger.warning("not trained on: %s: %s", left_out.paths[0].parent, left_out.reason)
    return list(inventory.series)


def read_routine(dataset_dir: str | Path, most_slices: int = 4000) -> list[Example]:
    """The CT slices under a folder."""
    found, examples = usable_series(Path(dataset_dir)), []
    if not found:
        raise QuietCTError(f"{dataset_dir}: no CT series to train on")
    total = sum(map(len, found))
    for series in found:
        volume = load_volume(series.subset(thinned(len(series), total, most_slices)))
        spacing_mm = volume.geometry.spacing_mm
        examples += [Example(series.patient_key, training_hu(volume, i), spacing_mm) for i in range(len(volume))]
    return examples
