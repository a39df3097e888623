"""Mean and noise in circles, before and after denoising: the ErisNet paper's Table 4."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

from quietct.errors import QuietCTError
from quietct.metrics.regions import Circle, uniform_regions
from quietct.metrics.window import Window
from quietct.validation.inputs import Case, spread
from quietct.validation.output import Output, Rows, fall
from quietct.validation.plots import Drawing
from quietct.validation.positions import Position

_AUTOMATIC_SLICES = 8
_FAT_BELOW_HU = -30
_MEASURES = ("mean_before_hu", "mean_after_hu", "sd_before_hu", "sd_after_hu")


class Region(NamedTuple):
    name: str
    index_in_case: int
    circle: Circle


def measure_regions(case: Case, positions: Sequence[Position] | None, window: Window) -> Output:
    """Without positions, the regions go in uniform tissue."""
    regions = _in_uniform_tissue(case) if positions is None else [_locate(case, position) for position in positions]
    rows = [_measure(case, number, region) for number, region in enumerate(regions, 1)]
    by_name, by_slice = defaultdict(list), defaultdict(list)
    for row, region in zip(rows, regions, strict=True):
        by_name[region.name.casefold()].append(row)
        by_slice[region.index_in_case].append((str(row["number"]), region.circle))
    summary = [_summarise(group) for group in by_name.values()]
    drawings = (
        (
            case.indices[i] + 1,
            [Drawing(v.measured_hu(i), case.geometry.spacing_mm, window, circles) for v in case.volumes],
        )
        for i, circles in sorted(by_slice.items())
    )
    reductions = [row["noise_reduction_percent"] for row in rows if not math.isnan(row["noise_reduction_percent"])]
    figures = {
        "ct_number_shift_hu": max(abs(row["shift_hu"]) for row in rows),
        "noise_reduction_percent": median(reductions or [math.nan]),
    }
    tables = {"regions.csv": (list(rows[0]), rows), "regions_by_name.csv": (list(summary[0]), summary)}
    page = {"rows": rows, "summary": summary, "drawings": drawings, "automatic": positions is None, "window": window}
    return Output("regions", case.name, dict(tables), page, figures, case.warnings)


def _in_uniform_tissue(case: Case) -> list[Region]:
    regions, spacing_mm = [], case.geometry.spacing_mm
    for index in spread(len(case), _AUTOMATIC_SLICES):
        images = [volume.measured_hu(index) for volume in case.volumes]
        for circle in uniform_regions(images, spacing_mm):
            is_fat = circle.mean_and_sd(images[0], spacing_mm)[0] < _FAT_BELOW_HU
            regions.append(Region("fat" if is_fat else "soft tissue", index, circle))
    if not regions:
        raise QuietCTError(f"{case.name}: no uniform soft tissue wide enough for a region; give --positions")
    return regions


def _locate(case: Case, position: Position) -> Region:
    geometry, volume = case.geometry, case.volumes[0]
    offsets_mm = position.lps_mm - geometry.positions_mm
    away_mm = np.abs(offsets_mm @ geometry.normal)
    index = int(away_mm.argmin())
    place = "the position {!r} at ({:g}, {:g}, {:g}) mm LPS".format(position.name, *position.lps_mm)
    step_mm = np.median(np.abs(np.diff(geometry.depths_mm))) if len(case) > 1 else 0
    if away_mm[index] > max(geometry.thickness_mm or 1, step_mm) / 2 + 0.1:
        raise QuietCTError(f"{place} is {away_mm[index]:.1f} mm from the nearest slice of {case.name}")
    centre = (np.reshape(geometry.orientation, (2, 3)) @ offsets_mm[index])[::-1] / geometry.spacing_mm
    reach = position.radius_mm / np.array(geometry.spacing_mm)
    if (centre - reach < -0.5).any() or (centre + reach > np.array(volume.hu.shape[1:]) - 0.5).any():
        raise QuietCTError(f"{place} puts its circle outside the image; are the coordinates RAS?")
    circle = Circle(float(centre[0]), float(centre[1]), position.radius_mm)
    fill = np.zeros(volume.hu.shape[1:], bool) if volume.padding is None else volume.padding[index]
    covered, _ = circle.neighbourhood(fill, geometry.spacing_mm, circle.radius_mm)
    if covered.any() or len(covered) < 2:
        raise QuietCTError(f"{place} puts its circle outside the field of view, or on less than two pixels")
    return Region(position.name, index, circle)


def _measure(case: Case, number: int, region: Region) -> dict[str, Any]:
    name, index, circle = region
    before, after = (circle.mean_and_sd(volume.measured_hu(index), case.geometry.spacing_mm) for volume in case.volumes)
    centre_mm = np.round(case.geometry.position_mm(index, circle.row, circle.column), 4).tolist()
    return {
        "number": number,
        "name": name,
        "slice": case.indices[index] + 1,
        **dict(zip("xyz", centre_mm, strict=True)),
        "radius_mm": circle.radius_mm,
        **_compared(before[0], after[0], before[1], after[1]),
    }


def _summarise(rows: Rows) -> dict[str, Any]:
    means = (fmean(row[measure] for row in rows) for measure in _MEASURES)
    return {"name": rows[0]["name"], "regions": len(rows), **_compared(*means)}


def _compared(*measures: float) -> dict[str, float]:
    changes = {"shift_hu": measures[1] - measures[0], "noise_reduction_percent": fall(*measures[2:])}
    return dict(zip(_MEASURES, measures, strict=True)) | changes
