"""Turns what the SDK's stock selector emits into a volume, and volumes back into the SDK's arrays."""

import numpy as np
from monai.deploy.core.domain.dicom_series import DICOMSeries
from numpy.typing import NDArray

from quietct.dicom import find_series, load_volume
from quietct.errors import QuietCTError
from quietct.volume import Volume


def read_selected(selected: DICOMSeries) -> Volume:
    """The series in HU, its slices in the order of the SDK's own volume: along the normal."""
    inventory = find_series([instance.get_native_sop_instance() for instance in selected.get_sop_instances()])
    name = f"series {selected.SeriesInstanceUID}"
    if inventory.left_out:
        raise QuietCTError(f"{name}: {inventory.left_out[0].reason}")
    if [len(series) for series in inventory.series] != [len(selected.get_sop_instances())]:
        raise QuietCTError(f"{name} is not one stack of single-frame slices, which the SDK's Image needs")
    return load_volume(inventory.series[0])


def as_array(volume: Volume) -> NDArray[np.float32]:
    voxels = np.empty(volume.hu.shape, np.float32)
    for index, hu in enumerate(volume.hu):
        voxels[index] = hu
    return voxels
