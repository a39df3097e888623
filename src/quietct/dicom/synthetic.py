"""Writes a made-up volume as a scanner would have."""

import hashlib
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from quietct.volume import Volume

_HEADER = {
    "SpecificCharacterSet": "ISO_IR 192",
    "SOPClassUID": CTImageStorage,
    "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
    "Modality": "CT",
    "Manufacturer": "quietct",
    "ManufacturerModelName": "Digital phantom",
    "PatientName": "Phantom^Digital",
    "PatientID": "QUIETCT-PHANTOM",
    "PatientBirthDate": "",
    "PatientSex": "O",
    "PatientPosition": "HFS",
    "StudyID": "1",
    "StudyDate": "20240101",
    "StudyTime": "120000",
    "StudyDescription": "Demonstration",
    "AccessionNumber": "",
    "ReferringPhysicianName": "",
    "SeriesNumber": 2,
    "SeriesDescription": "Abdomen low dose",
    "ProtocolName": "Abdomen low dose",
    "BodyPartExamined": "ABDOMEN",
    "PositionReferenceIndicator": "",
    "AcquisitionNumber": 1,
    "KVP": 120,
    "ConvolutionKernel": "SOFT",
    "WindowCenter": 40,
    "WindowWidth": 400,
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 16,
    "HighBit": 15,
    "PixelRepresentation": 1,
    "RescaleSlope": 1,
    "RescaleIntercept": -1024,
}


def write_synthetic_series(volume: Volume, folder: Path, **attributes: object) -> None:
    """Writes 0001.dcm and onward. Attributes, by DICOM keyword, override the header. UIDs follow from the content."""
    geometry, header = volume.geometry, _HEADER | attributes
    content = hashlib.sha256(repr(header).encode() + geometry.positions_mm.tobytes())
    for hu in volume.hu:
        content.update(hu.tobytes())
    study = [str(header[keyword]) for keyword in ("PatientID", "StudyDate", "StudyTime")]
    folder.mkdir(parents=True, exist_ok=True)
    for index, hu in enumerate(volume.hu):
        image = Dataset()
        image.StudyInstanceUID = _uid("study", *study)
        image.FrameOfReferenceUID = _uid("frame", *study)
        image.SeriesInstanceUID = _uid(content.hexdigest())
        image.SOPInstanceUID = _uid(content.hexdigest(), str(index))
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = [format_number_as_ds(value) for value in geometry.positions_mm[index].round(6)]
        image.ImageOrientationPatient = [format_number_as_ds(float(value)) for value in geometry.orientation]
        image.PixelSpacing = [format_number_as_ds(float(value)) for value in geometry.spacing_mm]
        image.SliceThickness = geometry.thickness_mm
        image.Rows, image.Columns = hu.shape
        for keyword, value in header.items():
            setattr(image, keyword, value)
        stored = np.rint((hu - float(image.RescaleIntercept)) / float(image.RescaleSlope))
        image.PixelData = stored.astype("<i2").tobytes()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.save_as(folder / f"{index + 1:04d}.dcm", enforce_file_format=True)


def _uid(*sources: str) -> str:
    return generate_uid(entropy_srcs=["quietct synthetic", *sources])
