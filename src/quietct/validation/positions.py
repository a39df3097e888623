"""Reads where regions go: a table of positions, or 3D Slicer's markups."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quietct.errors import QuietCTError
from quietct.metrics.regions import RADIUS_MM
from quietct.validation.spreadsheet import Table, read_table, read_text, refuse_overflow, words

MOST_REGIONS = 200
_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}  # Slicer 4 wrote the digits.
_AXES = {"xyz": "LPS", "lps": "LPS", "ras": "RAS"}
_NAME = r"name|label|organ|region|roi"


@dataclass(frozen=True)
class Position:
    name: str
    lps_mm: np.ndarray
    radius_mm: float = RADIUS_MM


def read_positions(path: Path) -> list[Position]:
    text = read_text(path)
    positions = _from_markups(path, text) if text.lstrip().startswith("{") else _from_table(path, text)
    if not 0 < len(positions) <= MOST_REGIONS:
        raise QuietCTError(f"{path}: holds {len(positions)} positions; from 1 to {MOST_REGIONS} are taken")
    return positions


def _to_lps(path: Path, system: str) -> np.ndarray:
    if system.upper() not in _TO_LPS:
        raise QuietCTError(f"{path}: the coordinate system {system[:20]!r} is neither LPS nor RAS")
    return np.array(_TO_LPS[system.upper()])


def _from_markups(path: Path, text: str) -> list[Position]:
    positions: list[Position] = []
    try:
        for markup in json.loads(text)["markups"]:
            units = np.ravel(markup.get("coordinateUnits", "mm"))[:1].tolist()  # A name, or a code with its scheme.
            if markup.get("type", "Fiducial") != "Fiducial" or units != ["mm"]:
                raise QuietCTError(f"{path}: only point lists in mm give regions")
            signs = _to_lps(path, markup.get("coordinateSystem", "LPS"))
            for point in markup.get("controlPoints", []):
                if point.get("positionStatus", "defined") == "defined":
                    name = " ".join(str(point.get("label") or "").split()) or f"region {len(positions) + 1}"
                    positions.append(Position(name, signs * np.asarray_chkfinite(point["position"], float).reshape(3)))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise QuietCTError(f"{path}: not a 3D Slicer markups file ({type(error).__name__}: {error})") from None
    return positions


def _axes(headings: list[str]) -> str:
    letters = {heading.removesuffix(" mm") for heading in headings}
    return next((axes for axes in _AXES if letters >= set(axes)), "")


def _from_table(path: Path, text: str) -> list[Position]:
    table = read_table(path, lambda headings: bool(_axes(headings)), "columns x, y, z (LPS, in mm) or r, a, s")
    # A .fcsv declares its system above the header, and its rows are longer than the header.
    if declared := re.search(r"# *CoordinateSystem *= *(\w+)", text, re.IGNORECASE):
        return _positions(table, "xyz", _to_lps(path, declared[1]))
    refuse_overflow(table)
    axes = next(axes for axes in _AXES if all(table.column(f"{axis}( mm)?") is not None for axis in axes))
    return _positions(table, axes, _to_lps(path, _AXES[axes]))


def _positions(table: Table, axes: str, signs: np.ndarray) -> list[Position]:
    columns = [column for axis in axes if (column := table.column(f"{axis}( mm)?")) is not None]
    name, radius, defined = (table.column(pattern) for pattern in (_NAME, "radius( mm)?", "defined"))
    positions: list[Position] = []
    summaries = table.summary_rows(name)
    for row in table.rows:
        is_remark = len(row.cells) == 1 and row[0].startswith(("#", "```"))
        is_units = {words(cell) for cell in row.cells} <= {"", "mm"}
        if is_remark or is_units or row.number in summaries or row[defined] == "0":
            continue
        radius_mm = RADIUS_MM
        if radius is not None and row[radius] and not 1 <= (radius_mm := row.decimal(radius)) <= 100:
            raise row.error(radius, f"a radius of {row[radius]} mm is outside 1 to 100")
        lps_mm = signs * [row.decimal(column) for column in columns]
        positions.append(Position(row[name] or f"region {len(positions) + 1}", lps_mm, radius_mm))
    return positions
