"""Loads the versions of each scan (original, denoised...) with their slices in step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from quietct.alignment import misalignment
from quietct.errors import QuietCTError
from quietct.formats import Scan, find_scans
from quietct.pairing import PairingError, pair_slices, select_slices, shared_positions, thickness_difference
from quietct.volume import Geometry, Volume


@dataclass(frozen=True)
class Case:
    name: str
    volumes: list[Volume]
    indices: Sequence[int]
    """Each slice's place in the first version."""
    warnings: list[str]
    series_uid: str | None = None
    """Of the first version."""

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def geometry(self) -> Geometry:
        return self.volumes[0].geometry


def spread(length: int, count: int) -> list[int]:
    """Up to `count` indices, in the middles of equal parts."""
    count = min(count, length)
    return ((np.arange(count) + 0.5) * length / count).astype(int).tolist()


def load_cases(*versions: Sequence[Path]) -> Iterator[Case]:
    """The versions' paths go together in order. Within them, each scan of the second version finds its partners
    by position. Cases are loaded one at a time."""
    if len({len(paths) for paths in versions}) > 1:
        raise QuietCTError("give the same number of paths to each option: they are paired in order")
    groups = [(paths, scans) for paths in zip(*versions, strict=True) for scans in _match(paths)]
    return (_load(paths, scans) for paths, scans in groups)


def load_case(*paths: Path) -> Case:
    groups = _match(paths)
    if len(groups) > 1:
        raise QuietCTError(f"{paths[1]}: holds {len(groups)} series; give the folder of one")
    return _load(paths, groups[0])


def _match(paths: Sequence[Path]) -> list[list[Scan]]:
    found = [find_scans(path, accept_denoised=True) for path in paths]
    groups = [
        [scan if own is found[1] else _partner(scan, own, path) for path, own in zip(paths, found, strict=True)]
        for scan in found[1]
    ]
    for one, other in combinations(groups, 2):
        # Pooling two denoisers, or a series with its denoised form, would give false figures too.
        if one[0] is other[0] and shared_positions(one[1].geometry, other[1].geometry):
            raise QuietCTError(
                f"{paths[1]}: {one[1].name} and {other[1].name} both lie where {one[0].name} does; "
                "give the folder of the right one"
            )
    return groups


def _partner(scan: Scan, candidates: list[Scan], path: Path) -> Scan:
    """Two kernels or phases of one scan share its positions, and taking the wrong one would give false figures."""
    fitting = [candidate for candidate in candidates if shared_positions(scan.geometry, candidate.geometry)]
    if len(candidates) > 1 and len(fitting) != 1:
        count = f"{len(fitting)} of its {len(candidates)} series"
        raise QuietCTError(f"{path}: {count} lie where {scan.name} does; give the folder of the right one")
    return (fitting or candidates)[0]


def _load(paths: Sequence[Path], scans: Sequence[Scan]) -> Case:
    volumes = [scans[0].load()]
    indices, warnings, lengths = np.arange(len(volumes[0])), [], [len(volumes[0])]
    for path, scan in zip(paths[1:], scans[1:], strict=True):
        other = scan.load()
        try:
            pairing = pair_slices(volumes[0], other)
        except PairingError as error:
            raise QuietCTError(f"{path} does not pair with {paths[0]}: {error}") from None
        causes = thickness_difference(volumes[0], other), misalignment(pairing.a, pairing.b)
        warnings += [f"{scan.name} against {scans[0].name}: {cause}" for cause in causes if cause]
        earlier = [replace(select_slices(v, pairing.a_indices), padding=pairing.a.padding) for v in volumes[1:]]
        volumes, indices = [pairing.a, *earlier, pairing.b], indices[list(pairing.a_indices)]
        lengths.append(len(other))
    for scan, length in zip(scans, lengths, strict=True):
        if length > len(indices):
            warnings.append(
                f"{scan.name}: {length - len(indices)} of {length} slices have no partner, and were left out."
            )
    return Case(scans[0].name, volumes, indices.tolist(), warnings, scans[0].describe().get("source_series_uid"))
