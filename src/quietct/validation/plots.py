"""Plots for the pages, as data URIs."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from quietct.metrics.regions import Circle
from quietct.metrics.window import Window
from quietct.report.pages import data_uri, png_uri
from quietct.volume import Image, Spacing

BEFORE, AFTER = "#c9741a", "#1f6fc0"
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


@dataclass
class Plot:
    axes: Any
    uri: str = ""


@contextmanager
def plot(width_inches: float = 4.4, height_inches: float = 3.2, **labels: str) -> Iterator[Plot]:
    """Draw on `axes`; `uri` is set on leaving."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width_inches, height_inches), layout="tight")
        drawing = Plot(figure.add_subplot(**labels))
        yield drawing
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    drawing.uri = data_uri(buffer.getvalue(), "image/svg+xml")


def violins(title: str, groups: Mapping[str, np.ndarray]) -> str:
    """The last group is the denoised one."""
    with plot(title=title) as drawing:
        for place, values in enumerate(groups.values()):
            colour = AFTER if place == len(groups) - 1 else BEFORE
            if len(values) > 1 and np.ptp(values) > 1e-9:
                drawing.axes.violinplot(values, [place], showextrema=False)["bodies"][0].set_facecolor(colour)
            if len(values):
                low, first, median, third, high = np.percentile(values, [0, 25, 50, 75, 100])
                drawing.axes.vlines([place] * 2, [low, first], [high, third], colour, linewidths=[1, 6])
                drawing.axes.plot(place, median, "o", color=colour, markerfacecolor="white")
        drawing.axes.set_xticks(range(len(groups)), groups)
        drawing.axes.set_xlim(-0.6, len(groups) - 0.4)
    return drawing.uri


def curves(title: str, ylabel: str, before: Sequence[np.ndarray], after: Sequence[np.ndarray]) -> str:
    with plot(title=title, xlabel="cycles/mm", ylabel=ylabel) as drawing:
        drawing.axes.plot(*before, color=BEFORE, label="original", linewidth=2.5)
        drawing.axes.plot(*after, color=AFTER, label="denoised")
        drawing.axes.set(xlim=(0, before[0][-1]), ylim=(0, None))
        drawing.axes.legend(frameon=False)
    return drawing.uri


@dataclass(frozen=True)
class Drawing:
    """A slice with what was measured on it, for the `drawing` macro."""

    hu: Image
    spacing_mm: Spacing
    window: Window
    circles: Sequence[tuple[str, Circle]]
    squares: Sequence[tuple[slice, slice]] = ()

    @property
    def uri(self) -> str:
        return slice_uri(self.hu, self.window)


def slice_uri(hu: Image, window: Window) -> str:
    return png_uri(np.rint(window.grey(hu)).astype(np.uint8))
