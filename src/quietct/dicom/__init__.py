"""Reading and writing DICOM. Nothing outside this package knows pydicom or highdicom."""

from quietct.dicom.derived import Written
from quietct.dicom.facts import Facts
from quietct.dicom.inventory import find_series
from quietct.dicom.loading import load_volume
from quietct.dicom.options import OUTPUTS, OutputOptions, Provenance
from quietct.dicom.rules import NothingSelected
from quietct.dicom.series import IgnoredFile, Inventory, LeftOut, Series
from quietct.dicom.slices import SliceSource
from quietct.dicom.writing import write_results, write_simulated

__all__ = [
    "OUTPUTS",
    "Facts",
    "IgnoredFile",
    "Inventory",
    "LeftOut",
    "NothingSelected",
    "OutputOptions",
    "Provenance",
    "Series",
    "SliceSource",
    "Written",
    "find_series",
    "load_volume",
    "write_results",
    "write_simulated",
]
