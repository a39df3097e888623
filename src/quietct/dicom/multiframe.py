"""What the SEG and the Parametric Map share: frames that lie exactly on the source's slices."""

from collections.abc import Sequence

import numpy as np
from pydicom.datadict import keyword_dict

from quietct.dicom.cleaning import cleaned
from quietct.dicom.derived import EQUIPMENT, Derivation, referenced_instances, source_image
from quietct.dicom.encoding import Encoded, attributes
from quietct.dicom.series import Series
from quietct.dicom.slices import SliceSource
from quietct.volume import Geometry

POSITION_DIMENSION = ("ImagePositionPatient", "PlanePositionSequence")
_EVEN_STEP_MM = 0.02


def multiframe_header(derivation: Derivation, series_uid: str, dimensions: Sequence[tuple[str, str]]) -> Encoded:
    """Each dimension is an attribute, and the functional group that holds it."""
    series = derivation.source
    organization = attributes(DimensionOrganizationUID=derivation.uid(series_uid, "dimensions"))
    indices = [
        organization | attributes(DimensionIndexPointer=keyword_dict[key], FunctionalGroupPointer=keyword_dict[group])
        for key, group in dimensions
    ]
    references = attributes(
        SeriesInstanceUID=series.facts.source_series_uid, ReferencedInstanceSequence=referenced_instances(series)
    )
    return {
        **EQUIPMENT,
        **attributes(
            FrameOfReferenceUID=series.frame_of_reference_uid,
            PositionReferenceIndicator=None,
            DimensionOrganizationSequence=[organization],
            DimensionIndexSequence=indices,
            ReferencedSeriesSequence=[references],
            ContentCreatorName=None,
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            Rows=series.shape[1],
            Columns=series.shape[2],
            LossyImageCompression="01" if any(source.was_lossy for source in series.slices) else "00",
        ),
        **cleaned(derivation.header, [keyword_dict["PositionReferenceIndicator"]]),
    }


def shared_geometry(series: Series) -> Encoded:
    geometry = series.geometry
    step_mm = _step_mm(geometry)
    measures = attributes(
        PixelSpacing=geometry.spacing_mm, SliceThickness=geometry.thickness_mm or step_mm, SpacingBetweenSlices=step_mm
    )
    orientation = attributes(ImageOrientationPatient=geometry.orientation)
    return attributes(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _step_mm(geometry: Geometry) -> float:
    """The coarsest regular grid that holds every slice. Readers that build a volume place frames by it."""
    depths = geometry.depths_mm - geometry.depths_mm[0]
    if len(depths) == 1:
        return geometry.thickness_mm or 1.0
    smallest = float(np.diff(depths).min())
    for divisor in range(1, 11):
        step = float(depths[-1] / np.rint(np.diff(depths) * divisor / smallest).sum())
        if np.abs(depths - step * np.rint(depths / step)).max() < max(_EVEN_STEP_MM, 0.05 * step):
            return round(step, 8)
    return round(smallest, 8)


def frame_groups(source: SliceSource, derivation_code: list[Encoded], index_values: tuple[int, ...]) -> Encoded:
    derived_from = attributes(SourceImageSequence=[source_image(source)], DerivationCodeSequence=derivation_code)
    return attributes(
        DerivationImageSequence=[derived_from],
        FrameContentSequence=[attributes(DimensionIndexValues=index_values)],
        PlanePositionSequence=[attributes(ImagePositionPatient=source.plane.position_mm)],
    )
