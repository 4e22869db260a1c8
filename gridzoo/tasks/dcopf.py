"""DCOPF: dispatch a grid at least cost within its line limits."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.core.rows import total
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks.answerable import CLEAR_OVERPAYMENT, Grade, cost_gap
from gridzoo.tasks.base import Instance
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.set_points import dearest_price
from gridzoo.tasks.single_period.congestion import congested_lines
from gridzoo.tasks.single_period.instances import RandomHours
from gridzoo.tasks.single_period.scenario import Scenario
from gridzoo.tasks.single_period.task import GridDispatch, HourState, SolvedHour
from gridzoo.tasks.single_period.text import GridInstance, grid_in_words


@dataclass(frozen=True, eq=False)
class OpfHour(SolvedHour):
    congested: Bools  # (batch, lines): at 98% or more of the limit in every optimum


class DCOPF(GridDispatch):
    """Dispatch a grid at least cost within its line limits."""

    revision = 2
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.30, "optimality": 0.50, "congestion": 0.10}
    baselines: ClassVar = {
        "proportional": lambda state: np.zeros(state.order.shape),
        "merit-order": lambda state: state.action_for(state.hour.scenario.merit_order()[0]),
        "reference": lambda state: state.action_for(state.hour.optimal_mw),
    }
    generated: ClassVar = {
        "easy": RandomHours(buses=(4, 5), units=(2, 3), max_lines=10, tight_chance=0.2),
        "medium": RandomHours(buses=(4, 8), units=(2, 4), max_lines=18, tight_chance=0.52),
        "hard": RandomHours(buses=(8, 12), units=(4, 4), max_lines=34, tight_chance=0.7, tight_limit=(0.06, 0.25)),
    }
    lines_shown = (4, 0)

    def propose(self, draws: Draws) -> tuple[OpfHour, Filters]:
        scenario = self.hours.draw(draws)
        hour = self._solved(scenario)
        filters = {"a feasible dispatch exists": ~np.isnan(hour.optimal_cost)}
        if self.options.difficulty == "hard" and self.options.case is None:
            merit = self.grade_hour(hour, scenario.merit_order()[0]).result
            even = self.grade_hour(hour, scenario.proportional_mw()).result
            filters["merit order overloads a line"] = ~merit["feasible"]
            filters["a proportional split fails or overpays"] = ~even["feasible"] | (even["gap"] >= CLEAR_OVERPAYMENT)
        return hour, filters

    def load(self, instance: Instance, draws: Draws) -> HourState:
        hour = self._solved(validated(GridInstance, instance, "instance").scenario(*self.hours.fleet_shape))
        if np.isnan(hour.optimal_cost[0]):
            raise InputError("instance: no dispatch meets the load within the limits of the units and lines")
        return self.start(hour)

    def _solved(self, scenario: Scenario) -> OpfHour:
        fleet = scenario.fleet
        best = optimal_dispatch(LineLimits(scenario.grid), fleet, scenario.load_mw, self.options.solver)
        top_price = dearest_price(fleet, scenario.demand_mw)
        congested = congested_lines(scenario, best)
        return OpfHour(scenario, best.dispatch_mw, fleet.cost(best.dispatch_mw), top_price, congested)

    def grade_hour(self, hour: OpfHour, output_mw: Floats) -> Grade:
        faults, cost, flow_mw = hour.check(output_mw)
        imbalance_mw, outside_mw, overload_mw = faults.values()
        violation_mw = imbalance_mw + outside_mw + overload_mw
        feasible, gap = violation_mw == 0.0, cost_gap(cost, hour.optimal_cost)
        missed = total(hour.congested & (np.abs(loading(hour.scenario.grid, flow_mw)) < 0.9 - 1e-9))
        congestion = 1.0 - missed / np.maximum(total(hour.congested), 1.0)
        parts = feasible, feasible * np.exp(-5.0 * gap), feasible * congestion
        return Grade(self.scored(*parts, feasible=feasible, gap=gap, total_cost=cost), faults, violation_mw)

    def statement(self, instance: Instance) -> str:
        return (
            f"{grid_in_words(instance)}\n\nFind the dispatch that meets the load at the least total cost. "
            "Each constraint has a tolerance of 0.5 MW."
        )
