"""Plots as SVG images to embed in a page."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib import rcsetup, ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from surrogate_common.text import printable

from .page import data_uri

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")  # Okabe and Ito's
PALE, GREY = "#c9ced6", "#6b7480"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Line:
    """One curve of a plot."""

    label: str
    y: ArrayLike | Sequence[float | None]  # None leaves a gap
    x: ArrayLike | None = None  # 1, 2, ... if left out
    colour: str | None = None
    style: str = "-"  # a matplotlib format, such as "--" or "o-"
    width: float = 1.6


@contextmanager
def drawing(width: float = 4.2, height: float = 3.2) -> Iterator[Figure]:
    """A figure in the pages' style; `embed` it before leaving. A `$` in a label is only a `$`."""
    style: dict[Any, Any] = {
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "surrogate",
        "font.size": 9,
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.grid": True,
        "axes.formatter.limits": (-3, 5),
        "axes.formatter.use_mathtext": False,
        "grid.color": "#e8ebef",
        "legend.frameon": False,
        "legend.columnspacing": 1,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        yield Figure((width, height))


def embed(figure: Figure) -> str:
    """The `src` of an <img>."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return data_uri("image/svg+xml", buffer.getvalue())


def label_powers(axis: Axis) -> None:
    """Label a logarithmic axis in plain text, since matplotlib's own labels need mathtext."""
    low, high = axis.get_view_interval()
    if high / low < 10:
        axis.set_major_locator(ticker.MaxNLocator(5))
    elif high / low < 100:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(_power if high / low >= 100 else lambda v, _: f"{v:g}"))


def _power(value: float, _: object) -> str:
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)


def line_plot(
    lines: Sequence[Line],
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
    log_y: bool = False,
    within: tuple[float, float] = (-1e30, 1e30),
) -> str:
    """Values outside `within` run off the plot, so that one line that blows up does not flatten the rest."""
    with drawing() as figure:
        axes, handles, shown = figure.add_axes((0.18, 0.14, 0.79, 0.69)), [], []
        curves = [np.array(line.y, float) for line in lines]
        log_y = log_y and any((np.isfinite(y) & (y > 0)).any() for y in curves)
        for line, y in zip(lines, curves, strict=True):
            y[~np.isfinite(y) | (log_y & (y <= 0))] = np.nan
            x = np.arange(1, len(y) + 1) if line.x is None else line.x
            style = line.style if np.isfinite(y).sum() > 1 else "o"
            handles += axes.plot(x, y.clip(-1e30, 1e30), style, color=line.colour, lw=line.width, ms=4)
            shown += y[(y >= within[0]) & (y <= within[1])].tolist()
        axes.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
        axes.set(xlabel=printable(x_label), ylabel=printable(y_label))
        if shown:
            axes.dataLim.intervaly = (min(shown), max(shown))
            axes.autoscale_view()
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                label_powers(axis)
        # Labels are set afterwards because a legend drops those that begin with an underscore.
        columns = 3 if len(lines) != 4 and sum(len(line.label) for line in lines[:3]) < 42 else 2
        legend = figure.legend(handles, ["-"] * len(lines), loc="upper right", ncols=columns, borderaxespad=0)
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set_text(printable(line.label))
        return embed(figure)
