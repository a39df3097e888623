"""Finds real pairs: folders named `low` with a neighbour named `full` or `high`."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from quietct.alignment import misalignment
from quietct.dicom import Series, load_volume
from quietct.errors import QuietCTError
from quietct.pairing import Pairing, pair_slices, shared_positions, thickness_difference
from quietct.training.corpus import Example, thinned, training_hu, usable_series

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DosePair:
    folder: Path
    low: Series
    full: Series

    def aligned(self) -> Pairing:
        """`a` is the low dose and `b` the full."""
        low, full = load_volume(self.low), load_volume(self.full)
        pairing = pair_slices(low, full)
        if cause := thickness_difference(low, full) or misalignment(pairing.a, pairing.b):
            raise QuietCTError(cause)
        return pairing


def find_dose_pairs(dataset_dir: Path) -> list[DosePair]:
    pairs = []
    for low_folder in sorted(path for path in dataset_dir.rglob("*") if path.name.lower() == "low" and path.is_dir()):
        folders = [path for path in sorted(low_folder.parent.iterdir()) if path.name.lower() in ("full", "high")]
        partners = [series for folder in folders for series in usable_series(folder)]
        for low in usable_series(low_folder):
            shared = [shared_positions(low.geometry, full.geometry) for full in partners]
            best = [full for full, count in zip(partners, shared, strict=True) if count == max(shared)]
            best = [full for full in best if full.facts.kernel == low.facts.kernel] or best
            if len(best) == 1:
                pairs.append(DosePair(low_folder.parent, low, best[0]))
            else:
                logger.warning("left out: %s has %d possible full-dose partners, not one", low_folder, len(best))
    return pairs


def aligned_pairs(pairs: list[DosePair]) -> Iterator[tuple[DosePair, Pairing]]:
    """Reports the misaligned ones and leaves them out."""
    for pair in pairs:
        try:
            pairing = pair.aligned()
        except QuietCTError as error:
            logger.warning("left out: the pair in %s: %s", pair.folder, error)
            continue
        if pairing.a_unmatched:
            logger.warning("left out: %d low-dose slices in %s have no partner", len(pairing.a_unmatched), pair.folder)
        yield pair, pairing


def read_pairs(dataset_dir: str | Path, most_slices: int = 4000) -> list[Example]:
    pairs, examples = find_dose_pairs(Path(dataset_dir)), []
    total = sum(len(pair.low) for pair in pairs)
    for pair, pairing in aligned_pairs(pairs):
        for index in thinned(len(pairing.a), total, most_slices):
            low_hu, full_hu = training_hu(pairing.a, index), training_hu(pairing.b, index)
            examples.append(Example(pair.full.patient_key, full_hu, pairing.a.geometry.spacing_mm, low_hu))
    if not examples:
        raise QuietCTError(
            f"{dataset_dir}: no aligned pair; each needs a folder `low` beside a folder `full` or `high`"
        )
    return examples
