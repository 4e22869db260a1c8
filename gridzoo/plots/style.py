"""One look for every picture. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from typing import Any

from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, PURPLE, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
BLACK, GREY, PALE = "#000000", "#8C8C8C", "#DDDDDD"
SERIES = [BLUE, ORANGE, GREEN, PURPLE, SKY, RED, BLACK, GREY]
STYLE: Any = {
    "font.size": 11,
    "axes.titlesize": 12,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "text.parse_math": False,  # names and dollar signs stay text
    "svg.hashsalt": "gridzoo",
}


def legend_above(axes: Axes, columns: int = 6, **more: Any) -> None:
    """Where it can cover no data."""
    if more or axes.get_legend_handles_labels()[0]:
        spacing = {"borderaxespad": 0.1, "columnspacing": 1.0, "handlelength": 1.4, "handletextpad": 0.5}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing, **more)


def shortened(name: str, length: int = 16) -> str:
    return name if len(name) <= length else f"{name[: length - 1]}…"
