"""Follow a real day on a real grid, within its ramps and line limits."""

from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.tasks import sampling
from gridzoo.tasks.answerable import GAP_DECAY, cost_gap, scored
from gridzoo.tasks.base import Info, Instance, Task, Transition, action_box
from gridzoo.tasks.multiperiod_dispatch.on_case import text
from gridzoo.tasks.multiperiod_dispatch.on_case.baselines import myopic, reference
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseDay, CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.observation import features_of, observe
from gridzoo.tasks.multiperiod_dispatch.on_case.reference import optimal_cost
from gridzoo.tasks.multiperiod_dispatch.on_case.rule import rule
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.multiperiod_dispatch.on_case.visible import VISIBLE
from gridzoo.tasks.multiperiod_dispatch.options import RampOptions
from gridzoo.tasks.multiperiod_dispatch.rubric import COST_WEIGHT, FIRST_FAULT_PENALTY, RUBRIC
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.single_period.minimums import minimum_notes

_DECIMALS = 4


class MultiperiodOnCase(Task[CaseState]):
    """Follow a real day's load on a grid at least cost, within ramps and line limits."""

    options_schema = RampOptions
    options: RampOptions
    reward_penalty = "optional"
    visible = VISIBLE
    rubric: ClassVar = RUBRIC
    baselines: ClassVar = {"myopic": myopic, "rule": rule, "reference": reference}
    reply_baselines: ClassVar = {"merit-order": lambda task, state: task.result_without_ramps(state)}
    test_episodes = 200

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.system = system = System(self.options)
        self.block_size = self.block_size_for(HOURS * max(system.network.n_buses, len(system.bus)))
        self.feature_space = features_of(system).space()
        self.action_space = action_box(len(system.bus))

    def draw(self, draws: Draws) -> CaseState:
        return CaseState.at_start(sampling.draw_accepted(draws, self._propose))

    def _propose(self, draws: Draws) -> tuple[CaseDay, sampling.Filters]:
        def near_one(noise: float, count: int) -> Floats:
            return draws.uniform(1 - noise, 1 + noise, count).round(_DECIMALS)

        system = self.system
        number = system.days.draw(draws)
        bus_scale = near_one(system.stress.bus_noise, system.network.n_buses)
        day = CaseDay.of(system, number, bus_scale, near_one(system.hour_noise, HOURS))
        return day, {"a feasible schedule exists": ~np.isnan(optimal_cost(day))} if self.options.score else {}

    def features(self, state: CaseState) -> Floats:
        return observe(state)

    def step(self, state: CaseState, action: Floats) -> Transition[CaseState]:
        system = self.system
        hour = state.play(state.power_for(action))
        merit_cost = system.unit_cost(state.unramped_mw()[:, system.units], system.price_rise(state.periods))
        reward = -COST_WEIGHT * (hour.cost - merit_cost + self.options.penalty * hour.penalty) / state.day.usual_cost
        reward -= self.options.penalty * FIRST_FAULT_PENALTY * (hour.after.has_failed > state.has_failed)
        done = hour.after.hour >= HOURS
        info = {"cost": hour.violation_mw, "shed_mw": hour.shed_mw}
        return Transition(hour.after, reward, done, info, self.result(hour.after) if done.any() else {})

    def result(self, end: CaseState) -> Info:
        feasible = ~end.has_failed
        totals: Info = {"feasible": feasible, "total_cost": end.total_cost}
        if not self.options.score:
            return totals
        gap = cost_gap(end.total_cost, optimal_cost(end.day))
        return scored(self.rubric, feasible, feasible * np.exp(-GAP_DECAY * gap), gap=gap, **totals)

    def result_without_ramps(self, state: CaseState) -> Info:
        for _ in range(HOURS):
            state = state.play(state.unramped_mw()).after
        return self.result(state)

    def load(self, instance: Instance, draws: Draws) -> CaseState:
        day = text.read_day(self.system, instance)
        if self.options.score and np.isnan(optimal_cost(day)[0]):
            raise InputError("instance: no dispatch meets its loads within the limits, so it has no score")
        return CaseState.at_start(day)

    def describe(self, state: CaseState) -> Instance:
        return text.describe_day(state.day)

    def statement(self, instance: Instance) -> str:
        return text.statement(text.read_day(self.system, instance))

    def situation(self, state: CaseState) -> str:
        return text.situation(state)

    def action_in_words(self, state: CaseState, action: np.ndarray) -> str:
        return f"{state.power_for(action)[0].round(1).tolist()} MW"

    def notes(self) -> dict[str, Any]:
        return minimum_notes(self.system.minimum_scale)
