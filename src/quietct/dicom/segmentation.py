"""Writes the audited region and the findings as a binary SEG, one frame at a time."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.uid import SegmentationStorage

from quietct import __version__
from quietct.audit.result import Audit, Spot, spot_mask
from quietct.dicom import concepts
from quietct.dicom.derived import Derivation, Written
from quietct.dicom.encoding import Encoded, attributes, code, encode, joined, start_of_pixels, write_file
from quietct.dicom.grids import box_grid, source_grid
from quietct.dicom.marks import PRODUCT
from quietct.dicom.multiframe import POSITION_DIMENSION, frame_groups, multiframe_header, shared_geometry
from quietct.volume import Mask, Slices

_SEGMENTATION = code("113076", "DCM", "Segmentation")
_REGION, _FINDINGS = 1, 2
_DIMENSIONS = (("ReferencedSegmentNumber", "SegmentIdentificationSequence"), POSITION_DIMENSION)


def write_segmentation(path: Path, derivation: Derivation, audit: Audit, region: Slices, for_slicer: bool) -> Written:
    series, spacing_mm = derivation.source, derivation.source.geometry.spacing_mm
    output, grid = ("slicer-seg", box_grid(series)) if for_slicer else ("seg", source_grid(series))
    spots: dict[int, list[Spot]] = {}
    for spot in chain.from_iterable(finding.spots for finding in audit.findings):
        spots.setdefault(spot.index, []).append(spot)
    on_slices = [frame for frame in grid.frames if frame.index is not None]
    frames = [(_REGION, index) for index in range(len(series))] + [(_FINDINGS, index) for index in sorted(spots)]

    def masks() -> Iterator[Mask]:
        for segment, index in frames:
            mask = region[index] if segment == _REGION else _draw(spots[index], series.shape[1:], spacing_mm)
            yield grid.place(on_slices[index], mask)

    content = hashlib.sha256()
    for piece in _packed(masks()):
        content.update(piece)
    series_uid = derivation.series_uid(output, (frames, content.hexdigest()))
    per_frame = [
        joined(
            frame_groups(series, grid, on_slices[index], _SEGMENTATION, (segment, index + 1))
            | attributes(SegmentIdentificationSequence=[attributes(ReferencedSegmentNumber=segment)])
        )
        for segment, index in frames
    ]
    header = derivation.new_series(output, series_uid, f"AUDIT {output.upper()}")
    header |= multiframe_header(derivation, grid, series_uid, _DIMENSIONS)
    header |= concepts.SCHEME_IDENTIFICATION | attributes(
        Modality="SEG",
        InstanceNumber=1,
        ImageType=("DERIVED", "PRIMARY"),
        ContentLabel="AUDIT",
        ContentDescription="Where the denoising was audited, and what it changed",
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if spots else "NO",
        SegmentSequence=_segments(has_findings=bool(spots)),
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        NumberOfFrames=len(frames),
        SharedFunctionalGroupsSequence=[shared_geometry(series, grid)],
        PerFrameFunctionalGroupsSequence=per_frame,
    )
    length = (len(frames) * grid.matrix[0] * grid.matrix[1] + 15) // 16 * 2
    pixel_data = chain([start_of_pixels("OB", length)], _packed(masks()))
    write_file(path, SegmentationStorage, derivation.uid(series_uid, 1), header, pixel_data)
    return Written(series_uid, (path,))


def _draw(spots: list[Spot], shape: tuple[int, ...], spacing_mm: tuple[float, float]) -> Mask:
    """Each spot is drawn in its own box, as a blurred series has thousands."""
    mask = np.zeros(shape, bool)
    for spot in spots:
        reach = int(spot.diameter_mm / 2 / min(spacing_mm)) + 1
        top, left = max(spot.row - reach, 0), max(spot.column - reach, 0)
        box = mask[top : spot.row + reach + 1, left : spot.column + reach + 1]
        box |= spot_mask(Spot(spot.index, spot.row - top, spot.column - left, spot.diameter_mm), box.shape, spacing_mm)
    return mask


def _packed(masks: Iterable[Mask]) -> Iterator[bytes]:
    """Frames follow one another bit by bit, and only the whole is padded, to a 16-bit word."""
    left_over = np.zeros(0, bool)
    for mask in masks:
        bits = np.concatenate([left_over, mask.ravel()])
        whole = len(bits) // 16 * 16
        yield np.packbits(bits[:whole], bitorder="little").tobytes()
        left_over = bits[whole:]
    if len(left_over):
        yield np.packbits(left_over, bitorder="little").tobytes().ljust(2, b"\0")


def _segments(has_findings: bool) -> list[Encoded]:
    algorithm = hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, __version__)
    segments = [
        (_REGION, concepts.AUDITED_REGION, hd.color.CIELabColor(60, -5, -30)),
        (_FINDINGS, concepts.CHANGED_STRUCTURE, hd.color.CIELabColor(55, 75, 60)),
    ]
    category = codes.SCT.SpatialAndRelationalConcept
    return [
        encode(
            hd.seg.SegmentDescription(
                number, kind.meaning, category, kind, "AUTOMATIC", algorithm, display_color=colour
            )
        )
        for number, kind, colour in segments[: 1 + has_findings]
    ]
