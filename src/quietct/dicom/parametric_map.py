"""Writes the heat map as a Parametric Map of 16-bit integers, one frame at a time."""

import hashlib
from itertools import chain
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom.uid import ParametricMapStorage

from quietct.dicom import concepts
from quietct.dicom.derived import Derivation, Written
from quietct.dicom.encoding import Encoded, attributes, code, encode, joined, start_of_pixels, write_file
from quietct.dicom.multiframe import POSITION_DIMENSION, frame_groups, multiframe_header, shared_geometry
from quietct.errors import QuietCTError
from quietct.parallel import in_parallel
from quietct.volume import Slices

STEP_HU = 0.1
MOST_INSTANCE_BYTES = 2**31 - 2**27
"""A longer map is divided: many archives stop at 2 GB, and the format itself at 4."""
_WINDOW_HU = 30
_IMAGE_TYPE = ("DERIVED", "PRIMARY", "VOLUME", "QUANTITY")
_ANY_REGION = code("38266002", "SCT", "Entire body")
_SUBTRACTION = code("113062", "DCM", "Pixel by pixel subtraction")


def write_parametric_map(path: Path, derivation: Derivation, structure_hu: Slices) -> Written:
    series = derivation.source

    def stored(index: int) -> memoryview:
        hu = structure_hu[index]
        if not np.isfinite(hu).all():
            raise QuietCTError(f"the heat map of {series.slices[index].path.name} holds values that are not finite")
        return np.rint(np.abs(hu) / STEP_HU).clip(0, 2**16 - 1).astype("<u2", order="C").data

    digests = list(in_parallel(lambda index: hashlib.sha256(stored(index)).hexdigest(), range(len(series))))
    series_uid = derivation.series_uid("map", digests)
    header = derivation.new_series("map", series_uid, "AUDIT MAP") | _describe(derivation)
    header |= multiframe_header(derivation, series_uid, [POSITION_DIMENSION])
    frame_bytes, paths = 2 * series.shape[1] * series.shape[2], []
    most_frames = MOST_INSTANCE_BYTES // frame_bytes
    for number, start in enumerate(range(0, len(series), most_frames), 1):
        indices = range(len(series))[start : start + most_frames]
        per_frame = [joined(frame_groups(series.slices[i], _SUBTRACTION, (i - start + 1,))) for i in indices]
        own = attributes(InstanceNumber=number, NumberOfFrames=len(indices), PerFrameFunctionalGroupsSequence=per_frame)
        pixel_data = chain([start_of_pixels("OW", len(indices) * frame_bytes)], map(stored, indices))
        paths.append(path if number == 1 else path.with_stem(f"{path.stem}-{number}"))
        write_file(paths[-1], ParametricMapStorage, derivation.uid(series_uid, number), header | own, pixel_data)
    return Written(series_uid, tuple(paths))


def _describe(derivation: Derivation) -> Encoded:
    mapping = hd.pm.RealWorldValueMapping(
        "STRUCTURE",
        concepts.STRUCTURE_MAP.meaning,
        concepts.HOUNSFIELD_UNIT,
        (0, 2**16 - 1),
        slope=STEP_HU,
        intercept=0,
        quantity_definition=concepts.STRUCTURE_MAP,
    )
    mapping["RealWorldValueFirstValueMapped"].VR = mapping["RealWorldValueLastValueMapped"].VR = "US"
    width = _WINDOW_HU / STEP_HU
    shared = shared_geometry(derivation.source) | attributes(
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
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        SharedFunctionalGroupsSequence=[shared],
    )
