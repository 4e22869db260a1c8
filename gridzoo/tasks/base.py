"""What a task is. Adapters, trainers and evaluation know nothing else about one."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Batch, Bools, Floats, Ints, map_arrays
from gridzoo.core.draws import Draws, as_seeds
from gridzoo.core.errors import DataWarning, InputError, validated
from gridzoo.tasks.observation import Observation
from gridzoo.tasks.observation import as_observation as as_observation
from gridzoo.tasks.observation import observation_box as observation_box
from gridzoo.tasks.options import Difficulty as Difficulty
from gridzoo.tasks.options import NamesFile as NamesFile
from gridzoo.tasks.options import Options as Options
from gridzoo.tasks.views import VIEWS, GraphView, RawView
from gridzoo.tasks.visible import Arrays, Part, Visible

Instance = dict[str, Any]  # one episode's raw data, as JSON holds it
Info = dict[str, np.ndarray]

# The `measures` of a task whose reference is a search, which a policy may beat.
SEARCH_MEASURES = {"unclipped_score": "unclipped score", "beats_reference": "share over the reference"}


class Metric(NamedTuple):
    """What policies are ranked by."""

    key: str  # in a report's summary
    label: str
    sign: int = 1  # -1 if less is better

    @property
    def name(self) -> str:
        """In tables and curves."""
        return self.key.removeprefix("mean_")


@dataclass(frozen=True, eq=False)
class State(Batch):
    """A state that holds its own observation, so that its task needs no `observe`. Any `Batch` can be a state."""

    observation: Observation


AnyState = TypeVar("AnyState", bound=Batch)


class Transition(NamedTuple, Generic[AnyState]):
    state: AnyState
    reward: Floats
    done: Bools
    info: Info  # of this step; holds "cost", its constraint violation
    result: Info  # of the episode, read only where `done`; holds "score" and each part of the rubric


class Task(ABC, Generic[AnyState]):
    """A task's rules, as pure functions of batches. It keeps nothing about any episode."""

    revision: ClassVar[int] = 1  # rises whenever its dynamics, observation or score move
    earlier_defaults: ClassVar[Mapping[int, Mapping[str, Any]]] = {}  # by revision, the options that have changed since
    options_schema: ClassVar[type[Options]] = Options
    options: Options  # declare it again beside another `options_schema`
    rubric: ClassVar[Mapping[str, float]]  # each part of the score, in [0, 1], and its weight
    baselines: ClassVar[Mapping[str, Callable[[Any], np.ndarray]]]  # state -> action; holds "reference"
    # Baselines that no action can express: (task, state) -> the result of their reply.
    reply_baselines: ClassVar[Mapping[str, Callable[[Any, Any], Info]]] = {}
    peeking_baselines: ClassVar[Collection[str]] = ("reference",)  # they know the answer or the future
    metric: ClassVar[Metric] = Metric("mean_score", "score")
    measures: ClassVar[Mapping[str, str]] = {}  # keys of the result that a report gives the mean of, and their labels
    picture: ClassVar[str] = ""  # "module:function" that draws an `Episode` on a matplotlib figure
    session: ClassVar[str] = ""  # "module:Class" that plays it as text, if one reply cannot
    validates_by_return: ClassVar[bool] = False  # where a score is too slow to select models by
    visible: ClassVar[Visible | None] = None  # all that an agent may know, from which `raw` and `graph` are made
    # For violations. If "optional", `step` leaves it out unless `options.penalty`.
    reward_penalty: ClassVar[Literal["optional", "none", "inseparable"]] = "inseparable"

    feature_space: spaces.Space[Any]  # a task with no `visible` may set `observation_space` in its place
    action_space: spaces.Space[Any]
    features_per_entry = 0  # if the features end with a row of so many numbers for each entry of the action
    agent_axis: tuple[int, ...] = ()  # (agents,) in a game, whose observations, actions and rewards have that axis
    test_episodes = 1000  # how many an evaluation plays, unless told
    most_episodes = 2**63  # that differ
    in_every_split = ""  # what all splits play alike, if they do, such as "one scenario"
    is_thread_safe = True  # so a large batch is drawn and stepped on several threads at once
    block_size = 4096  # how many episodes are best drawn at once

    def __init__(self, /, **options: Any) -> None:
        self.options = validated(self.options_schema, options, f"{type(self).__name__} options")
        if isinstance(getattr(self.options, "case", None), list | tuple):
            raise InputError(f"{type(self).__name__} takes one case here, not a list")
        wanted = self.options.observation
        if wanted != "features" and self.visible is None:
            raise InputError(f"{type(self).__name__} has no {wanted} observation, as it does not declare `visible`")
        if wanted == "graph" and self.visible and not self.visible.has_network:
            raise InputError(f"{type(self).__name__} has no graph observation, as it has no network: use raw")
        if self.options.penalty is False and self.reward_penalty == "inseparable":
            name = type(self).__name__
            raise InputError(f"{name} cannot take penalty=False: its violations cannot be taken out of its reward")
        if self.options.penalty is False and self.reward_penalty == "none":
            warnings.warn("penalty=False changes nothing, as this reward has no penalty", DataWarning, stacklevel=1)

    @abstractmethod
    def draw(self, draws: Draws) -> AnyState:
        """The start of one episode per stream. It depends on that stream and the options alone."""

    @abstractmethod
    def load(self, instance: Instance, draws: Draws) -> AnyState:
        """The start of a given episode, as a batch of one."""

    @abstractmethod
    def describe(self, state: AnyState) -> Instance:
        """What `load` takes, for a batch of one."""

    @abstractmethod
    def statement(self, instance: Instance) -> str:
        """The problem in words, with its data, units and signs."""

    @abstractmethod
    def step(self, state: AnyState, action: np.ndarray) -> Transition[AnyState]:
        """`action` is inside its space. A finished episode may be stepped, and that result is not read."""

    def features(self, state: AnyState) -> Observation:
        """The default observation, which is the task's own work."""
        return state.observation  # type: ignore[attr-defined]

    def observe(self, state: AnyState) -> Observation:
        """All that reaches the agent."""
        if self.has_features:
            return self.features(state)
        return self._by_agent(self.view.observe(self._declared().read(state), len(state) * prod(self.agent_axis)))

    @property
    def has_features(self) -> bool:
        """Features may rank the units and lines. The other observations, and their actions, list them as given."""
        return self.options.observation == "features"

    @cached_property
    def observation_space(self) -> spaces.Space[Any]:
        return self.feature_space if self.has_features else self.view.space

    @cached_property
    def view(self) -> RawView | GraphView:
        """What makes the `raw` or `graph` observation. Its `columns` say where each quantity lies."""
        if self.has_features:
            raise InputError("only the raw and graph observations have a view, and these are features")
        return VIEWS[self.options.observation](self._declared(), [self.visible_sample()])

    def visible_sample(self) -> Arrays:
        """Every episode that is drawn has arrays of these shapes."""
        return self._declared().read(self.draw(self.episode_draws([0])))

    def visible_arrays(self, state: AnyState) -> Arrays:
        """In MW and $, with the units and lines in the order of the action."""
        orders = self.feature_orders(state) if self.has_features else {}
        return self._by_agent(self._declared().listed(state, len(state) * prod(self.agent_axis), orders))

    def feature_orders(self, state: AnyState) -> Mapping[Part, Ints]:
        """For each part that the features rank, (batch, entries) of whom each entry of their action is for."""
        return {}

    def _declared(self) -> Visible:
        if self.visible is None:
            raise InputError(f"{type(self).__name__} does not declare `visible`")
        return self.visible

    def _by_agent(self, seen: Any) -> Any:
        if not self.agent_axis:
            return seen
        return map_arrays(lambda array: array.reshape(-1, *self.agent_axis, *array.shape[1:]), seen)

    def episode_draws(self, seeds: Sequence[int | None] | np.ndarray, numbers: Ints | int = 0) -> Draws:
        """The streams of episode `numbers` of the slots with these `seeds`, in this task's split."""
        return Draws.named(self.options.split, len(seeds)).branch(as_seeds(seeds)).branch(numbers)

    def checked(self, actions: Any, count: int) -> np.ndarray:
        """The actions of `count` episodes inside their space, or an `InputError`."""
        try:
            array = np.asarray(actions, dtype=np.float64, order="C")
        except (TypeError, ValueError):
            raise InputError("an action must be an array of numbers") from None
        shape = (count, *self.agent_axis, *(self.action_space.shape or ()))
        if array.shape != shape:
            alone = count == 1 and array.shape[:1] == (1,)  # a single environment's user never sees the batch axis
            raise InputError(f"the action has shape {array.shape[alone:]}, and must have shape {shape[alone:]}")
        if not isinstance(self.action_space, spaces.Box):
            return _as_choices(array, self.choice_counts)
        if np.count_nonzero(np.isnan(array)):
            raise InputError("the action holds NaN")
        return np.minimum(np.maximum(array, -1.0), 1.0)

    @cached_property
    def choice_counts(self) -> Ints:
        """Of each entry of a `MultiDiscrete` action, or of the one entry of a `Discrete`."""
        space: Any = self.action_space
        return space.nvec if isinstance(space, spaces.MultiDiscrete) else np.array([space.n])

    def action_masks(self, state: AnyState) -> Bools:
        """(batch, sum of `choice_counts`): the choices that can be carried out. Every entry has at least one."""
        if isinstance(self.action_space, spaces.Box):
            raise InputError(f"{type(self).__name__} has no action masks, as its actions are a Box")
        return np.ones((len(state), self.choice_counts.sum()), dtype=bool)

    def random_actions(self, state: AnyState, draws: Draws) -> np.ndarray:
        """Uniform over the space, or over the choices that the masks allow."""
        shape = self.action_space.shape or ()
        if isinstance(self.action_space, spaces.Box):
            return draws.uniform(-1, 1, *shape)
        luck = self.action_masks(state) + draws.uniform(0, 1, self.choice_counts.sum())
        entries = np.split(luck, self.choice_counts.cumsum()[:-1], axis=1)
        return np.column_stack([entry.argmax(axis=1) for entry in entries]).reshape(len(state), *shape)

    def situation(self, state: AnyState) -> str:
        """What the agent of a batch of one can see now, beyond the statement."""
        return ""

    def action_in_words(self, state: AnyState, action: np.ndarray) -> str:
        """For a batch of one."""
        return str(action[0].round(3).tolist())

    def as_shown(self, episode: Any) -> Any:
        """The `Episode` that pictures and text show for one of its own."""
        return episode

    def instance_names(self) -> list[str]:
        return []

    def instance_named(self, task_id: str) -> Instance:
        """What `reset(options={"task_id": ...})` plays."""
        raise InputError(f"{type(self).__name__} has no named instances, so it takes no task_id")

    def notes(self) -> dict[str, Any]:
        """What the task worked out from its options, and that a report should state."""
        return {}

    @staticmethod
    def classes(results: Info) -> Mapping[str, Bools]:
        """The kinds of episode whose scores a report should give apart."""
        return {}

    @staticmethod
    def block_size_for(numbers_each: int) -> int:
        """A `block_size` whose largest array stays near two million numbers."""
        return max(1, min(Task.block_size, 2_000_000 // max(numbers_each, 1)))

    @classmethod
    def baseline_names(cls) -> list[str]:
        names = dict.fromkeys(["random", "constant", *cls.reply_baselines, *cls.baselines])
        return sorted(names, key=lambda name: name == "reference")

    @classmethod
    def baselines_to_beat(cls) -> list[str]:
        """A policy is set beside the best of these. None of them sees the future, or an answer."""
        fair = [name for name in cls.baseline_names() if name not in cls.peeking_baselines]
        return ["constant", "rule"] if "rule" in fair else fair


def _as_choices(array: Floats, counts: Ints) -> Ints:
    is_choice = (array >= 0) & (array < counts) & (array == np.floor(array))
    if np.count_nonzero(is_choice) < array.size:
        first = int(is_choice.argmin())
        shown = "NaN" if np.isnan(array.flat[first]) else f"{array.flat[first]:g}"
        most = counts[first % len(counts)] - 1
        raise InputError(f"the action holds {shown}, where it takes a whole number from 0 to {most}")
    return array.astype(np.int64)


def action_box(n_entries: int) -> spaces.Box:
    return spaces.Box(-1, 1, (n_entries,), np.float32)
