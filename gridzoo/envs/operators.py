"""Single environments that also take an operator's orders."""

from collections.abc import Mapping, Sequence
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.envs.single import StepResult, TaskEnv
from gridzoo.tasks.many_grids import ManyGrids

Order = Mapping[str, Any]


class CommitmentEnv(TaskEnv):
    task: Any

    def act(self, orders: Order | Sequence[Order]) -> list[Any]:
        """Change the standing plans. Each order gets a verdict, with `accepted` and `reason`. No time passes."""
        self._slots.state, verdicts = self.task.act(self._running_state(), orders)
        return verdicts

    def simulate(self, orders: Order | Sequence[Order] = (), until: int = 24) -> dict[str, Any]:
        """Try `orders` on the forecast, up to hour `until`. Nothing changes."""
        return self.task.simulate(self._running_state(), orders, until)

    def advance_clock(self) -> StepResult:
        """Run four hours on the standing plans. Returns what `step` returns."""
        return self._result_of(self._slots.follow(self.task.step(self._running_state(), None)))


class EmergencyEnv(TaskEnv):
    @property
    def _emergency(self) -> Any:
        if isinstance(self.task, ManyGrids):
            raise InputError("typed orders are for an environment on one case, not a list")
        return self.task

    @property
    def grid_state(self) -> dict[str, Any]:
        """All that the operator can see, ready for JSON."""
        return self._emergency.grid_state(self._slots.state)

    def order_of(self, action: int) -> Any:
        """The typed order that a choice would give now."""
        return self._emergency.order_of(self._slots.state, self.task.checked([action], 1)[0])

    def act(self, order: Any) -> StepResult:
        """A step on a typed order. `info` adds why it was refused, as `refusal`, and at the end `reasons`."""
        transition, refusal = self._emergency.act(self._running_state(), order)
        result = self._result_of(self._slots.follow(transition))
        result[4].update(
            {"refusal": refusal} | ({"reasons": self._emergency.reasons(transition.state)} if result[2] else {})
        )
        return result
