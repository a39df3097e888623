"""Which of a source slice's attributes still hold for a new image made from it."""

import re

from pydicom.datadict import keyword_dict

from quietct.dicom.cleaning import cleaned
from quietct.dicom.encoding import Encoded, attributes
from quietct.dicom.header import Header
from quietct.dicom.slices import SliceSource


def _tags(keywords: str) -> frozenset[int]:
    return frozenset(keyword_dict[keyword] for keyword in keywords.split())


_LAST_INHERITED_GROUP = 0x0040
"""Icons, signatures, overlays, curves and functional groups all come later."""
_OF_THE_OLD_IMAGE = _tags("""
    SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries LargestPixelValueInSeries
    SmallestImagePixelValueInPlane LargestImagePixelValueInPlane SmallestValidPixelValue LargestValidPixelValue
    PixelPaddingValue PixelPaddingRangeLimit PlanarConfiguration NumberOfFrames ModalityLUTSequence
    InstanceCreatorUID InstanceCoercionDateTime LengthToEnd PixelDataProviderURL
    ReferencedPerformedProcedureStepSequence SeriesDescriptionCodeSequence SourceInstanceSequence
    AvailableTransferSyntaxUID StoredInstanceTransferSyntaxUID RetrieveAETitle PrivateDataElementCharacteristicsSequence
""")
_FROM_ENHANCED_CT = _tags("""
    AcquisitionDateTime AcquisitionNumber Manufacturer ManufacturerModelName DeviceSerialNumber SoftwareVersions
    InstitutionName InstitutionAddress InstitutionalDepartmentName StationName ProtocolName PatientPosition
    RequestAttributesSequence AnatomicRegionSequence FrameOfReferenceUID PositionReferenceIndicator ImagePositionPatient
    ImageOrientationPatient SliceThickness WindowCenter WindowWidth KVP
    ConvolutionKernel ReconstructionDiameter DataCollectionDiameter GantryDetectorTilt TableHeight FilterType
    SingleCollimationWidth TotalCollimationWidth CTDIvol BurnedInAnnotation RecognizableVisualFeatures
    LossyImageCompressionRatio LossyImageCompressionMethod LossyImageCompression ContrastBolusAgent BodyPartExamined
""")
_SIDE_KNOWN_BY = ("BodyPartExamined", "ImageLaterality", "FrameLaterality")
_DEFAULTS = attributes(
    Manufacturer=None,
    PatientPosition=None,
    PositionReferenceIndicator=None,
    SliceThickness=None,
    KVP=None,
    AcquisitionNumber=None,
)


def inherited(header: Header, source: SliceSource) -> Encoded:
    if source.is_multiframe:
        elements = cleaned(header, _FROM_ENHANCED_CT)
        if acquisition := header.unsigned("FrameAcquisitionNumber"):
            elements |= attributes(AcquisitionNumber=acquisition)
        if header.text("FrameLaterality") in ("L", "R", "U", "B"):
            elements |= attributes(ImageLaterality=header.text("FrameLaterality"))
        if agents := header.items("ContrastBolusAgentSequence"):
            elements |= attributes(
                ContrastBolusAgent=re.sub(r"[^\w ]", "", agents[0].text("CodeMeaning"), flags=re.A)[:64]
            )
    else:
        tags = (tag for tag in header.elements if 0x0008 <= tag >> 16 <= _LAST_INHERITED_GROUP)
        elements = cleaned(header, (tag for tag in tags if tag not in _OF_THE_OLD_IMAGE))
    if not any(map(header.text, _SIDE_KNOWN_BY)) and not header.items("AnatomicRegionSequence"):
        elements = attributes(Laterality=None) | elements  # Required, if only empty, when the part is unknown.
    greys = "MONOCHROME1" if header.text("PhotometricInterpretation") == "MONOCHROME1" else "MONOCHROME2"
    return _DEFAULTS | elements | attributes(Modality="CT", PhotometricInterpretation=greys)


def inherited_image_type(header: Header, source: SliceSource) -> list[str]:
    """The values from the third on, which say such things as that the image is a reformat."""
    values = header.texts("FrameType" if source.is_multiframe else "ImageType")[2:]
    values = tuple(re.sub(r"[^A-Z0-9_ ]", "_", value.upper())[:16] for value in values)
    if source.is_multiframe or not values or not values[0]:
        return ["AXIAL", *(value for value in values if value and value not in ("AXIAL", "VOLUME", "NONE"))]
    return list(values)
