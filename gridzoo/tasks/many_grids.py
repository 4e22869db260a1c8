"""`case=[...]`: one task over several grids, each episode on one of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Batch, Bools, Ints, arrays_in, gathered
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.tasks.base import Info, Instance, Task, Transition, action_box
from gridzoo.tasks.episode import Episode, Move
from gridzoo.tasks.tuning import baseline
from gridzoo.tasks.views import GraphView
from gridzoo.tasks.visible import Arrays, Visible

MAX_GRIDS = 1000
_CHOICE_OF_GRID = 2**62  # a branch of an episode's stream that nothing else takes
_ALIKE = (
    "revision",
    "rubric",
    "peeking_baselines",
    "metric",
    "measures",
    "validates_by_return",
    "reward_penalty",
    "is_thread_safe",
)


def new_task(kind: type[Task[Any]], /, **options: Any) -> Task[Any]:
    is_list = isinstance(options.get("case"), list | tuple) and "case" in kind.options_schema.model_fields
    return ManyGrids(kind, **options) if is_list else kind(**options)


@dataclass(frozen=True, eq=False)
class MixedState(Batch):
    """Grids differ in the shapes of their arrays, so a row holds those of its own state end to end, as bytes."""

    grid: Ints  # (batch,): its place in the list
    content: np.ndarray  # (batch, bytes)


class _Member:
    """The task on one of the grids."""

    def __init__(self, task: Task[Any]) -> None:
        self.task = task
        self.example = task.draw(task.episode_draws([0]))  # it has all that is not an array, such as the network
        self._places: list[slice] = []
        self.n_bytes = 0
        for array in arrays_in(self.example):
            self._places.append(slice(self.n_bytes, self.n_bytes + array.nbytes))
            self.n_bytes += array.nbytes

    def packed(self, state: Any) -> np.ndarray:
        content = np.zeros((len(state), self.n_bytes), np.uint8)
        for place, array in zip(self._places, arrays_in(state), strict=True):
            content[:, place] = np.ascontiguousarray(array).reshape(len(state), -1).view(np.uint8)
        return content

    def unpacked(self, content: np.ndarray) -> Any:
        places = iter(self._places)

        def next_array(like: np.ndarray) -> np.ndarray:
            return content[:, next(places)].copy().view(like.dtype).reshape(len(content), *like.shape[1:])

        return self.example.map_arrays(next_array)


class ManyGrids(Task[MixedState]):
    """Each episode is on a grid drawn evenly from the list. Observations and actions are padded to the largest."""

    def __init__(self, kind: type[Task[Any]], /, **options: Any) -> None:
        cases = list(options["case"])
        if not 1 <= len(cases) <= MAX_GRIDS:
            raise InputError(f"case must list from 1 to {MAX_GRIDS:,} grids, not {len(cases):,}")
        if options.get("observation") != "graph":
            raise InputError("a list of cases needs observation=graph, as no other fits grids of several sizes")
        self._members = [_Member(kind(**_options_on(case, options))) for case in cases]
        first = self._members[0].task
        if first.agent_axis:
            raise InputError(f"{kind.__name__} takes one case, as each grid has other agents")
        self.options = first.options.model_copy(update={"case": cases})
        self.names = _distinct([_name_of(case) for case in cases])
        vars(self).update({name: getattr(first, name) for name in _ALIKE})
        vars(self).update(
            baselines={name: partial(self._baseline, name) for name in ("constant", *first.baselines)},
            reply_baselines={name: partial(ManyGrids._reply_baseline, name=name) for name in first.reply_baselines},
            baseline_names=kind.baseline_names,
            baselines_to_beat=kind.baselines_to_beat,
            classes=self._classes,
        )
        self.test_episodes = first.test_episodes
        self.block_size = min(member.task.block_size for member in self._members)
        self._n_bytes = max(member.n_bytes for member in self._members)
        self._entries = [self._entries_of(member.task) for member in self._members]
        n_entries = sum(self.view.sizes[part] for part in self._declared().acts_on)
        self.action_space = action_box(n_entries) if n_entries else first.action_space

    @property
    def visible(self) -> Visible | None:  # type: ignore[override]
        return self._members[0].task.visible

    @cached_property
    def _samples(self) -> list[Arrays]:
        return [self._declared().read(member.example) for member in self._members]

    @cached_property
    def view(self) -> GraphView:
        return GraphView(self._declared(), self._samples)

    def _entries_of(self, task: Task[Any]) -> Any:
        """Where its own action lies in the padded one."""
        acts_on = self._declared().acts_on
        if not acts_on and task.action_space == self._members[0].task.action_space:
            return ...
        if not isinstance(task.action_space, spaces.Box):
            raise InputError(f"{type(task).__name__} takes one case, as its choices differ by grid")
        starts = np.cumsum([0, *(self.view.sizes[part] for part in acts_on)])
        return np.concatenate(
            [start + np.arange(task.view.sizes[part]) for start, part in zip(starts, acts_on, strict=False)]
        )

    def _each(self, state: MixedState) -> Iterator[tuple[int, Ints, Any]]:
        """Each grid that is being played, its rows, and their own state."""
        for grid in np.unique(state.grid):
            rows = np.flatnonzero(state.grid == grid)
            member = self._members[grid]
            yield grid, rows, member.unpacked(state.content[rows, : member.n_bytes])

    def _gathered(self, state: MixedState, work: Callable[[Task[Any], Any], Any]) -> Any:
        parts = [(rows, work(self._members[grid].task, own)) for grid, rows, own in self._each(state)]
        return gathered(parts, len(state))

    def _mixed(self, grids: Ints, states: Mapping[int, Any]) -> MixedState:
        content = np.zeros((len(grids), self._n_bytes), np.uint8)
        for grid, own in states.items():
            content[grids == grid, : self._members[grid].n_bytes] = self._members[grid].packed(own)
        return MixedState(grids, content)

    def draw(self, draws: Draws) -> MixedState:
        grids = draws.branch(_CHOICE_OF_GRID).integers(0, len(self._members) - 1)
        starts = {
            grid: self._members[grid].task.draw(draws[np.flatnonzero(grids == grid)]) for grid in np.unique(grids)
        }
        return self._mixed(grids, starts)

    def step(self, state: MixedState, action: np.ndarray) -> Transition[MixedState]:
        states = {}
        outcomes: list[tuple[Ints, Any]] = []
        for grid, rows, own in self._each(state):
            own_action = np.ascontiguousarray(action[rows][:, self._entries[grid]])
            step = self._members[grid].task.step(own, own_action)
            states[grid] = step.state
            outcomes.append((rows, step._asdict() | {"state": {}}))
        joined = gathered(outcomes, len(state))
        joined["state"] = self._mixed(state.grid, states)
        joined["result"]["grid"] = state.grid.copy()
        return Transition(**joined)

    def observe(self, state: MixedState) -> Arrays:
        return self._gathered(state, lambda _, own: self.view.observe(self._declared().read(own), len(own)))

    def visible_arrays(self, state: MixedState) -> Arrays:
        parts = [(rows, self._members[grid].task.visible_arrays(own)) for grid, rows, own in self._each(state)]
        no_rows = [(slice(0), {name: each[:0] for name, each in sample.items()}) for sample in self._samples]
        return gathered([*parts, *no_rows], len(state))  # as wide as the largest grid, even while none is on it

    def action_masks(self, state: MixedState) -> Bools:
        return self._gathered(state, lambda task, own: task.action_masks(own))

    def _baseline(self, name: str, state: MixedState) -> np.ndarray:
        """Each grid has its own, so `constant` is fitted to each."""
        actions = np.zeros((len(state), *(self.action_space.shape or ())))
        for grid, rows, own in self._each(state):
            padded = actions[rows]
            padded[:, self._entries[grid]] = baseline(self._members[grid].task, name)(own)
            actions[rows] = padded
        return actions

    def _reply_baseline(self, state: MixedState, name: str) -> Info:
        return self._gathered(state, lambda task, own: task.reply_baselines[name](task, own)) | {"grid": state.grid}

    def _classes(self, results: Info) -> dict[str, Bools]:
        return {name: results["grid"] == grid for grid, name in enumerate(self.names)}

    def notes(self) -> dict[str, Any]:
        notes = zip(self.names, (member.task.notes() for member in self._members), strict=True)
        return {f"{name} {key}": value for name, each in notes for key, value in each.items()}

    def describe(self, state: MixedState) -> Instance:
        ((grid, _, own),) = self._each(state)
        return {"case": self.names[grid], **self._members[grid].task.describe(own)}

    def load(self, instance: Instance, draws: Draws) -> MixedState:
        """An instance may lie on another network than its case, which a row has no room for."""
        raise InputError("an environment on several cases takes no instance: give it, less its `case`, to one on that")

    def statement(self, instance: Instance) -> str:
        own = dict(instance)
        name = own.pop("case", None)
        if name not in self.names:
            raise unknown_name("case", name, self.names)
        return self._members[self.names.index(name)].task.statement(own)

    def as_shown(self, episode: Episode) -> Episode:
        grid = int(episode.now.grid[0])
        member = self._members[grid]

        def own_move(move: Move) -> Move:
            before = member.unpacked(move.before.content)
            action = np.ascontiguousarray(np.asarray(move.action)[:, self._entries[grid]])
            return Move(before, action, member.task.step(before, action))

        return Episode(member.task, list(map(own_move, episode.moves)), member.unpacked(episode.now.content))


def _options_on(case: Any, options: dict[str, Any]) -> dict[str, Any]:
    """None stands for generated grids, which follow no profile."""
    unused = ("profile", "area", "timezone") if case is None else ()
    return {key: value for key, value in options.items() if key not in unused} | {"case": case}


def _name_of(case: Any) -> str:
    if case is None:
        return "generated"
    return Path(case).stem if isinstance(case, str | Path) else str(getattr(case, "name", "") or "case")


def _distinct(names: list[str]) -> list[str]:
    return [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names)]
