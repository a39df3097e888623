"""Chooses, for a denoised series, the original that it was made from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from quietct.errors import QuietCTError
from quietct.formats import Scan
from quietct.pairing import pair_slices, thickness_difference
from quietct.volume import Volume

_NEAR_MM = 0.5
_SAMPLES = 3


class Originals:
    """Geometry narrows the choice and pixels make it: phases and kernels of one study share their positions."""

    def __init__(self, scans: Sequence[Scan]) -> None:
        self._scans = scans
        self._by_study: dict[str | None, list[Scan]] = defaultdict(list)
        for scan in scans:
            self._by_study[scan.describe().get("study_uid")].append(scan)
        self._slices = [(number, i) for number, scan in enumerate(scans) for i in range(len(scan.geometry.depths_mm))]
        self._tree = KDTree(np.concatenate([np.empty((0, 3)), *(_centres_mm(scan) for scan in scans)]))

    def of(self, denoised: Scan) -> Scan | None:
        """With nothing at its positions, the only possible original, so that the audit can say what differs."""
        meetings: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for index, near in enumerate(self._tree.query_ball_point(_centres_mm(denoised), _NEAR_MM)):
            for number, original_index in (self._slices[place] for place in near):
                meetings[number].append((original_index, index))
        if len(meetings) > 1:
            return self._scans[
                min(sorted(meetings), key=lambda at: _unlikeness(self._scans[at], denoised, meetings[at]))
            ]
        if meetings:
            return self._scans[next(iter(meetings))]
        study_uid = denoised.describe().get("study_uid")
        possible = self._by_study.get(study_uid, self._scans) if study_uid else self._scans
        return possible[0] if len(possible) == 1 else None


def _centres_mm(scan: Scan) -> np.ndarray:
    """The middle of a slice, unlike its first pixel, stays where it is when a tool flips the image."""
    geometry, (rows, columns) = scan.geometry, scan.matrix
    offset_mm = np.subtract(geometry.position_mm(0, (rows - 1) / 2, (columns - 1) / 2), geometry.positions_mm[0])
    return geometry.positions_mm + offset_mm


def _unlikeness(original: Scan, denoised: Scan, meetings: list[tuple[int, int]]) -> tuple[bool, bool, bool, float]:
    """Noise that a denoiser leaves is the original's own, so the true original differs least."""
    sample = sorted({meetings[len(meetings) * (2 * k + 1) // (2 * _SAMPLES)] for k in range(_SAMPLES)})
    try:
        a, b = (
            scan.subset(sorted(set(indices))).load()
            for scan, indices in zip((original, denoised), zip(*sample, strict=True), strict=True)
        )
        pairing = pair_slices(a, b)
    except QuietCTError:
        return True, True, True, np.inf
    denoised_itself = bool(original.describe().get("denoiser"))
    return False, denoised_itself, bool(thickness_difference(a, b)), _residual_variance(pairing.a, pairing.b)


def _residual_variance(a: Volume, b: Volume) -> float:
    return float(np.mean([(a.measured_hu(index) - b.measured_hu(index)).var() for index in range(len(a))]))
