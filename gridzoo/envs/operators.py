"""Single environments that also take an operator's orders."""

from collections.abc import Mapping, Sequence
from typing import Any

from gridzoo.envs.single import StepResult, TaskEnv

Order = Mapping[str, Any]


class CommitmentEnv(TaskEnv):
    def act(self, orders: Order | Sequence[Order]) -> list[Any]:
        """Change the standing plans. Each order gets a verdict, with `accepted` and `reason`. No time passes."""
        self._slots.state, verdicts = self.task.act(self._running_state(), orders)
        return verdicts

    def simulate(self, orders: Order | Sequence[Order] = (), until: int = 24) -> dict[str, Any]:
        """Try `orders` on the forecast, up to hour `until`. Nothing changes."""
        return self.task.simulate(self._running_state(), orders, until)

    def advance_clock(self) -> StepResult:
        """Run four hours on the standing plans. Returns what `step` returns."""
        return self._result_of(self._slots.follow(self.task.advance(self._running_state())))
