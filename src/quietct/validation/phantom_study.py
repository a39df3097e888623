"""The tables and the page of a phantom's physics."""

import math
from typing import Any

from quietct.errors import QuietCTError
from quietct.metrics.detectability import detectability
from quietct.metrics.window import Window
from quietct.validation.inputs import Case
from quietct.validation.output import Output, fall
from quietct.validation.physics import RELIABLE_CNR, Insert, PhantomPhysics, measure_phantom
from quietct.validation.plots import Drawing, curves

_ERASED_SHARE = 0.25  # Of its contrast. What is left of such a rod's edge gives a TTF of noise.
_INSERT_MEASURES = ("mean_{}_hu", "sd_{}_hu", "contrast_{}_hu", "ttf50_{}_per_mm", "detectability_{}")
_INSERT_COLUMNS = (
    *("insert", "slices", "total_cnr", "nominal_hu"),
    *(measure.format(side) for measure in _INSERT_MEASURES for side in ("before", "after")),
)


def phantom_study(case: Case, task_diameter_mm: float, task_contrast_hu: float) -> Output:
    physics = measure_phantom(*case.volumes)
    if physics is None:
        raise QuietCTError(f"{case.name}: no slice shows a round phantom with a uniform, water-like background")
    before, after = physics.before.spectrum, physics.after.spectrum
    noise = [
        {
            "image": image,
            "mean_hu": background.mean_hu,
            "sd_hu": background.spectrum.sd_hu,
            "mean_frequency_per_mm": background.spectrum.mean_frequency_per_mm,
            "peak_frequency_per_mm": background.spectrum.peak_frequency_per_mm,
        }
        for image, background in (("original", physics.before), ("denoised", physics.after))
    ]
    inserts = [_insert_row(insert, physics, task_diameter_mm, task_contrast_hu) for insert in physics.inserts]
    curve_columns = ("frequency_per_mm", "before", "after")
    nps = zip(before.frequencies_per_mm, before.power_hu2_mm2, after.power_hu2_mm2, strict=True)
    ttf = [
        {"insert": insert.name, **dict(zip(curve_columns, point, strict=True))}
        for insert in physics.inserts
        for point in zip(insert.before.frequencies_per_mm, insert.before.ttf, insert.after.ttf, strict=True)
    ]
    tables = {
        "noise.csv": (tuple(noise[0]), noise),
        "nps.csv": (curve_columns, [dict(zip(curve_columns, point, strict=True)) for point in nps]),
        "inserts.csv": (_INSERT_COLUMNS, inserts),
        "ttf.csv": (("insert", *curve_columns), ttf),
    }
    figures = _figures(physics, inserts)
    page = {
        "noise": noise,
        "inserts": inserts,
        "figures": figures,
        "task": (task_diameter_mm, task_contrast_hu),
        "squares": sum(map(len, physics.squares.values())),
        "square_side_mm": physics.square_side_mm,
        "drawings": _drawings(case, physics),
        "plots": _plots(physics),
    }
    too_faint = [
        f"Insert {insert.name} is too faint for a reliable TTF (total CNR {insert.total_cnr:.0f}), and is left out of "
        f"the largest falls. Its TTF50 reads {insert.before.ttf50_per_mm:.2f} before and "
        f"{insert.after.ttf50_per_mm:.2f} cycles/mm after. Scan more slices of it."
        for insert in physics.inserts
        if insert.total_cnr < RELIABLE_CNR
    ]
    return Output("phantom", case.name, dict(tables), page, figures, case.warnings + too_faint)


def _insert_row(insert: Insert, physics: PhantomPhysics, diameter_mm: float, contrast_hu: float) -> dict[str, Any]:
    row = dict(
        zip(_INSERT_COLUMNS, (insert.name, len(insert.outlines), insert.total_cnr, insert.nominal_hu), strict=False)
    )
    for side, rod, background in (("before", insert.before, physics.before), ("after", insert.after, physics.after)):
        # A TTF is 1 at zero frequency even for an insert that has faded, so the task fades with it.
        kept = rod.contrast_hu / insert.before.contrast_hu
        erased = kept < _ERASED_SHARE
        edge, ttf50_per_mm = (insert.before, math.nan) if erased else (rod, rod.ttf50_per_mm)
        index = max(kept, 0) * detectability(edge, background.spectrum, diameter_mm, contrast_hu)
        values = (rod.mean_hu, rod.sd_hu, rod.contrast_hu, ttf50_per_mm, index)
        row |= {measure.format(side): value for measure, value in zip(_INSERT_MEASURES, values, strict=True)}
    return row


def _figures(physics: PhantomPhysics, inserts: list[dict[str, Any]]) -> dict[str, float]:
    def worst_fall(measure: str) -> float:
        reliable = (row for row in inserts if row["total_cnr"] >= RELIABLE_CNR)
        falls = (fall(row[measure.format("before")], row[measure.format("after")]) for row in reliable)
        return max((value for value in falls if not math.isnan(value)), default=math.nan)

    before, after = physics.before.spectrum, physics.after.spectrum
    places: list[Any] = [physics, *physics.inserts]
    return {
        "ct_number_shift_hu": max(abs(place.after.mean_hu - place.before.mean_hu) for place in places),
        "noise_reduction_percent": fall(before.sd_hu, after.sd_hu),
        "mean_frequency_fall_percent": fall(before.mean_frequency_per_mm, after.mean_frequency_per_mm),
        "ttf50_fall_percent": worst_fall("ttf50_{}_per_mm"),
        "detectability_fall_percent": worst_fall("detectability_{}"),
    }


def _drawings(case: Case, physics: PhantomPhysics) -> list[Drawing]:
    """Of the slice with the most on it."""

    def circles(index: int) -> list[Any]:
        return [(rod.name.split()[0], rod.outlines[index]) for rod in physics.inserts if index in rod.outlines]

    index = max(range(len(case)), key=lambda index: (len(circles(index)), len(physics.squares.get(index, []))))
    half_width_hu = max(200 if physics.inserts else 50, 4 * physics.before.spectrum.sd_hu)
    window = Window(physics.before.mean_hu - half_width_hu, physics.before.mean_hu + half_width_hu)
    marks = circles(index), physics.squares.get(index, [])
    return [Drawing(volume.measured_hu(index), case.geometry.spacing_mm, window, *marks) for volume in case.volumes]


def _plots(physics: PhantomPhysics) -> dict[str, str]:
    spectra = [
        (side.spectrum.frequencies_per_mm, side.spectrum.power_hu2_mm2) for side in (physics.before, physics.after)
    ]
    plots = {"Noise power spectrum": curves("Noise power spectrum", "HU² mm²", *spectra)}
    for insert in physics.inserts:
        title = f"TTF, {insert.name}"
        plots[title] = curves(
            title, "TTF", *((rod.frequencies_per_mm, rod.ttf) for rod in (insert.before, insert.after))
        )
    return plots
