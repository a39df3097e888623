"""What an audit says about one series."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from quietct.volume import Mask, Slices

Verdict = Literal["pass", "review", "not_auditable"]
Kind = Literal["removed", "added"]


@dataclass(frozen=True)
class Spot:
    """A finding's extent on one slice."""

    index: int
    row: int
    column: int
    diameter_mm: float


@dataclass(frozen=True)
class Change(Spot):
    """What the local test found on one slice."""

    change_hu: float
    kind: Kind
    score: float


@dataclass(frozen=True)
class SliceAudit:
    structure_sum_hu: float = 0.0
    residual_sum_hu: float = 0.0
    region_pixels: int = 0
    noise_hu: tuple[float, float] | None = None
    """Before and after."""
    changes: tuple[Change, ...] = ()
    detection_limit_hu: dict[float, float] = field(default_factory=dict)
    has_metal: bool = False


@dataclass(frozen=True)
class Finding:
    """A place where denoising changed structure. Index, row and column give its strongest point."""

    index: int
    row: int
    column: int
    position_mm: tuple[float, float, float]
    diameter_mm: float
    change_hu: float
    """Denoised minus original."""
    kind: Kind
    score: float
    """The change, in standard deviations of the residual's own noise at that scale."""
    spots: tuple[Spot, ...]
    restored: bool = False


@dataclass(frozen=True)
class Audit:
    """The audit of two aligned volumes. With `not_auditable`, only the verdict and the reasons are set."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    """Why the verdict is not `pass`, one plain sentence each."""
    notes: tuple[str, ...] = ()
    """What a reader should know whatever the verdict, such as metal in the scan."""
    rsi: float | None = None
    rsi_limit: float | None = None
    slice_rsi: tuple[float | None, ...] = ()
    noise_before_hu: float | None = None
    noise_after_hu: float | None = None
    findings: tuple[Finding, ...] = ()
    """Worst first."""
    detection_limit_hu: dict[float, float] = field(default_factory=dict)
    """By diameter in mm: the change that this audit would find half of the time, at this series' typical place."""
    region: Slices | None = None
    """True where the audit looked."""
    structure_hu: Slices | None = None
    """The heat map: the absolute predicted structure, as float32."""
    slices: tuple[SliceAudit, ...] = ()

    @property
    def noise_reduction(self) -> float | None:
        if not self.noise_before_hu or self.noise_after_hu is None:
            return None
        return 1 - self.noise_after_hu / self.noise_before_hu


def spot_mask(spot: Spot, shape: tuple[int, ...], spacing_mm: tuple[float, float]) -> Mask:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot((rows - spot.row) * spacing_mm[0], (columns - spot.column) * spacing_mm[1]) <= spot.diameter_mm / 2
