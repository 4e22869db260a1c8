"""What every task that dispatches one period has in common, with or without a grid."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.tasks import sampling
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Info
from gridzoo.tasks.set_points import dearest_price, set_points
from gridzoo.tasks.single_period.case_instances import CaseOptions
from gridzoo.tasks.single_period.snapshot import CopperPlate
from gridzoo.tasks.visible import Part


@dataclass(frozen=True, eq=False)
class DispatchState(Batch):
    """An instance and its optimum."""

    snapshot: CopperPlate
    order: Ints  # (batch, units): whom each entry of the action sets
    optimal_mw: Floats  # (batch, units)
    optimal_cost: Floats  # NaN where there is no feasible dispatch
    dearest_price: Floats

    @classmethod
    def solved(cls, snapshot: CopperPlate, order: Ints, optimal_mw: Floats, **own_fields: Any) -> Self:
        top_price = dearest_price(snapshot.fleet, snapshot.demand_mw)
        return cls(snapshot, order, optimal_mw, snapshot.fleet.cost(optimal_mw), top_price, **own_fields)

    @property
    def is_feasible(self) -> np.ndarray:
        return ~np.isnan(self.optimal_cost)

    def action_for(self, output_mw: Floats) -> Floats:
        return set_points(output_mw, self.order, self.snapshot.fleet.pmin_mw, self.snapshot.fleet.pmax_mw)


AnyDispatch = TypeVar("AnyDispatch", bound=DispatchState)


class DispatchTask(AnswerableTask[AnyDispatch]):
    """An action holds a set-point for each unit, and an answer each unit's output in MW."""

    options_schema = CaseOptions
    options: CaseOptions

    @abstractmethod
    def propose(self, draws: Draws) -> tuple[AnyDispatch, sampling.Filters]:
        """A solved instance for each stream, and the filters that it must pass."""

    def draw(self, draws: Draws) -> AnyDispatch:
        return sampling.draw_accepted(draws, self.propose)

    def feature_orders(self, state: AnyDispatch) -> dict[Part, Ints]:
        return {"unit": state.order}

    def answer_for(self, state: AnyDispatch, action: Floats) -> Floats:
        return state.snapshot.balanced_mw(action, state.order)

    def reference_answer(self, state: AnyDispatch) -> Floats:
        return state.optimal_mw

    def examples(self, state: AnyDispatch) -> Info:
        optimum = {"dispatch_mw": state.optimal_mw, "cost": state.optimal_cost}
        return super().examples(state) | state.snapshot.arrays() | optimum
