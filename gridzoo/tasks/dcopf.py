"""DCOPF: dispatch a grid at least cost within its line limits."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints, total
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.grid.interface import loading, overload_mw
from gridzoo.solvers.dispatch import optimal_dispatch
from gridzoo.tasks import unit_format
from gridzoo.tasks.answerable import TOLERANCE_MW, AnswerableTask, Grade, cost_gap, past_tolerance
from gridzoo.tasks.base import Instance, State, Transition, action_box, observation_box
from gridzoo.tasks.case_hours import CaseHours, CaseOptions
from gridzoo.tasks.congestion_features import WatchedLines, WorstLines
from gridzoo.tasks.grid_format import GridInstance, describe_scenario, grid_in_words
from gridzoo.tasks.random_hours import RandomHours
from gridzoo.tasks.sampling import Filters, draw_accepted
from gridzoo.tasks.scenario import Scenario
from gridzoo.tasks.set_points import balanced_output, dearest_price, range_violation_mw, set_points

_GENERATED = {
    "easy": RandomHours(buses=(4, 5), units=(2, 3), max_units=4, max_lines=10, tight_chance=0.2),
    "medium": RandomHours(buses=(4, 8), units=(2, 4), max_units=4, max_lines=18, tight_chance=0.52),
    "hard": RandomHours(buses=(8, 12), units=(4, 4), max_units=4, max_lines=34, tight_chance=0.7, tight_limit=(0.06, 0.25)),
}


@dataclass(frozen=True, eq=False)
class SolvedHour(Batch):
    scenario: Scenario
    optimal_mw: Floats  # (batch, units)
    optimal_cost: Floats
    congested: Bools  # (batch, lines): at 98% or more of the limit in the optimum


@dataclass(frozen=True, eq=False)
class OpfState(State):
    hour: SolvedHour
    order: Ints  # (batch, units): whom each entry of the action sets
    dearest_price: Floats

    def action_for(self, output_mw: Floats) -> Floats:
        fleet = self.hour.scenario.fleet
        return set_points(output_mw, self.order, fleet.pmin_mw, fleet.pmax_mw)


class DCOPF(AnswerableTask[OpfState]):
    """Dispatch a grid at least cost within its line limits."""

    options_schema = CaseOptions
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.30, "optimality": 0.50, "congestion": 0.10}
    baselines: ClassVar = {
        "proportional": lambda state: np.zeros(state.order.shape),
        "merit-order": lambda state: state.action_for(state.hour.scenario.merit_order()[0]),
        "reference": lambda state: state.action_for(state.hour.optimal_mw),
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._hours: RandomHours | CaseHours
        self._view: WorstLines | WatchedLines
        if self.options.case is None:
            self._hours = _GENERATED[self.options.difficulty]
            self._shape = (self._hours.max_units, 1)
            self._view = WorstLines(self._hours.max_units, n_lines=4)
        else:
            self._hours = CaseHours(self.options)
            self._shape = self._hours.fleet.segment_mw.shape[1:]
            # The same sample at every difficulty and split, so that they share one observation.
            stressed = CaseHours(self.options.model_copy(update={"difficulty": "hard", "split": "train"}))
            sample = stressed.draw(Draws.named("watched lines", 256).branch(np.arange(256)))
            self._view = WatchedLines(sample, sample.grid, stressed.fleet.segment_price[0, :, 0])
            self.block_size = self.block_size_for(self._hours.network.n_lines)
        self.observation_space = observation_box(self._view.size)
        self.action_space = action_box(self._shape[0])

    def draw(self, draws: Draws) -> OpfState:
        return self._start(draw_accepted(draws, self._propose))

    def _propose(self, draws: Draws) -> tuple[SolvedHour, Filters]:
        scenario = self._hours.draw(draws)
        hour = self._solved(scenario)
        filters = {"a feasible dispatch exists": ~np.isnan(hour.optimal_cost)}
        if self.options.difficulty == "hard" and self.options.case is None:
            merit_flow_mw = scenario.flow_mw(scenario.merit_order()[0])
            filters["merit order overloads a line"] = overload_mw(scenario.grid, merit_flow_mw).max(axis=1) > TOLERANCE_MW
            even = self._grade(hour, dearest_price(scenario.fleet), self._output_mw(scenario, np.zeros(scenario.fleet.bus.shape), np.tile(np.arange(4), (len(draws), 1)))).measures
            filters["a proportional split fails or overpays"] = ~even["feasible"] | (even["gap"] >= 0.03)
        return hour, filters

    def _solved(self, scenario: Scenario) -> SolvedHour:
        best = optimal_dispatch(scenario.grid, scenario.fleet, scenario.load_mw, self.options.solver)
        congested = np.abs(loading(scenario.grid, best.flow_mw)) >= 0.98 - 1e-9
        return SolvedHour(scenario, best.dispatch_mw, scenario.fleet.cost(best.dispatch_mw), congested)

    def _start(self, hour: SolvedHour) -> OpfState:
        observation, order = self._view.observe(hour.scenario, hour.scenario.grid)
        return OpfState(observation, hour, order, dearest_price(hour.scenario.fleet))

    def _output_mw(self, scenario: Scenario, action: Floats, order: Ints) -> Floats:
        fleet = scenario.fleet
        return balanced_output(action, order, fleet.pmin_mw, fleet.pmax_mw, scenario.unit_island, scenario.demand_mw)

    def step(self, state: OpfState, action: Floats) -> Transition[OpfState]:
        scenario = state.hour.scenario
        grade = self.grade(state, self._output_mw(scenario, action, state.order))
        return self.final_step(state, self.reward(state, grade), grade)

    def grade(self, state: OpfState, answer: Floats) -> Grade:
        return self._grade(state.hour, state.dearest_price, answer)

    def _grade(self, hour: SolvedHour, top_price: Floats, answer: Floats) -> Grade:
        scenario = hour.scenario
        surplus_mw, outside_mw = scenario.surplus_mw(answer), range_violation_mw(scenario.fleet, answer)
        flow_mw = scenario.flow_mw(answer)
        faults = {
            "Output misses the load by {:.2f} MW.": total(past_tolerance(np.abs(surplus_mw))),
            "Units are outside their ranges by {:.2f} MW in all.": total(past_tolerance(outside_mw)),
            "Lines are overloaded by {:.2f} MW in all.": total(past_tolerance(np.maximum(overload_mw(scenario.grid, flow_mw), 0))),
        }
        feasible = sum(faults.values()) == 0
        billed_mw = total(np.maximum(-surplus_mw, 0)) + total(outside_mw)
        cost = scenario.fleet.cost(answer) + 2 * top_price * billed_mw
        gap = cost_gap(cost, hour.optimal_cost)
        missed = total(hour.congested & (np.abs(loading(scenario.grid, flow_mw)) < 0.9 - 1e-9))
        parts = {
            "feasibility": feasible * 1.0,
            "optimality": feasible * np.exp(-5 * gap),
            "congestion": feasible * (1 - missed / np.maximum(total(hour.congested), 1)),
        }
        return Grade(parts, {"feasible": feasible, "gap": gap, "total_cost": cost}, faults)

    def reward(self, state: OpfState, grade: Grade) -> Floats:
        import os
        a, b, c, d = map(float, os.environ.get("RW", "5,10,0.3,0").split(","))
        violation = sum(grade.faults.values()) / total(state.hour.scenario.demand_mw)
        return -a * grade.measures["gap"] - b * violation - c * ~grade.measures["feasible"] + d * (self.result(grade)["score"] - 1)

    def reference_answer(self, state: OpfState) -> Floats:
        return state.hour.optimal_mw

    def load(self, instance: Instance, draws: Draws) -> OpfState:
        hour = self._solved(validated(GridInstance, instance, "instance").scenario(*self._shape))
        if np.isnan(hour.optimal_cost[0]):
            raise InputError("instance: no dispatch meets the load within the limits of the units and lines")
        return self._start(hour)

    def describe(self, state: OpfState) -> Instance:
        return describe_scenario(state.hour.scenario)

    def statement(self, instance: Instance) -> str:
        return (
            f"{grid_in_words(instance)}\n\nFind the dispatch that meets the load at the least total cost. "
            "Each constraint has a tolerance of 0.5 MW."
        )

    def reply_format(self, instance: Instance) -> str:
        return f'{{"dispatch_mw": [<MW of each of the {len(instance["generators"])} generators, in order>]}}'

    def read_reply(self, state: OpfState, reply: dict[str, Any]) -> Floats:
        n_units = int(state.hour.scenario.fleet.present.sum())
        return unit_format.read_numbers(reply.get("dispatch_mw"), n_units, "dispatch_mw", state.order.shape[1])

    def write_reply(self, state: OpfState, answer: Floats) -> dict[str, Any]:
        return {"dispatch_mw": unit_format.write_numbers(answer[state.hour.scenario.fleet.present])}
