"""What a rendered environment remembers, and how it is shown."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Ints
from gridzoo.core.errors import unknown_name
from gridzoo.core.plugins import plugin
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import Episode, Move

RENDER_MODES = ["human", "rgb_array", "ansi"]
RENDER_FPS = 2


class Renderer:
    """It keeps the steps since the oldest running episode began."""

    def __init__(self, task: Task[Any], count: int, mode: str) -> None:
        if mode not in RENDER_MODES:
            raise unknown_name("render_mode", mode, RENDER_MODES)
        self._task = task
        self.mode = mode
        self._moves: list[Move] = []
        self._lengths, self._shown_lengths = np.zeros((2, count), dtype=np.int64)

    def add(self, move: Move) -> None:
        self._lengths += 1
        self._shown_lengths = self._lengths.copy()
        self._moves = [*self._moves, move][-self._lengths.max() :]

    def restart(self, slots: Ints, in_same_step: bool) -> None:
        """An episode that ends in the step that restarts it is still the one shown, so that its last step is seen."""
        self._lengths[slots] = 0
        self._shown_lengths[slots] *= in_same_step

    def render(self, slot: int, state: Any) -> Any:
        moves = [move.of_slot(slot) for move in self._moves[len(self._moves) - self._shown_lengths[slot] :]]
        has_ended = self._shown_lengths[slot] > self._lengths[slot]
        episode = Episode(self._task, moves, moves[-1].step.state if has_ended else state[slot : slot + 1])
        episode = self._task.as_shown(episode)
        if self.mode == "ansi":
            return episode.in_words()
        frame = plugin("draw_frame")(episode)
        return frame if self.mode == "rgb_array" else plugin("show_frame")(frame, 1 / RENDER_FPS)
