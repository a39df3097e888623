"""Small DICOM inputs made from the demo phantom, and the ways in which real ones differ from it."""

import copy
import tempfile
import warnings
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from quietct.audit.result import Audit, Finding, Spot
from quietct.demo import demo_volume
from quietct.dicom.synthetic import write_synthetic_series

NAME, PATIENT_ID, BIRTH_DATE = "Zzfamily^Qqgiven", "ID7734210", "19611224"


@cache
def _template(slices, size):
    with tempfile.TemporaryDirectory() as folder:
        patient = {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientBirthDate": BIRTH_DATE}
        write_synthetic_series(demo_volume(slices, size, 1.0, 25.0, 0), Path(folder), **patient)
        return [pydicom.dcmread(path) for path in sorted(Path(folder).iterdir())]


def scan(label="", *, slices=4, size=64, add_hu=0, **attributes):
    """A series as datasets. Each has its true values in `.hu`, which is not written. The label decides the UIDs."""
    images = copy.deepcopy(_template(slices, size))
    for index, image in enumerate(images):
        image.SeriesInstanceUID = new_uid(label)
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = new_uid(label, index)
        store(image, image.pixel_array - 1024.0 + add_hu)
        image.update(attributes)
    return images


def new_uid(*sources):
    return uid.generate_uid(entropy_srcs=["test", *map(str, sources)])


def store(image, hu, slope=1.0, intercept=-1024.0, signed=True, bits=16):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    stored = np.rint((hu - intercept) / slope).clip(low, high).astype("<i2" if signed else "<u2")
    image.Rows, image.Columns = hu.shape
    image.RescaleSlope, image.RescaleIntercept = slope, intercept
    image.PixelRepresentation, image.BitsStored, image.HighBit = int(signed), bits, bits - 1
    image.PixelData, image.hu = stored.tobytes(), stored * float(slope) + intercept


def words(image):
    return np.frombuffer(image.PixelData, "<u2").reshape(image.Rows, image.Columns)


def outside_circle(shape):
    rows, columns = np.indices(shape)
    return np.hypot((rows + 0.5) / shape[0] - 0.5, (columns + 0.5) / shape[1] - 0.5) > 0.5


def set_raw(image, keyword, value):
    """A value that pydicom would refuse."""
    value += b" " * (len(value) % 2)
    image[keyword] = RawDataElement(Tag(keyword), dictionary_VR(keyword), len(value), value, 0, False, True)


def compress(image, syntax):
    pixels = words(image)
    encoders = {
        uid.JPEGLosslessSV1: lambda: imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=1, bitspersample=16),
        uid.JPEGLossless: lambda: imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=6, bitspersample=16),
        uid.JPEGExtended12Bit: lambda: imagecodecs.jpeg8_encode(pixels, level=100, bitspersample=12),
        uid.JPEGLSLossless: lambda: imagecodecs.jpegls_encode(pixels),
        uid.JPEGLSNearLossless: lambda: imagecodecs.jpegls_encode(pixels, level=1),
        uid.JPEG2000Lossless: lambda: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
        uid.HTJ2KLossless: lambda: imagecodecs.htj2k_encode(pixels, reversible=True),
    }
    if syntax == uid.RLELossless:
        image.compress(syntax, generate_instance_uid=False)
    elif syntax in encoders:
        set_codestream(image, bytes(encoders[syntax]()))
    elif syntax == uid.ExplicitVRBigEndian:
        image.PixelData = pixels.byteswap().tobytes()
    image.file_meta.TransferSyntaxUID = syntax


def set_codestream(image, data):
    image.PixelData = encapsulate([data], fragments_per_frame=2, has_bot=False)
    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True


def save(images, folder, name="{:04d}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / name.format(index) for index in range(1, len(images) + 1)]
    for image, path in zip(images, paths, strict=True):
        syntax = image.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
        encoding = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
        with warnings.catch_warnings(action="ignore"):
            pydicom.dcmwrite(path, image, force_encoding=True, **encoding)
    return paths


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def enhanced(images):
    """One Enhanced CT instance with a frame for each image."""
    whole = copy.deepcopy(images[0])
    whole.SOPClassUID = whole.file_meta.MediaStorageSOPClassUID = uid.EnhancedCTImageStorage
    whole.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    whole.NumberOfFrames, whole.PixelData = len(images), b"".join(image.PixelData for image in images)
    whole.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=whole.PixelSpacing, SliceThickness=whole.SliceThickness)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=whole.ImageOrientationPatient)],
            CTImageFrameTypeSequence=[item(FrameType=whole.ImageType)],
            CTReconstructionSequence=[item(ConvolutionKernel=whole.ConvolutionKernel)],
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
            FrameContentSequence=[item(TemporalPositionIndex=int(image.AcquisitionNumber))],
            PixelValueTransformationSequence=[
                item(RescaleSlope=image.RescaleSlope, RescaleIntercept=image.RescaleIntercept, RescaleType="HU")
            ],
        )
        for image in images
    ]
    for keyword in ("PixelSpacing", "SliceThickness", "ImageOrientationPatient", "ImagePositionPatient"):
        delattr(whole, keyword)
    del whole.RescaleSlope, whole.RescaleIntercept, whole.ConvolutionKernel
    return whole


def audit_of(volume, findings=1):
    """An audit whose region and heat map follow the pixels, so that a misplaced frame shows."""
    count, rows, columns = volume.hu.shape
    spots = [Spot((count - 1 - n) % count, rows // 3 + n % 7, columns // 2, 6.0) for n in range(findings)]
    found = tuple(Finding(s.index, s.row, s.column, (0, 0, 0), 6.0, -27.0, "removed", 9.0, (s,)) for s in spots)
    hu = np.array(list(volume.hu))
    return Audit(
        "review" if findings else "pass",
        rsi=0.08,
        noise_before_hu=25.0,
        noise_after_hu=10.0,
        findings=found,
        region=hu > -300,
        structure_hu=np.abs(hu) / 37,
    )
