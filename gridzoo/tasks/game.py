"""What a game with several agents adds to a task."""

from abc import abstractmethod
from typing import Any, ClassVar

from gridzoo.core.batch import Floats
from gridzoo.tasks.base import AnyState, Task
from gridzoo.tasks.policy import Policy


class Game(Task[AnyState]):
    """A game has no score. Its players are judged together by metrics, of which `metric` names the one to select by.

    Its `baselines` are fixed strategies, which every agent plays.
    """

    agents: list[str]
    global_size: int  # of `global_view`
    footnote: ClassVar[str] = ""  # under a table of its metrics
    text_hint: ClassVar[str] = "it has several agents"  # to whoever tries to play it as text

    @abstractmethod
    def global_view(self, state: AnyState) -> Floats:
        """(batch, features), for a central critic."""

    @abstractmethod
    def assess(self, players: Policy, state: AnyState) -> dict[str, Any]:
        """The metrics of `players` over the episodes that start at `state`: numbers, or a dict of them by agent."""

    @classmethod
    def baseline_names(cls) -> list[str]:
        return list(cls.baselines)
