"""What a game with several agents adds to a task."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.tasks.base import AnyState, Task
from gridzoo.tasks.policy import Policy

Table = dict[str, np.ndarray]  # columns that broadcast to one shape, with a row for each of its entries


class Assessment(NamedTuple):
    metrics: dict[str, Any]  # numbers, None where one is undefined, or dicts of those by agent
    tables: dict[str, Table]  # of every step


class Menu(NamedTuple):
    """(choices, action) each. A choice stands for the actions on the line from its `low` to its `high`."""

    low: Floats
    high: Floats


class Game(Task[AnyState]):
    """A game has no score. Its players are judged together by metrics, of which `metric` names the one to select by.

    Its `baselines` are fixed strategies, which every agent plays.
    """

    agents: list[str]
    global_size: int  # of `global_view`
    outcomes: ClassVar[Mapping[str, str]] = {}  # those of its `measures` that a report draws against the options
    footnote: ClassVar[str] = ""  # under a table of its metrics
    text_hint: ClassVar[str] = "it has several agents"  # to whoever tries to play it as text

    @abstractmethod
    def global_view(self, state: AnyState) -> Floats:
        """(batch, features), for a central critic."""

    @abstractmethod
    def luck(self, state: AnyState) -> Draws:
        """Streams for the agents' random choices at this step, which depend on the episode alone."""

    @abstractmethod
    def assess(self, players: Policy, state: AnyState) -> Assessment:
        """How `players` do over the episodes that start at `state`."""

    def menu(self, agent: int, fineness: int) -> Menu:
        """Choices that span what is worth playing, for a learner that mixes among them."""
        raise InputError(f"{type(self).__name__} has no menu of actions to mix among")

    def payoffs(self, state: AnyState, actions: Floats, agent: int, tried: Floats) -> Floats:
        """(batch, k): the agent's reward for each of its (batch, k, action) `tried`, if the others play `actions`."""
        raise NotImplementedError  # by a game that has a menu

    @classmethod
    def baseline_names(cls) -> list[str]:
        return list(cls.baselines)
