"""How some measures change with an option: a panel for each measure, and a line for each value of the others."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from gridzoo.plots.curves import DASHES, as_files
from gridzoo.plots.style import SERIES, STYLE, shortened

MOST_LINES = 12
# By the words for its other options, each line's points: the option's value, and then that of each measure.
Lines = Mapping[tuple[str, ...], Sequence[Sequence[Any]]]


def outcome_lines(option: str, measures: Sequence[str], lines: Lines, formats: tuple[str, ...]) -> dict[str, bytes]:
    """The figure in each file format. A line's first word picks its colour, and the rest its dashes."""
    colours = list(dict.fromkeys(words[:1] for words in lines))
    dashes = list(dict.fromkeys(words[1:] for words in lines))
    with matplotlib.rc_context(STYLE):
        figure = Figure((4.5 * len(measures), 4.2), layout="constrained")
        panels = figure.subplots(1, len(measures), squeeze=False)[0]
        for column, (axes, measure) in enumerate(zip(panels, measures, strict=True), 1):
            for words, points in lines.items():
                axes.plot(
                    [point[0] for point in points],
                    [point[column] for point in points],
                    label=fill(shortened(", ".join(words), 90), 45).lstrip("_"),
                    color=SERIES[colours.index(words[:1]) % len(SERIES)],
                    linestyle=DASHES[dashes.index(words[1:]) % len(DASHES)],
                    marker="o",
                )
            axes.set(title=measure, xlabel=option)
            axes.set_ylim(bottom=min(0, axes.get_ylim()[0]), top=1.05 * axes.get_ylim()[1])
        if len(lines) > 1:
            figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, handlelength=3)
        return as_files(figure, formats)
