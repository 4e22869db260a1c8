"""N1Security: one dispatch that keeps its limits now, and emergency limits after the loss of any one line."""

from dataclasses import dataclass
from functools import lru_cache, partial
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
from gridzoo.tasks.answerable import GAP_DECAY, TOLERANCE_MW, Grade, cost_gap
from gridzoo.tasks.base import Difficulty, Info, Instance
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.baselines import cheapest_swaps, merit_order, reference
from gridzoo.tasks.single_period.case_instances import CaseOptions, CaseSnapshots
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.single_period.task import GridDispatch, GridState
from gridzoo.tasks.single_period.text import GridInstance, grid_in_words

EmergencyFactor = Annotated[float, Field(ge=1, le=MAX_EMERGENCY_FACTOR)]
_CASE_MARGIN = 1.05  # over the smallest factor that secures a case's peak
_LEVELS_TRIED = 13  # of a case's load, from its peak down
_MESHED = partial(RandomSnapshots, mesh=(2, 2), has_bridges=False)


class SecurityOptions(CaseOptions):
    emergency_factor: EmergencyFactor | None = None  # by default 1.2, or as much more as a case needs


class SecurityInstance(GridInstance):
    emergency_factor: EmergencyFactor = DEFAULT_EMERGENCY_FACTOR
    excluded_outages: list[int] | None = None  # the bridges, which the grid itself decides


@dataclass(frozen=True, eq=False)
class SecurityState(GridState):
    emergency_factor: float
    lodf: Floats | None  # of small grids; a network keeps its own

    def limits(self) -> OutageLimits:
        return OutageLimits(self.snapshot.grid, self.emergency_factor, lodf=self.lodf)


def _plain_opf_mw(snapshot: Snapshot) -> Floats:
    return optimal_dispatch(LineLimits(snapshot.grid), snapshot.fleet, snapshot.load_mw, "auto").dispatch_mw


def plain_opf(state: SecurityState) -> Floats:
    """The optimum of the intact grid, which ignores outages."""
    return state.action_for(_plain_opf_mw(state.snapshot))


