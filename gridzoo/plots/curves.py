"""Learning curves."""

import io
from collections.abc import Mapping
from textwrap import fill
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gridzoo.core.batch import Floats
from gridzoo.plots.style import GREY, SERIES, STYLE, shortened

MOST_CURVES = len(SERIES)
DASHES = ["-", "--", "-.", ":"]


class Curve(NamedTuple):
    steps: Floats
    mean: Floats
    low: Floats
    high: Floats


def learning_curves(
    title: str, curves: Mapping[str, Curve], levels: Mapping[str, float], measure: str, formats: tuple[str, ...]
) -> dict[str, bytes]:
    """The figure in each file format. `levels` are drawn as flat lines, to compare with."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((7.5, 3.7))
        axes = figure.add_axes((0.12, 0.15, 0.56, 0.74))
        for number, (label, curve) in enumerate(curves.items()):
            axes.plot(
                curve.steps,
                curve.mean,
                label=fill(shortened(label, 70), 26).lstrip("_"),  # a legend leaves out what starts with _
                color=SERIES[number],
                linestyle=DASHES[number % len(DASHES)],
                marker="o" if len(curve.steps) < 3 else "",
            )
            axes.fill_between(curve.steps, curve.low, curve.high, color=SERIES[number], alpha=0.2, linewidth=0)
        for label, level in levels.items():
            axes.axhline(level, color=GREY, linewidth=1, linestyle=(0, (1, 1)), label=fill(shortened(label, 70), 26))
        axes.set(title=shortened(title, 70), xlabel="training steps", ylabel=measure)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=6)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.04), fontsize=9 if len(curves) < 6 else 7)
        return as_files(figure, formats)


def as_files(figure: Figure, formats: tuple[str, ...]) -> dict[str, bytes]:
    """With no date in them, so that the same figure has the same bytes."""
    files = {name: io.BytesIO() for name in formats}
    for name, file in files.items():
        figure.savefig(file, format=name, metadata={"Date" if name == "svg" else "CreationDate": None})
    return {name: file.getvalue() for name, file in files.items()}
