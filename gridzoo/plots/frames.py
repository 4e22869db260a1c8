"""An episode as one frame of a fixed size, on the screen or in a file."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gridzoo.core.paths import replacing
from gridzoo.plots.pictures import picture_of
from gridzoo.plots.style import STYLE
from gridzoo.tasks.episode import Episode

_INCHES = (12.8, 7.2)
_DPI = 100
_TEXT_LINES = 38


def figure_of(episode: Episode) -> Figure:
    """Drawn by the task's `picture`, or else its words."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(_INCHES, _DPI)
        canvas = FigureCanvasAgg(figure)
        figure.text(0.015, 0.975, episode.headline(), fontsize=15, weight="bold", va="top")
        if picture := picture_of(episode.task):
            picture(figure, episode)
        else:
            body = [line for line in episode.in_words().splitlines() if line != episode.headline()]
            lines = "\n".join(fill(line, 140) for line in body).splitlines()
            figure.text(0.015, 0.92, "\n".join(lines[-_TEXT_LINES:]), family="monospace", fontsize=10, va="top")
        canvas.draw()
    return figure


def frame_of(episode: Episode) -> np.ndarray:
    """(720, 1280, 3) bytes."""
    return np.asarray(figure_of(episode).canvas.buffer_rgba())[..., :3].copy()


def show(frame: np.ndarray, seconds: float) -> None:
    from matplotlib import pyplot  # chooses a window system

    figure = pyplot.figure("gridzoo", _INCHES, _DPI, clear=True)
    figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[], frame_on=False).imshow(frame)
    if figure.canvas.required_interactive_framework:
        pyplot.pause(seconds)


def save_frames(frames: Sequence[np.ndarray], path: Path, seconds_each: float) -> None:
    """All of them in a GIF, which rests on the last; or that one in a PNG."""
    images = [Image.fromarray(frame) for frame in frames]
    with replacing(path) as draft:
        if path.suffix.lower() == ".gif":
            durations = [1000 * seconds_each] * (len(images) - 1) + [3000]
            images[0].save(draft, save_all=True, append_images=images[1:], duration=durations, loop=0)
        else:
            images[-1].save(draft, optimize=True)
