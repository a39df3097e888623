"""Denoising for other people's graphs."""

from typing import Any

import numpy as np
from monai.deploy.core import Fragment, Image
from monai.deploy.core.domain.dicom_series import DICOMSeries
from monai.deploy.operators import DICOMSeriesToVolumeOperator
from numpy.typing import NDArray

from quietct.api import denoise_only
from quietct.job.settings import Settings
from quietct.operators.selection import as_array, read_selected


class DenoisedImage(Image):
    """Straight from quietct's denoiser, so the guard may work on it."""


class DenoiseOperator(DICOMSeriesToVolumeOperator):
    """Takes the place of `DICOMSeriesToVolumeOperator`, with its ports and metadata.

    In: `study_selected_series_list`. Out: `image`, the first selected series, denoised, as float32 HU.
    """

    def __init__(self, fragment: Fragment, *args: Any, settings: Settings | None = None, **kwargs: Any) -> None:
        self.settings = settings or Settings()
        super().__init__(fragment, *args, **kwargs)

    def generate_voxel_data(self, series: DICOMSeries) -> NDArray[np.float32]:
        return as_array(denoise_only(read_selected(series), self.settings))

    def create_volumetric_image(self, vox_data: NDArray[np.float32], metadata: dict[str, Any]) -> Image:
        return DenoisedImage(vox_data, metadata)
