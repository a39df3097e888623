"""What a scan of a folder finds. All of it is plain Python, so it can be sent to another process."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from quietct.dicom.decoding import pixel_digest
from quietct.dicom.facts import Facts
from quietct.dicom.slices import SliceSource
from quietct.dicom.uids import digest
from quietct.volume import Geometry


@dataclass(frozen=True)
class Series:
    """One stack of parallel slices from one acquisition. Phases under one series UID are a Series each."""

    facts: Facts
    slices: tuple[SliceSource, ...]
    """In order along the normal."""
    frame_of_reference_uid: str
    patient_key: str = field(repr=False)
    """Never to be shown: it may be the patient's ID."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(source.path for source in self.slices))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), self.slices[0].pixels.rows, self.slices[0].pixels.columns

    @property
    def geometry(self) -> Geometry:
        planes = [source.plane for source in self.slices]
        thicknesses = sorted(plane.thickness_mm for plane in planes if plane.thickness_mm)
        return Geometry(
            planes[0].spacing_mm,
            np.array([plane.position_mm for plane in planes]),
            planes[0].orientation,
            thicknesses[len(thicknesses) // 2] if thicknesses else None,
        )

    @cached_property
    def identity(self) -> str:
        """A digest of which images these are, whatever their file names and transfer syntax."""
        images = [(source.sop_uid, source.frame, source.plane) for source in self.slices]
        return digest(self.facts.study_uid, self.facts.source_series_uid, self.facts.part, images)

    @cached_property
    def key(self) -> str:
        """A short name that also changes with the pixels and the patient, as some tools change those under old UIDs."""
        formats = [source.pixels for source in self.slices]
        return digest(self.identity, self.patient_key, formats, [pixel_digest(path) for path in self.paths])[:16]

    def subset(self, indices: Iterable[int]) -> "Series":
        return replace(self, slices=tuple(self.slices[index] for index in indices))


@dataclass(frozen=True)
class LeftOut:
    """Files that are not our job (`skipped`), or are but cannot be done (`failed`)."""

    status: Literal["skipped", "failed"]
    reason: str
    facts: Facts
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class IgnoredFile:
    path: Path
    reason: str
    is_dicom: bool = False


@dataclass
class Inventory:
    """Accounts for every input file."""

    series: list[Series] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    ignored: list[IgnoredFile] = field(default_factory=list)
    identifiers: frozenset[str] = field(default=frozenset(), repr=False)
    """Every patient's name, ID and birth date that was seen, so that they can be masked in file names."""
