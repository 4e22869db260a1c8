"""What plays a task. Baselines, models, users' functions and a market's rivals all take this one form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


class Policy(Protocol):
    def __call__(self, state: Any, memory: Any, /) -> tuple[Any, Any]:
        """The actions for a batch of episodes, and the memory for their next step. It is None at their start."""


@dataclass(frozen=True)
class Memoryless:
    """The policy of a function from a state to its actions."""

    act: Callable[[Any], Any]

    def __call__(self, state: Any, memory: None) -> tuple[Any, None]:
        return self.act(state), None
