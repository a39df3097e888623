"""Awkward inputs with their right results, for the command line and the Deploy graph alike."""

import shutil
import warnings

import numpy as np
import pydicom

from .expectations import Case, Expected, Truth, hu_of
from .made_cases import MADE_CASES

__all__ = ["MADE_CASES", "SHARED_CASES"]


def _read(folder, keep=lambda image: True):
    with warnings.catch_warnings(action="ignore"):
        images = filter(keep, map(pydicom.dcmread, sorted(folder.iterdir())))
        slices = [(np.array(image.ImagePositionPatient, float), hu_of(image)) for image in images]
    return [Truth(position_mm, hu, hu < -1900 if hu.min() < -1900 else None) for position_mm, hu in slices]


def _shared(name, expect=None, **expected):
    """By default the folder is one series, to be done."""

    def make(folder, shared_ct):
        shutil.copytree(shared_ct / "awkward" / name, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        return Expected(expect(shared_ct / "awkward") if expect else [_read(folder)], **expected)

    return Case(name, make)


def _the_uncompressed_slice(awkward):
    return [_read(awkward / "syntax-explicit")]


def _near_the_uncompressed_slice(awkward):
    return [[Truth(truth.position_mm, truth.hu) for truth in _read(awkward / "syntax-explicit")]]


def _sign_mismatch(awkward):
    (truth,) = _read(awkward / "jpeg2000-sign-mismatch")
    assert (truth.hu.min(), truth.hu.max()) == (-2000, 1896)
    return [[truth]]


def _phases(awkward):
    folder = awkward / "three-phases-in-one-series"
    return [_read(folder, lambda image, phase=phase: image.AcquisitionNumber == phase) for phase in (1, 2, 3)]


def _tilted(awkward):
    return [_read(awkward / "tilted-study" / name) for name in ("tilt-a", "tilt-b")]


def _nothing(_awkward):
    return []


LOSSLESS = ("big-endian", "deflated", "explicit", "jpeg-lossless", "jpeg-ls", "jpeg2000", "rle")
_LOSSY = {"LossyImageCompression": "01"}
SHARED_CASES = [
    *(_shared(f"syntax-{name}", _the_uncompressed_slice) for name in LOSSLESS),
    _shared("syntax-jpeg2000-lossy", each_image=_LOSSY),
    _shared("syntax-retired-jpeg", _near_the_uncompressed_slice, each_image=_LOSSY, tolerance_hu=150),
    _shared("jpeg2000-sign-mismatch", _sign_mismatch),
    _shared("small-matrix"),
    _shared("coronal-reformat", each_image={"ImageType": "MPR"}),
    _shared("metal-wires", notes=["metal"]),
    _shared("uneven-spacing"),
    _shared("three-phases-in-one-series", _phases),
    _shared("tilted-study", _tilted, skipped=["localizer", "Secondary Capture"], notes=["head"]),
    _shared("truncated-slice", _nothing, failed=["1-084.dcm"]),
    _shared("enhanced-multiframe", _nothing, skipped=["not HU"]),
    _shared("no-file-header", _nothing, failed=["position in the patient"]),
]
