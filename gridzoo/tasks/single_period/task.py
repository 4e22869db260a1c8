"""What the tasks that dispatch a grid for one hour have in common: all but their limits and rubric."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total, total_by_group, total_outside
from gridzoo.grid.interface import total_overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks import sampling, unit_format
from gridzoo.tasks.answerable import IMBALANCE, OUT_OF_RANGE, TOLERANCE_MW, AnswerableTask, Grade
from gridzoo.tasks.base import Info, Instance, State, Transition, action_box
from gridzoo.tasks.observation import observation_box
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.set_points import set_points
from gridzoo.tasks.single_period.case_instances import CaseHours, CaseOptions, sampling_units
from gridzoo.tasks.single_period.instances import RandomHours
from gridzoo.tasks.single_period.observation import WatchedLines, WorstLines
from gridzoo.tasks.single_period.scenario import Scenario
from gridzoo.tasks.single_period.text import describe_scenario


class RewardWeights(NamedTuple):
    score: float
    gap: float
    violation: float  # per MW as a share of the load


@dataclass(frozen=True, eq=False)
class SolvedHour(Batch):
    scenario: Scenario
    optimal_mw: Floats  # (batch, units)
    optimal_cost: Floats  # NaN where there is no feasible dispatch
    dearest_price: Floats

    def limits(self) -> LineLimits:
        """Every limit on flows that the task sets."""
        return LineLimits(self.scenario.grid)

    def check(self, output_mw: Floats) -> tuple[Info, Floats, Floats]:
        """The faults of a dispatch on the intact grid, its cost with penalties, and its flows."""
        scenario, fleet, flow_mw = self.scenario, self.scenario.fleet, self.scenario.flow_mw(output_mw)
        imbalance_mw, outside_mw, penalty = _unit_faults(
            output_mw, fleet.pmin_mw, fleet.pmax_mw, scenario.unit_island, scenario.demand_mw, self.dearest_price
        )
        faults = {
            IMBALANCE: imbalance_mw,
            OUT_OF_RANGE: outside_mw,
            "Lines are overloaded by {:.2f} MW in all.": total_overload_mw(scenario.grid, flow_mw, TOLERANCE_MW),
        }
        return faults, fleet.cost(output_mw) + penalty, flow_mw


@compiled
def _unit_faults(
    output_mw: Floats, pmin_mw: Floats, pmax_mw: Floats, unit_island: Ints, demand_mw: Floats, dearest_price: Floats
) -> tuple[Floats, Floats, Floats]:
    """Imbalance and range violation past the tolerance, and 2 cmax for each MW of any shortfall or range violation."""
    supply_mw = total_by_group(output_mw, unit_island, demand_mw.shape[1])
    billed_mw = total_outside(supply_mw, demand_mw, supply_mw, 0.0) + total_outside(output_mw, pmin_mw, pmax_mw, 0.0)
    imbalance_mw = total_outside(supply_mw, demand_mw, demand_mw, TOLERANCE_MW)
    return imbalance_mw, total_outside(output_mw, pmin_mw, pmax_mw, TOLERANCE_MW), 2 * dearest_price * billed_mw


@dataclass(frozen=True, eq=False)
class HourState(State):
    hour: Any  # the task's own `SolvedHour`
    order: Ints  # (batch, units): whom each entry of the action sets

    def action_for(self, output_mw: Floats) -> Floats:
        fleet = self.hour.scenario.fleet
        return set_points(output_mw, self.order, fleet.pmin_mw, fleet.pmax_mw)


class GridDispatch(AnswerableTask[HourState]):
    options_schema = CaseOptions
    options: CaseOptions
    draw_operations = 10_000
    generated: ClassVar[Mapping[str, RandomHours]]  # by difficulty
    lines_shown: ClassVar[tuple[int, int]]  # of a generated grid: at merit order, and at a proportional split

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.hours: RandomHours | CaseHours
        self.view: WorstLines | WatchedLines
        if self.options.case is None:
            self.hours = self.generated[self.options.difficulty]
            self.view = WorstLines(self.hours.max_units, *self.lines_shown)
            self._weights = RewardWeights(score=1.0, gap=1.0, violation=3.0)
        else:
            self.hours = CaseHours(self.options)
            # The same sample at every difficulty and split, so that they share one observation.
            stressed = CaseHours(CaseOptions(case=self.hours.case, difficulty="hard"), sampling_units)
            self.block_size = self.block_size_for(stressed.network.n_lines)
            sample = stressed.sample(min(256, self.block_size))
            self.view = WatchedLines(sample, self.watched_limits(sample), self.hours.fleet.first_price[0])
            # One grid can be learned to a gap ten times smaller, which the score alone would hardly tell.
            self._weights = RewardWeights(score=0.3, gap=20.0, violation=30.0)
        self.observation_space = observation_box(self.view.size)
        self.action_space = action_box(self.hours.fleet_shape[0])

    def watched_limits(self, scenario: Scenario) -> LineLimits:
        """The limits by which a case's observation chooses its lines."""
        return LineLimits(scenario.grid)

    @abstractmethod
    def propose(self, draws: Draws) -> tuple[Any, Filters]:
        """A `SolvedHour` from `self.hours`, and the filters that it must pass."""

    def draw(self, draws: Draws) -> HourState:
        return self.start(sampling.draw_accepted(draws, self.propose))

    def start(self, hour: SolvedHour) -> HourState:
        observation, order = self.view.observe(hour.scenario, hour.limits())
        return HourState(observation, hour, order)

    def step(self, state: HourState, action: Floats) -> Transition[HourState]:
        scenario = state.hour.scenario
        grade = self.grade_hour(state.hour, self.answer_for(state, action))
        reward = _reward(
            grade.result["score"], grade.result["gap"], grade.violation, scenario.demand_mw, *self._weights
        )
        return self.final_step(state, reward, grade)

    def answer_for(self, state: HourState, action: Floats) -> Floats:
        return state.hour.scenario.balanced_mw(action, state.order)

    def examples(self, state: HourState) -> Info:
        optimum = {"dispatch_mw": state.hour.optimal_mw, "cost": state.hour.optimal_cost}
        return super().examples(state) | state.hour.scenario.arrays() | optimum

    def shared_arrays(self, state: HourState) -> Info:
        return state.hour.scenario.shared_arrays()

    def grade(self, state: HourState, answer: Floats) -> Grade:
        return self.grade_hour(state.hour, answer)

    @abstractmethod
    def grade_hour(self, hour: Any, output_mw: Floats) -> Grade: ...

    def reference_answer(self, state: HourState) -> Floats:
        return state.hour.optimal_mw

    def describe(self, state: HourState) -> Instance:
        return describe_scenario(state.hour.scenario)

    def reply_format(self, instance: Instance) -> str:
        return f'{{"dispatch_mw": [<MW of each of the {len(instance["generators"])} generators, in order>]}}'

    def read_reply(self, state: HourState, reply: dict[str, Any]) -> Floats:
        n_units = int(state.hour.scenario.fleet.present.sum())
        return unit_format.read_numbers(reply.get("dispatch_mw"), n_units, "dispatch_mw", state.order.shape[1])

    def write_reply(self, state: HourState, answer: Floats) -> dict[str, Any]:
        return {"dispatch_mw": unit_format.write_numbers(answer[state.hour.scenario.fleet.present])}


@compiled
def _reward(
    score: Floats,
    gap: Floats,
    violation_mw: Floats,
    demand_mw: Floats,
    per_score: float,
    per_gap: float,
    per_load: float,
) -> Floats:
    return per_score * (score - 1) - per_gap * gap - per_load * violation_mw / np.maximum(total(demand_mw), 1.0)
