"""Line charts as inline SVG, styled by the pages' stylesheet."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 1200, 64, 16, 24, 38


def line_chart(
    values: Sequence[float | None],
    x_label: str,
    y_label: str,
    *,
    limits: Mapping[str, float] | None = None,
    flagged: Sequence[int] = (),
    events: Mapping[str, int] | None = None,
    height: int = 170,
) -> Markup:
    """`values` against their number, from 1. `limits` are levels; `flagged` and `events` hold indices of values."""
    limits, events = limits or {}, events or {}
    known = {index: value for index, value in enumerate(values) if value is not None and math.isfinite(value)}
    levels = _ticks(min([0, *known.values(), *limits.values()]), max([0, *known.values(), *limits.values()]), 4)
    step, floor = (_WIDTH - _LEFT - _RIGHT) / max(len(values), 1), height - _BOTTOM

    def x(index: float) -> float:
        return round(_LEFT + (index + 0.5) * step, 1)

    def y(value: float) -> float:
        return round(floor - (value - levels[0]) / (levels[-1] - levels[0]) * (floor - _TOP), 1)

    def line(kind: str, *ends: float) -> Markup:
        return Markup('<line class="{}" x1="{}" y1="{}" x2="{}" y2="{}"/>').format(kind, *ends)

    def text(words: str, across: float, down: float, anchor: str, kind: str = "") -> Markup:
        return Markup('<text class="{}" x="{}" y="{}" text-anchor="{}">{}</text>').format(
            kind, across, down, anchor, words
        )

    def dot(kind: str, index: int, radius: float) -> Markup:
        centre = x(index), y(known.get(index, levels[0]))
        return Markup('<circle class="{}" cx="{}" cy="{}" r="{}"/>').format(kind, *centre, radius)

    right = _WIDTH - _RIGHT
    parts = [text(y_label, _LEFT, 13, "start"), text(x_label, (_LEFT + right) / 2, height - 4, "middle")]
    for level in levels:
        parts += [line("rule", _LEFT, y(level), right, y(level)), text(f"{level:zg}", _LEFT - 8, y(level) + 4, "end")]
    numbers = [int(tick) for tick in _ticks(1, len(values), 12) if 1 <= tick <= len(values) and tick % 1 == 0]
    parts += [text(str(number), x(number - 1), floor + 16, "middle") for number in numbers]
    for name, level in limits.items():
        parts += [line("limit", _LEFT, y(level), right, y(level)), text(name, right, y(level) - 5, "end", "limit")]
    for name, index in events.items():
        at = x(index - 0.5)
        label = text(name, at - 5, _TOP + 12, "end", "event") if at > 300 else text(name, at + 5, _TOP + 12, "start")
        parts += [line("event", at, _TOP, at, floor), label]
    path = "".join(f"{'L' if index - 1 in known else 'M'}{x(index)} {y(value)}" for index, value in known.items())
    parts.append(Markup('<path class="trace" d="{}"/>').format(path))
    parts += [dot("point", index, 2.5) for index in known if step > 8 or not {index - 1, index + 1} & known.keys()]
    parts += [dot("flag", index, 4) for index in flagged]
    return Markup(
        '<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}" data-left="{}" data-step="{}">{}</svg>'
    ).format(_WIDTH, height, f"{y_label} by {x_label}", _LEFT, step, Markup().join(parts))


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round values that enclose the range."""
    high = high if high > low else low + 1
    decade = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if decade * factor * most >= high - low)
    return (np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step).round(12).tolist()
