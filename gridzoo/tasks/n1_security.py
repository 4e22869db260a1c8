"""N1Security: one dispatch that keeps its limits now, and emergency limits after the loss of any one line."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.data.profiles.profile import Profile
from gridzoo.grid.interface import Grid, per_row, total_overload_mw
from gridzoo.grid.limits import LineLimits, OutageLimits
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.solvers.problems.security import DEFAULT_EMERGENCY_FACTOR, MAX_EMERGENCY_FACTOR, unsecurable_outages
from gridzoo.tasks.answerable import GAP_DECAY, TOLERANCE_MW, Grade, cost_gap
from gridzoo.tasks.base import Difficulty, Info, Instance
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.baselines import cheapest_swaps, merit_order, reference
from gridzoo.tasks.single_period.case_instances import CaseOptions, CaseSnapshots
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.single_period.task import GridDispatch, GridState
from gridzoo.tasks.single_period.text import GridInstance, grid_in_words
from gridzoo.tasks.single_period.visible import ONE_PERIOD, Seen
from gridzoo.tasks.visible import Quantity, Visible

EmergencyFactor = Annotated[float, Field(ge=1, le=MAX_EMERGENCY_FACTOR)]
_SECURED_QUANTILES = (0.01, 0.99)  # of a case's levels of load: an outage counts if both can be secured against it
_LEVELS_TRIED = 21  # between those, where the intact grid cannot serve them
_MESHED = partial(RandomSnapshots, mesh=(2, 2), has_bridges=False)


class SecurityOptions(CaseOptions):
    emergency_factor: EmergencyFactor | None = None  # by default 1.2


class SecurityInstance(GridInstance):
    emergency_factor: EmergencyFactor = DEFAULT_EMERGENCY_FACTOR
    excluded_outages: list[int] | None = None  # by default the bridges, which it must hold


@dataclass(frozen=True, eq=False)
class SecurityState(GridState):
    emergency_factor: float
    unsecured: tuple[int, ...]  # the outages that are left out, beside the bridges
    lodf: Floats | None  # of small grids; a network keeps its own

    def limits(self) -> OutageLimits:
        return _limits(self.snapshot.grid, self.emergency_factor, self.unsecured, self.lodf)

    def excluded_outages(self) -> list[int]:
        return _excluded(self.snapshot.grid, self.unsecured)


class SecuritySeen(Seen):
    def __init__(self, state: SecurityState) -> None:
        super().__init__(state.snapshot)
        self.state = state

    def may_be_lost(self) -> np.ndarray:
        grid = self.snapshot.grid
        lost = per_row(grid.reactance_pu) < np.inf
        if grid.is_shared:  # generated grids have no bridge
            lost[:, self.state.excluded_outages()] = False
        return lost

    def worst_loading(self) -> Floats:
        return self.loading(self.state.limits().tightest(self.merit_flow_mw)[0])


_OF_OUTAGES = (
    Quantity(
        "grid_emergency_factor",
        "share",
        "On the limits after an outage",
        lambda seen: np.array([seen.state.emergency_factor]),
    ),
    Quantity("line_may_be_lost", "flag", "Its outage counts", SecuritySeen.may_be_lost),
    Quantity(
        "line_worst_merit_loading", "share", "The highest, intact or after any outage", SecuritySeen.worst_loading
    ),
)


def _limits(grid: Grid, factor: float, unsecured: tuple[int, ...], lodf: Floats | None = None) -> OutageLimits:
    if unsecured and isinstance(grid, Network):
        return _limits_without(grid, factor, unsecured)
    return OutageLimits(grid, factor, lodf=lodf)


@lru_cache(maxsize=4)
def _limits_without(network: Network, factor: float, unsecured: tuple[int, ...]) -> OutageLimits:
    """Kept, since making them takes longer than a step."""
    return OutageLimits(network, factor).without(np.array(unsecured))


def _excluded(grid: Grid, unsecured: tuple[int, ...]) -> list[int]:
    return sorted([*grid.bridges.tolist(), *unsecured])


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
    visible = Visible((*ONE_PERIOD, *_OF_OUTAGES), SecuritySeen, acts_on=("unit",))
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
    unsecured: tuple[int, ...] = ()  # of its case

    @property
    def emergency_factor(self) -> float:
        return self.options.emergency_factor or DEFAULT_EMERGENCY_FACTOR

    def prepare_case(self, snapshots: CaseSnapshots) -> None:
        self.unsecured = _unsecured(snapshots.case, snapshots.profile, self.options.difficulty, self.emergency_factor)
        super().prepare_case(snapshots)

    def case_limits(self, network: Network) -> OutageLimits:
        return _limits(network, self.emergency_factor, self.unsecured)

    def monitored_limits(self, snapshot: Snapshot) -> LineLimits:
        return OutageLimits(snapshot.grid, DEFAULT_EMERGENCY_FACTOR)

    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {"emergency_factor": self.emergency_factor}
        if isinstance(self.snapshots, CaseSnapshots):
            notes["excluded_outages"] = _excluded(self.snapshots.network, self.unsecured)
        return notes | super().notes()

    def propose(self, draws: Draws) -> tuple[SecurityState, Filters]:
        snapshot = self.snapshots.draw(draws)
        state = self._solved(snapshot, self.emergency_factor, self.unsecured)
        filters = {"a secure dispatch exists": state.is_feasible}
        if self.options.difficulty == "hard" and self.options.case is None:
            filters["the plain optimum is insecure"] = self.grade(state, _plain_opf_mw(snapshot)).violation > 0
            filters["merit order is insecure"] = self.grade(state, snapshot.merit_order_mw()).violation > 0
        return state, filters

    def load(self, instance: Instance, draws: Draws) -> SecurityState:
        given = validated(SecurityInstance, instance, "instance")
        snapshot = given.snapshot(*self.snapshots.fleet_shape)
        bridges = snapshot.grid.bridges.tolist()
        excluded = set(bridges if given.excluded_outages is None else given.excluded_outages)
        if not excluded <= set(range(len(given.lines))):
            raise InputError(f"instance: excluded_outages must be lines, which run from 0 to {len(given.lines) - 1}")
        if not excluded >= set(bridges):
            raise InputError(f"instance: excluded_outages must hold the lines whose loss splits the grid, {bridges}")
        state = self._solved(snapshot, given.emergency_factor, tuple(sorted(excluded - set(bridges))))
        return self.playable(state, "meets the load and is secure against every outage that is not excluded")

    def _solved(self, snapshot: Snapshot, factor: float, unsecured: tuple[int, ...]) -> SecurityState:
        lodf = None if snapshot.grid.is_shared else snapshot.grid.lodf
        limits = _limits(snapshot.grid, factor, unsecured, lodf)
        best = optimal_dispatch(limits, snapshot.fleet, snapshot.load_mw, self.options.solver)
        order = self.unit_order(snapshot)
        return SecurityState.solved(
            snapshot, order, best.dispatch_mw, emergency_factor=factor, unsecured=unsecured, lodf=lodf
        )

    def grade(self, state: SecurityState, answer: Floats) -> Grade:
        audit = state.audit(answer)
        grid = state.snapshot.grid
        factor = state.emergency_factor
        scaled_mw, outage, line = state.limits().after_outages(audit.flow_mw)
        after_outages_mw = factor * total_overload_mw(grid, scaled_mw, TOLERANCE_MW / factor)
        violation_mw = audit.violation_mw + after_outages_mw
        secure = violation_mw == 0.0
        gap = cost_gap(audit.cost, state.optimal_cost)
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
        arrays = super().shared_arrays(state) | {"emergency_factor": np.array(self.emergency_factor)}
        if self.options.case is not None:
            arrays["excluded_outages"] = np.array(state.excluded_outages(), dtype=np.int64)
        return arrays

    def explain(self, grade: Grade) -> str:
        outage, line = grade.result["worst_outage"][0], grade.result["worst_line"][0]
        worst = f" The worst outage is that of line {outage}, for line {line}." if outage >= 0 else ""
        return super().explain(grade) + worst

    def describe(self, state: SecurityState) -> Instance:
        lines = state.excluded_outages()
        excluded = {"excluded_outages": lines} if lines else {}
        return super().describe(state) | {"emergency_factor": state.emergency_factor} | excluded

    def statement(self, instance: Instance) -> str:
        excluded = instance.get("excluded_outages")
        exception = f" Lines {excluded} are never lost, though their limits still hold." if excluded else ""
        return (
            f"{grid_in_words(instance)}\n\nFind the least-cost dispatch that meets the load within the limits, and "
            "that is N-1 secure: if any one line is lost, with no change to any output, every other line must stay "
            f"within {instance['emergency_factor']} times its limit.{exception} "
            "Each constraint has a tolerance of 0.5 MW."
        )


@lru_cache(maxsize=8)
def _unsecured(case: Network, profile: Profile, difficulty: Difficulty, factor: float) -> tuple[int, ...]:
    """The outages to leave out, so that light and heavy `train` hours are secure if the intact grid serves them."""
    snapshots = CaseSnapshots(CaseOptions(case=case, profile=profile, difficulty=difficulty))
    light, heavy = np.quantile(snapshots.train_levels, _SECURED_QUANTILES)
    load_mw = np.outer(np.linspace(light, heavy, _LEVELS_TRIED), case.load_mw)
    is_served = optimal_dispatch(LineLimits(snapshots.network), snapshots.fleet.in_chords(1), load_mw, "auto").feasible
    if not is_served.any():
        raise InputError(f"{case.name} has no feasible dispatch at any level of load on {difficulty}, even when intact")
    # Limits are linear, so every level between two secure ones is secure.
    alone, together = unsecurable_outages(snapshots.network, factor, snapshots.fleet, load_mw[is_served][[0, -1]])
    return tuple(sorted(alone + together))