class N1Security(GridDispatch[SecurityState]):
    """Dispatch a grid at least cost so that it survives the loss of any one line."""

    revision = 2
    options_schema = SecurityOptions
    options: SecurityOptions
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.15, "security": 0.25, "optimality": 0.50}
    fault_sentences: ClassVar = GridDispatch.fault_sentences | {
        "outage_overload": "After their worst outages, lines pass their emergency limits by {:.2f} MW in all."
    }
    lines_shown = (6, 4)
    baselines: ClassVar = {
        "merit-order": merit_order,
        "plain-opf": plain_opf,
        "rule": partial(cheapest_swaps, lines_shown),
        "reference": reference,
    }
    generated: ClassVar = {
        "easy": _MESHED(buses=(4, 5), units=(3, 3), max_lines=8, tight_chance=0.4, tight_limit=(0.3, 0.5)),
        "medium": _MESHED(buses=(4, 8), units=(3, 4), max_lines=13, tight_chance=0.72, tight_limit=(0.15, 0.25)),
        "hard": _MESHED(
            buses=(8, 12), units=(4, 4), max_lines=19, tight_chance=0.8, tight_limit=(0.15, 0.35), mesh=(5, 2)
        ),
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.emergency_factor = self.options.emergency_factor or DEFAULT_EMERGENCY_FACTOR
        if isinstance(self.snapshots, CaseSnapshots) and self.options.emergency_factor is None:
            self.emergency_factor = _factor_for(self.snapshots.case, self.options.difficulty)

    def monitored_limits(self, snapshot: Snapshot) -> LineLimits:
        return OutageLimits(snapshot.grid, DEFAULT_EMERGENCY_FACTOR)

    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {"emergency_factor": self.emergency_factor}
        if isinstance(self.snapshots, CaseSnapshots):
            notes["excluded_outages"] = self.snapshots.network.bridges.tolist()
        return notes

    def propose(self, draws: Draws) -> tuple[SecurityState, Filters]:
        snapshot = self.snapshots.draw(draws)
        state = self._solved(snapshot, self.emergency_factor)
        filters = {"a secure dispatch exists": state.is_feasible}
        if self.options.difficulty == "hard" and self.options.case is None:
            filters["the plain optimum is insecure"] = self.grade(state, _plain_opf_mw(snapshot)).violation > 0
            filters["merit order is insecure"] = self.grade(state, snapshot.merit_order_mw()).violation > 0
        return state, filters

    def load(self, instance: Instance, draws: Draws) -> SecurityState:
        given = validated(SecurityInstance, instance, "instance")
        snapshot = given.snapshot(*self.snapshots.fleet_shape)
        bridges = snapshot.grid.bridges.tolist()
        if given.excluded_outages not in (None, bridges):
            raise InputError(f"instance: excluded_outages must be the lines whose loss splits the grid, {bridges}")
        state = self._solved(snapshot, given.emergency_factor)
        return self.playable(state, "meets the load and is secure against every outage")

    def _solved(self, snapshot: Snapshot, factor: float) -> SecurityState:
        lodf = None if snapshot.grid.is_shared else snapshot.grid.lodf
        limits = OutageLimits(snapshot.grid, factor, lodf=lodf)
        best = optimal_dispatch(limits, snapshot.fleet, snapshot.load_mw, self.options.solver)
        order = self.view.unit_order(snapshot)
        return SecurityState.solved(snapshot, order, best.dispatch_mw, emergency_factor=factor, lodf=lodf)

    def grade(self, state: SecurityState, answer: Floats) -> Grade:
        audit = state.audit(answer)
        grid = state.snapshot.grid
        factor = state.emergency_factor
        scaled_mw, rows = state.limits().tightest(audit.flow_mw, with_intact=False)
        after_outages_mw = factor * total_overload_mw(grid, scaled_mw, TOLERANCE_MW / factor)
        violation_mw = audit.violation_mw + after_outages_mw
        secure = violation_mw == 0.0
        gap = cost_gap(audit.cost, state.optimal_cost)
        outage, line = worst_pair(loading(grid, scaled_mw), rows)
        result = self.scored(
            audit.violation_mw == 0.0,
            secure,
            secure * np.exp(-GAP_DECAY * gap),
            feasible=secure,
            gap=gap,
            total_cost=audit.cost,
            worst_outage=outage,
            worst_line=line,
        )
        return Grade(result, audit.faults | {"outage_overload": after_outages_mw}, violation_mw)

    def shared_arrays(self, state: SecurityState) -> Info:
        return super().shared_arrays(state) | {"emergency_factor": np.array(self.emergency_factor)}

    def explain(self, grade: Grade) -> str:
        outage, line = grade.result["worst_outage"][0], grade.result["worst_line"][0]
        worst = f" The worst outage is that of line {outage}, for line {line}." if outage >= 0 else ""
        return super().explain(grade) + worst

    def describe(self, state: SecurityState) -> Instance:
        bridges = state.snapshot.grid.bridges.tolist()
        excluded = {"excluded_outages": bridges} if bridges else {}
        return super().describe(state) | {"emergency_factor": state.emergency_factor} | excluded

    def statement(self, instance: Instance) -> str:
        excluded = instance.get("excluded_outages")
        exception = f" Lines {excluded} are never lost, since that would split the grid." if excluded else ""
        return (
            f"{grid_in_words(instance)}\n\nFind the least-cost dispatch that meets the load within the limits, and "
            "that is N-1 secure: if any one line is lost, with no change to any output, every other line must stay "
            f"within {instance['emergency_factor']} times its limit.{exception} "
            "Each constraint has a tolerance of 0.5 MW."
        )


@lru_cache(maxsize=8)
def _factor_for(case: Network, difficulty: Difficulty) -> float:
    """The smallest factor that secures the highest level of load that the intact grid can serve, and a margin."""
    snapshots = CaseSnapshots(CaseOptions(case=case, difficulty=difficulty))
    for level in np.linspace(snapshots.peak, snapshots.trough, _LEVELS_TRIED):
        factor = smallest_secure_factor(snapshots.network, snapshots.fleet, level * case.load_mw[None])
        if factor < np.inf:
            return max(DEFAULT_EMERGENCY_FACTOR, round(factor * _CASE_MARGIN, 2))
    raise InputError(f"{case.name} has no feasible dispatch at any level of load on {difficulty}, even when intact")
