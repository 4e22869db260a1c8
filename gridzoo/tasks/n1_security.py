"""N1Security: one dispatch that keeps its limits now, and emergency limits after the loss of any one line."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.grid.interface import loading, total_overload_mw
from gridzoo.grid.limits import LineLimits, OutageLimits, worst_pair
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.solvers.problems.security import DEFAULT_EMERGENCY_FACTOR, MAX_EMERGENCY_FACTOR, smallest_secure_factor
from gridzoo.tasks.answerable import TOLERANCE_MW, Grade, cost_gap
from gridzoo.tasks.base import Difficulty, Info, Instance
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.set_points import dearest_price
from gridzoo.tasks.single_period.case_instances import CaseHours, CaseOptions
from gridzoo.tasks.single_period.instances import RandomHours
from gridzoo.tasks.single_period.scenario import Scenario
from gridzoo.tasks.single_period.task import GridDispatch, HourState, SolvedHour
from gridzoo.tasks.single_period.text import GridInstance, grid_in_words

EmergencyFactor = Annotated[float, Field(ge=1, le=MAX_EMERGENCY_FACTOR)]
_CASE_MARGIN = 1.05  # over the smallest factor that secures a case's peak


class SecurityOptions(CaseOptions):
    emergency_factor: EmergencyFactor | None = None  # by default 1.2, or as much more as a case needs


class SecurityInstance(GridInstance):
    emergency_factor: EmergencyFactor = DEFAULT_EMERGENCY_FACTOR
    excluded_outages: list[int] | None = None  # the bridges, which the grid itself decides


@dataclass(frozen=True, eq=False)
class SecureHour(SolvedHour):
    emergency_factor: float
    lodf: Floats | None  # of small grids; a network keeps its own

    def limits(self) -> OutageLimits:
        return OutageLimits(self.scenario.grid, self.emergency_factor, lodf=self.lodf)


def _plain_opf_mw(scenario: Scenario) -> Floats:
    return optimal_dispatch(LineLimits(scenario.grid), scenario.fleet, scenario.load_mw, "auto").dispatch_mw


class N1Security(GridDispatch):
    """Dispatch a grid at least cost so that it survives the loss of any one line."""

    revision = 2
    options_schema = SecurityOptions
    options: SecurityOptions
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.15, "security": 0.25, "optimality": 0.50}
    baselines: ClassVar = {
        "merit-order": lambda state: state.action_for(state.hour.scenario.merit_order()[0]),
        "plain-opf": lambda state: state.action_for(_plain_opf_mw(state.hour.scenario)),
        "reference": lambda state: state.action_for(state.hour.optimal_mw),
    }
    generated: ClassVar = {
        "easy": RandomHours(
            (4, 5), (3, 3), max_lines=8, tight_chance=0.4, tight_limit=(0.3, 0.5), mesh=(2, 2), has_bridges=False
        ),
        "medium": RandomHours(
            (4, 8), (3, 4), max_lines=13, tight_chance=0.72, tight_limit=(0.15, 0.25), mesh=(2, 2), has_bridges=False
        ),
        "hard": RandomHours(
            (8, 12), (4, 4), max_lines=19, tight_chance=0.8, tight_limit=(0.15, 0.35), mesh=(5, 2), has_bridges=False
        ),
    }
    lines_shown = (6, 4)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.emergency_factor = self.options.emergency_factor or DEFAULT_EMERGENCY_FACTOR
        if isinstance(self.hours, CaseHours) and self.options.emergency_factor is None:
            self.emergency_factor = _factor_for(self.hours.case, self.options.difficulty)

    def watched_limits(self, scenario: Scenario) -> LineLimits:
        return OutageLimits(scenario.grid, DEFAULT_EMERGENCY_FACTOR)

    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {"emergency_factor": self.emergency_factor}
        if isinstance(self.hours, CaseHours):
            notes["excluded_outages"] = self.hours.network.bridges.tolist()
        return notes

    def propose(self, draws: Draws) -> tuple[SecureHour, Filters]:
        hour = self._solved(self.hours.draw(draws), self.emergency_factor)
        filters = {"a secure dispatch exists": ~np.isnan(hour.optimal_cost)}
        if self.options.difficulty == "hard" and self.options.case is None:
            filters["the plain optimum is insecure"] = self.grade_hour(hour, _plain_opf_mw(hour.scenario)).violation > 0
            filters["merit order is insecure"] = self.grade_hour(hour, hour.scenario.merit_order()[0]).violation > 0
        return hour, filters

    def load(self, instance: Instance, draws: Draws) -> HourState:
        given = validated(SecurityInstance, instance, "instance")
        scenario = given.scenario(*self.hours.fleet_shape)
        if given.excluded_outages not in (None, bridges := _bridges(scenario)):
            raise InputError(f"instance: excluded_outages must be the lines whose loss splits the grid, {bridges}")
        hour = self._solved(scenario, given.emergency_factor)
        if np.isnan(hour.optimal_cost[0]):
            raise InputError("instance: no dispatch meets the load and is secure against every outage")
        return self.start(hour)

    def _solved(self, scenario: Scenario, factor: float) -> SecureHour:
        lodf = None if isinstance(scenario.grid, Network) else scenario.grid.lodf
        fleet, limits = scenario.fleet, OutageLimits(scenario.grid, factor, lodf=lodf)
        optimal_mw = optimal_dispatch(limits, fleet, scenario.load_mw, self.options.solver).dispatch_mw
        top_price = dearest_price(fleet, scenario.demand_mw)
        return SecureHour(scenario, optimal_mw, fleet.cost(optimal_mw), top_price, factor, lodf)

    def grade_hour(self, hour: SecureHour, output_mw: Floats) -> Grade:
        faults, cost, flow_mw = hour.check(output_mw)
        imbalance_mw, outside_mw, overload_mw = faults.values()
        now_mw = imbalance_mw + outside_mw + overload_mw
        limits, grid, factor = hour.limits(), hour.scenario.grid, hour.emergency_factor
        scaled_mw, rows = limits.tightest(flow_mw, with_intact=False)
        later_mw = factor * total_overload_mw(grid, scaled_mw, TOLERANCE_MW / factor)
        faults["After their worst outages, lines pass their emergency limits by {:.2f} MW in all."] = later_mw
        violation_mw = now_mw + later_mw
        secure, gap = violation_mw == 0.0, cost_gap(cost, hour.optimal_cost)
        outage, line = worst_pair(loading(grid, scaled_mw), rows)
        parts = now_mw == 0.0, secure, secure * np.exp(-5.0 * gap)
        result = self.scored(*parts, feasible=secure, gap=gap, total_cost=cost, worst_outage=outage, worst_line=line)
        return Grade(result, faults, violation_mw)

    def shared_arrays(self, state: HourState) -> Info:
        return super().shared_arrays(state) | {"emergency_factor": np.array(self.emergency_factor)}

    def explain(self, grade: Grade) -> str:
        outage, line = grade.result["worst_outage"][0], grade.result["worst_line"][0]
        worst = f" The worst outage is that of line {outage}, for line {line}." if outage >= 0 else ""
        return super().explain(grade) + worst

    def describe(self, state: HourState) -> Instance:
        bridges = _bridges(state.hour.scenario)
        excluded = {"excluded_outages": bridges} if bridges else {}
        return super().describe(state) | {"emergency_factor": state.hour.emergency_factor} | excluded

    def statement(self, instance: Instance) -> str:
        excluded = instance.get("excluded_outages")
        exception = f" Lines {excluded} are never lost, since that would split the grid." if excluded else ""
        return (
            f"{grid_in_words(instance)}\n\nFind the least-cost dispatch that meets the load within the limits, and "
            "that is N-1 secure: if any one line is lost, with no change to any output, every other line must stay "
            f"within {instance['emergency_factor']} times its limit.{exception} "
            "Each constraint has a tolerance of 0.5 MW."
        )


def _bridges(scenario: Scenario) -> list[int]:
    return scenario.grid.bridges.tolist() if isinstance(scenario.grid, Network) else []


@lru_cache(maxsize=8)
def _factor_for(case: Network, difficulty: Difficulty) -> float:
    """The smallest factor that secures the highest level of load that the intact grid can serve, and a margin."""
    hours = CaseHours(CaseOptions(case=case, difficulty=difficulty))
    for level in np.linspace(hours.peak, hours.trough, 13):
        factor = smallest_secure_factor(hours.network, hours.fleet, level * case.load_mw[None])
        if factor < np.inf:
            return max(DEFAULT_EMERGENCY_FACTOR, round(factor * _CASE_MARGIN, 2))
    raise InputError(f"{case.name} has no feasible dispatch at any level of load on {difficulty}, even when intact")
