"""Reading and writing DICOM."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom

from quietct.volume import Geometry, Volume


@dataclass
class Series:
    patient_key: str
    paths: list[Path]


@dataclass
class Inventory:
    series: list[Series]


def find_series(folder: Path) -> Inventory:
    found: dict[tuple[Path, str], Series] = {}
    for path in sorted(folder.rglob("*.dcm")):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        found.setdefault((path.parent, header.SeriesInstanceUID), Series(header.PatientID, [])).paths.append(path)
    return Inventory(list(found.values()))


def load_volume(series: Series) -> Volume:
    slices = sorted(map(pydicom.dcmread, series.paths), key=lambda s: float(s.ImagePositionPatient[2]))
    hu = np.array([s.pixel_array * float(s.RescaleSlope) + float(s.RescaleIntercept) for s in slices], np.float32)
    row_mm, column_mm = map(float, slices[0].PixelSpacing)
    return Volume(hu, Geometry((row_mm, column_mm), np.array([s.ImagePositionPatient for s in slices], float)), hu < -1500)
