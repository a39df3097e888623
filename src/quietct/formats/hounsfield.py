"""Takes in values that come with no header to say what they are."""

import numpy as np

from quietct.dicom.limits import PIXEL_SPACING_MM
from quietct.errors import QuietCTError
from quietct.padding import find_fill
from quietct.volume import Geometry, Slices, SliceStack, Volume


class NotOurJob(QuietCTError):
    """A sound input that is no CT volume in HU."""


def hounsfield_volume(hu: Slices, geometry: Geometry, any_values: bool = False) -> Volume:
    """Finds the fill outside the field of view, and refuses values that plainly are not HU."""
    finest_mm, coarsest_mm = PIXEL_SPACING_MM
    if not all(finest_mm <= mm <= coarsest_mm for mm in geometry.spacing_mm):
        raise QuietCTError(f"the pixel spacing is not between {finest_mm} and {coarsest_mm} mm")
    padding, padded = SliceStack(hu.shape, np.bool_), False
    lowest, highest, zeros = np.inf, -np.inf, 0.0
    for index, image in enumerate(hu):
        if not np.isfinite(image).all():
            raise QuietCTError(f"slice {index + 1} holds values that are not finite")
        fill = find_fill(image)
        if fill.any():
            padding[index], padded = fill, True
        lowest, highest = min(lowest, image.min(where=~fill, initial=np.inf)), max(highest, image.max())
        zeros += np.count_nonzero(image == 0) / image.size / len(hu)
    span = f"the values run from {lowest:g} to {highest:g}"
    if not any_values and highest - lowest < 20:
        raise NotOurJob(f"not in HU: {span}, as after normalising or in a label map")
    # Any scan of a body has air or fat in it; a crop of soft tissue has neither, but nothing bright and no zeros.
    if not any_values and lowest > -50 and (highest >= 255 or zeros > 0.1):
        raise NotOurJob(f"not in HU: {span}, with no air or fat, as in stored values, an 8-bit picture or MR")
    return Volume(hu, geometry, padding if padded else None)
