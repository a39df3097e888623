"""What the SEG and the Parametric Map have in common."""

from collections.abc import Sequence

from pydicom.datadict import keyword_dict

from quietct.dicom.cleaning import cleaned
from quietct.dicom.derived import EQUIPMENT, Derivation, referenced_instances, source_image
from quietct.dicom.encoding import Encoded, attributes
from quietct.dicom.grids import Frame, Grid
from quietct.dicom.series import Series

POSITION_DIMENSION = ("ImagePositionPatient", "PlanePositionSequence")


def multiframe_header(
    derivation: Derivation, grid: Grid, series_uid: str, dimensions: Sequence[tuple[str, str]]
) -> Encoded:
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
            Rows=grid.matrix[0],
            Columns=grid.matrix[1],
            LossyImageCompression="01" if any(source.was_lossy for source in series.slices) else "00",
        ),
        **cleaned(derivation.header, [keyword_dict["PositionReferenceIndicator"]]),
    }


def shared_geometry(series: Series, grid: Grid) -> Encoded:
    geometry = series.geometry
    measures = attributes(
        PixelSpacing=geometry.spacing_mm,
        SliceThickness=geometry.thickness_mm or grid.step_mm,
        SpacingBetweenSlices=grid.step_mm,
    )
    orientation = attributes(ImageOrientationPatient=geometry.orientation)
    return attributes(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def frame_groups(
    series: Series, grid: Grid, frame: Frame, derivation_code: list[Encoded], index_values: tuple[int, ...]
) -> Encoded:
    derived_from = []
    if frame.index is not None:
        source = source_image(series.slices[frame.index], grid.is_on_source_pixels)
        derived_from.append(attributes(SourceImageSequence=[source], DerivationCodeSequence=derivation_code))
    return attributes(
        DerivationImageSequence=derived_from,
        FrameContentSequence=[attributes(DimensionIndexValues=index_values)],
        PlanePositionSequence=[attributes(ImagePositionPatient=frame.position_mm)],
    )
