"""Writes the heat map as a Parametric Map, one frame at a time."""

import hashlib
from itertools import chain
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom.uid import ParametricMapStorage

from quietct.dicom import concepts
from quietct.dicom.derived import Derivation, Written
from quietct.dicom.encoding import Encoded, attributes, code, encode, joined, start_of_pixels, write_file
from quietct.dicom.grids import Frame, Grid, box_grid, source_grid
from quietct.dicom.multiframe import POSITION_DIMENSION, frame_groups, multiframe_header, shared_geometry
from quietct.errors import QuietCTError
from quietct.parallel import in_parallel
from quietct.volume import Slices

STEP_HU = 0.1
MOST_INSTANCE_BYTES = 2**31 - 2**27
"""A longer map is divided: many archives stop at 2 GB, and the format itself at 4."""
_MOST_STEPS = 2**16 - 1
_INTEGER_PIXELS = {"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 0}
_WINDOW_HU = 30
_IMAGE_TYPE = ("DERIVED", "PRIMARY", "VOLUME", "QUANTITY")
_ANY_REGION = code("123037004", "SCT", "Body structure")
_DERIVATION = code("113062", "DCM", "Pixel by pixel subtraction")


def write_parametric_map(path: Path, derivation: Derivation, structure_hu: Slices, for_slicer: bool) -> Written:
    """In 16-bit steps of 0.1 HU. For 3D Slicer the same values are HU in floating point, as dcmqi reads no other."""
    series = derivation.source
    output, grid = ("slicer-map", box_grid(series)) if for_slicer else ("map", source_grid(series))

    def stored(frame: Frame) -> memoryview:
        hu = np.zeros(grid.matrix, np.float32) if frame.index is None else structure_hu[frame.index]
        if not np.isfinite(hu).all():
            raise QuietCTError("the heat map holds values that are not finite")
        steps = grid.place(frame, np.rint(np.abs(hu) / STEP_HU).clip(0, _MOST_STEPS))
        return np.ascontiguousarray(steps * STEP_HU if for_slicer else steps, "<f4" if for_slicer else "<u2").data

    digests = list(in_parallel(lambda frame: hashlib.sha256(stored(frame)).hexdigest(), grid.frames))
    series_uid = derivation.series_uid(output, digests)
    header = derivation.new_series(output, series_uid, f"AUDIT {output.upper()}")
    header |= _describe(derivation, grid, for_slicer)
    header |= multiframe_header(derivation, grid, series_uid, [POSITION_DIMENSION])
    frame_bytes, paths = stored(grid.frames[0]).nbytes, []
    most_frames = MOST_INSTANCE_BYTES // frame_bytes
    for number, start in enumerate(range(0, len(grid.frames), most_frames), 1):
        frames = grid.frames[start : start + most_frames]
        per_frame = [joined(frame_groups(series, grid, each, _DERIVATION, (n,))) for n, each in enumerate(frames, 1)]
        own = attributes(InstanceNumber=number, NumberOfFrames=len(frames), PerFrameFunctionalGroupsSequence=per_frame)
        first_bytes = start_of_pixels("OF" if for_slicer else "OW", len(frames) * frame_bytes)
        paths.append(path if number == 1 else path.with_stem(f"{path.stem}-{number}"))
        sop_uid = derivation.uid(series_uid, number)
        write_file(paths[-1], ParametricMapStorage, sop_uid, header | own, chain([first_bytes], map(stored, frames)))
    return Written(series_uid, tuple(paths))


def _describe(derivation: Derivation, grid: Grid, is_float: bool) -> Encoded:
    unit_hu = 1 if is_float else STEP_HU
    mapping = hd.pm.RealWorldValueMapping(
        "STRUCTURE",
        concepts.STRUCTURE_MAP.meaning,
        concepts.HOUNSFIELD_UNIT,
        (0.0, _MOST_STEPS * STEP_HU) if is_float else (0, _MOST_STEPS),
        slope=unit_hu,
        intercept=0,
        quantity_definition=concepts.STRUCTURE_MAP,
    )
    if not is_float:
        mapping["RealWorldValueFirstValueMapped"].VR = mapping["RealWorldValueLastValueMapped"].VR = "US"
    width = _WINDOW_HU / unit_hu
    shared = shared_geometry(derivation.source, grid) | attributes(
        FrameAnatomySequence=[attributes(AnatomicRegionSequence=_ANY_REGION, FrameLaterality="U")],
        RealWorldValueMappingSequence=[encode(mapping)],
        PixelValueTransformationSequence=[attributes(RescaleSlope=1, RescaleIntercept=0, RescaleType="US")],
        FrameVOILUTSequence=[attributes(WindowCenter=width / 2, WindowWidth=width)],
        ParametricMapFrameTypeSequence=[attributes(FrameType=_IMAGE_TYPE)],
    )
    return concepts.SCHEME_IDENTIFICATION | attributes(
        Modality="CT",
        ImageType=_IMAGE_TYPE,
        ContentLabel="AUDIT",
        ContentDescription=concepts.STRUCTURE_MAP.meaning,
        ContentQualification="RESEARCH",
        BurnedInAnnotation="NO",
        RecognizableVisualFeatures="NO" if derivation.header.text("RecognizableVisualFeatures") == "NO" else "YES",
        PresentationLUTShape="IDENTITY",
        AcquisitionContextSequence=[],
        **({"BitsAllocated": 32} if is_float else _INTEGER_PIXELS),
        SharedFunctionalGroupsSequence=[shared],
    )
