"""Writes new pixels for a series as CT Image instances: one for each source slice, with that slice's header."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.datadict import keyword_dict
from pydicom.uid import CTImageStorage

from quietct import __version__
from quietct.dicom.cleaning import cleaned
from quietct.dicom.decoding import reopen
from quietct.dicom.derived import Derivation, Written, plain, source_image
from quietct.dicom.encoding import Encoded, attributes, code, element, start_of_pixels, write_file
from quietct.dicom.header import Header
from quietct.dicom.inheritance import inherited, inherited_image_type
from quietct.dicom.loading import indices_by_file, to_hu
from quietct.dicom.marks import PRODUCT
from quietct.dicom.slices import PixelFormat, SliceSource
from quietct.errors import QuietCTError
from quietct.padding import DENSEST_12_BIT_HU
from quietct.parallel import in_parallel
from quietct.volume import AIR_HU, Image, Mask, Volume


@dataclass(frozen=True)
class Processing:
    """How the new images describe themselves."""

    title: str
    image_type: str
    comment: str
    description: str
    derivation_code: list[Encoded]
    contribution: str
    weights_sha256: str = ""


def write_ct(folder: Path, derivation: Derivation, volume: Volume, processing: Processing) -> Written:
    slices = derivation.source.slices
    if tuple(volume.hu.shape) != derivation.source.shape:
        raise ValueError(f"a volume of {volume.hu.shape} cannot replace a series of {derivation.source.shape}")

    def stored(index: int) -> np.ndarray:
        hu = volume.hu[index]
        if not np.isfinite(hu).all():
            raise QuietCTError(f"the result for {slices[index].path.name} holds values that are not finite")
        return to_stored(hu, None if volume.padding is None else volume.padding[index], slices[index].pixels)

    digests = list(in_parallel(lambda index: hashlib.sha256(stored(index).data).hexdigest(), range(len(slices))))
    series_uid = derivation.series_uid("ct", (processing.title, digests, [source.pixels for source in slices]))
    shared = derivation.new_series("ct", series_uid, processing.title)
    numbers = _instance_numbers(slices)
    paths = tuple(folder / f"{index + 1:05d}.dcm" for index in range(len(slices)))
    for index, header in _source_headers(slices):
        source, pixels = slices[index], stored(index)
        elements = inherited(header, source) | shared | _describe(header, source, processing) | _describe_pixels(source)
        elements |= attributes(InstanceNumber=numbers[index])
        if not header.text("FrameOfReferenceUID"):
            elements |= attributes(FrameOfReferenceUID=derivation.source.frame_of_reference_uid)
        pixel_data = (start_of_pixels("OW", pixels.nbytes), pixels.data)
        write_file(paths[index], CTImageStorage, derivation.uid(series_uid, index), elements, pixel_data)
    return Written(series_uid, paths)


def to_stored(hu: Image, fill: Mask | None, pixels: PixelFormat) -> np.ndarray:
    """Under the slice's own rescale, in all 16 bits: rounded, and held at the ends of the range."""
    limits = np.iinfo(np.int16 if pixels.is_signed else np.uint16)
    exact = hu if pixels.slope == 1 and pixels.intercept.is_integer() else hu.astype(np.float64)
    steps = (exact - pixels.intercept) / pixels.slope
    stored = np.rint(steps).clip(limits.min, limits.max)
    if pixels.padding and not _covers_anatomy(pixels):
        # Viewers hide padding, so a value that we changed must not land on it. It goes to the nearer free neighbour.
        low, high = pixels.padding
        landed = (stored >= low) & (stored <= high) & (True if fill is None else ~fill)
        if landed.any():
            landed &= hu != to_hu(stored, pixels)
            goes_up = (steps[landed] > (low + high) / 2) | (low <= limits.min)
            stored[landed] = np.where(goes_up & (high < limits.max), high + 1, low - 1).clip(limits.min, limits.max)
    return stored.astype(limits.dtype.newbyteorder("<"))


def _covers_anatomy(pixels: PixelFormat) -> bool:
    """A padding range can be declared wrongly too, and stepping out of such a one would move values far."""
    low_hu, high_hu = np.sort(to_hu(np.array(pixels.padding), pixels))
    return bool(low_hu < high_hu and high_hu > AIR_HU and low_hu <= DENSEST_12_BIT_HU)


def _source_headers(slices: tuple[SliceSource, ...]) -> Iterator[tuple[int, Header]]:
    for path, indices in indices_by_file(slices).items():
        with reopen(path) as file:
            header = file.header
        yield from ((index, header.frame(slices[index].frame)) for index in indices)


def _instance_numbers(slices: tuple[SliceSource, ...]) -> list[int]:
    """The source's, so that the two series scroll together, unless those do not follow the slices' order."""
    numbers = [int(source.instance_number or 0) for source in slices]
    is_usable = sorted(set(numbers)) in (numbers, numbers[::-1]) and all(0 < number < 2**31 for number in numbers)
    return numbers if is_usable else list(range(1, len(slices) + 1))


def _describe(header: Header, source: SliceSource, processing: Processing) -> Encoded:
    def history(keyword: str) -> list[Encoded]:
        return [item for each in header.items(keyword) if (item := cleaned(each))]

    equipment = attributes(
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=tuple(filter(None, (__version__, processing.weights_sha256))),
        ContributionDescription=plain(processing.contribution, 1024),
        PurposeOfReferenceCodeSequence=code("109102", "DCM", "Processing Equipment"),
    )
    return attributes(
        ImageType=("DERIVED", "SECONDARY", *inherited_image_type(header, source), processing.image_type),
        ImageComments=plain(processing.comment, 10240),
        DerivationDescription=plain(processing.description, 1024),
        DerivationCodeSequence=processing.derivation_code + history("DerivationCodeSequence"),
        SourceImageSequence=[source_image(source)],
        ContributingEquipmentSequence=[*history("ContributingEquipmentSequence"), equipment],
    )


def _describe_pixels(source: SliceSource) -> Encoded:
    pixels = source.pixels
    elements = attributes(
        Rows=pixels.rows,
        Columns=pixels.columns,
        SamplesPerPixel=1,
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=int(pixels.is_signed),
        RescaleSlope=pixels.slope,
        RescaleIntercept=pixels.intercept,
        RescaleType="HU",
        PixelSpacing=source.plane.spacing_mm,
    )
    keywords = ("PixelPaddingValue", "PixelPaddingRangeLimit")
    for keyword, value in zip(keywords, dict.fromkeys(pixels.padding or ()), strict=False):
        tag, word = keyword_dict[keyword], value.to_bytes(2, "little", signed=pixels.is_signed)
        elements[tag] = element(tag, "SS" if pixels.is_signed else "US", word)
    return elements | (attributes(LossyImageCompression="01") if source.was_lossy else {})
