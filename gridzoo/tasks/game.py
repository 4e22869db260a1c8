"""What a game with several agents adds to a task."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.base import AnyState, Task


@dataclass(frozen=True)
class Players:
    """Every agent's policy. `act` maps (batch, agents, features) and a memory to actions and the next memory.

    The memory is (batch, agents, memory_size), and starts an episode as zeros.
    """

    act: Callable[[Floats, Floats], tuple[Floats, Floats]]
    memory_size: int = 0

    def first_memory(self, observation: Floats) -> Floats:
        return np.zeros((*observation.shape[:2], self.memory_size), dtype=np.float32)


@dataclass(frozen=True)
class Memoryless:
    """The `act` of a function from (rows, features) to (rows, action), which every agent uses on its own row."""

    function: Callable[[Floats], Any]

    def __call__(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        actions = np.asarray(self.function(observation.reshape(-1, observation.shape[2]).copy()))
        fits = actions.ndim == 2 and len(actions) == observation[..., 0].size
        return actions.reshape(*observation.shape[:2], -1) if fits else actions, memory


class Game(Task[AnyState]):
    """A game has no score. Its players are judged by metrics, of which `objective` should be low."""

    agents: list[str]
    global_size: int  # of `global_view`
    strategies: ClassVar[Mapping[str, float]]  # fixed policies: each plays this value in every entry of its action
    objective: ClassVar[str]

    @abstractmethod
    def global_view(self, state: AnyState) -> Floats:
        """(batch, features), for a central critic."""

    @abstractmethod
    def assess(self, players: Players, state: AnyState) -> dict[str, Any]:
        """The metrics of `players` over the episodes that start at `state`: numbers, or a dict of them by agent."""

    @classmethod
    def baseline_names(cls) -> list[str]:
        return list(cls.strategies)

    def fixed_players(self, strategy: str) -> Players:
        return Players(_Constant(self.strategies[strategy], self.action_space.shape or ()))


@dataclass(frozen=True)
class _Constant:
    value: float
    shape: tuple[int, ...]

    def __call__(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        return np.full((*observation.shape[:2], *self.shape), self.value), memory
