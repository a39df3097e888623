"""DICOM, NIfTI and NRRD behind one interface."""

from quietct.formats.discovery import find_scans
from quietct.formats.image_file import ImageFile, label_map, write_nifti
from quietct.formats.scan import Scan

__all__ = ["ImageFile", "Scan", "find_scans", "label_map", "write_nifti"]
