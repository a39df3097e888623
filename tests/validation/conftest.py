import csv

import numpy as np
import pytest

from quietct.cli import main
from quietct.dicom.synthetic import write_synthetic_series
from quietct.volume import Geometry, Volume


@pytest.fixture(scope="session")
def quietct():
    return lambda *arguments: main([str(argument) for argument in arguments])


@pytest.fixture(scope="session")
def rows_of():
    """A CSV file's rows, with numbers as floats and empty cells as None."""

    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return cell or None

    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [{column: value(cell) for column, cell in row.items()} for row in csv.DictReader(file)]

    return read


@pytest.fixture(scope="session")
def volume_of():
    def make(hu, spacing_mm=(1.0, 1.0), depths_mm=None, orientation=(1, 0, 0, 0, 1, 0)):
        depths_mm = 3.0 * np.arange(len(hu)) if depths_mm is None else depths_mm
        positions_mm = np.array([(-40.0, -60.0, depth) for depth in depths_mm])
        return Volume(np.asarray(hu, np.float32), Geometry(spacing_mm, positions_mm, orientation, 3.0))

    return make


@pytest.fixture(scope="session")
def series_of(volume_of):
    def write(folder, hu, *geometry, **named_geometry):
        write_synthetic_series(volume_of(hu, *geometry, **named_geometry), folder)
        return folder

    return write
