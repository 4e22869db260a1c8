"""What the tasks that dispatch a grid for one period have in common: all but their limits and rubric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total, total_by_group, total_outside
from gridzoo.grid.interface import total_overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks.answerable import TOLERANCE_MW, VIOLATION_PRICE, signed_gap
from gridzoo.tasks.base import Info, Instance, Transition, action_box
from gridzoo.tasks.single_period.case_instances import CaseSnapshots
from gridzoo.tasks.single_period.dispatch import DispatchState, DispatchTask
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.observation import MonitoredLinesView, TightestLinesView
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.single_period.text import describe_snapshot
from gridzoo.tasks.unit_format import read_numbers, write_numbers

_SAMPLE_SIZE = 256  # snapshots that choose a case's monitored lines


class RewardWeights(NamedTuple):
    score: float
    gap: float
    violation: float  # per MW as a share of the load


class Audit(NamedTuple):
    """A dispatch on the intact grid."""

    faults: Info
    violation_mw: Floats
    cost: Floats  # with penalties
    flow_mw: Floats


@dataclass(frozen=True, eq=False)
class GridState(DispatchState):
    snapshot: Snapshot

    def limits(self) -> LineLimits:
        """Every limit on flows that the task sets."""
        return LineLimits(self.snapshot.grid)

    def audit(self, output_mw: Floats) -> Audit:
        snapshot = self.snapshot
        fleet = snapshot.fleet
        imbalance_mw, outside_mw, penalty = _unit_faults(
            output_mw, fleet.pmin_mw, fleet.pmax_mw, snapshot.unit_island, snapshot.demand_mw, self.dearest_price
        )
        flow_mw = snapshot.flow_mw(output_mw)
        overload_mw = total_overload_mw(snapshot.grid, flow_mw, TOLERANCE_MW)
        faults = {"imbalance": imbalance_mw, "out_of_range": outside_mw, "overload": overload_mw}
        return Audit(faults, imbalance_mw + outside_mw + overload_mw, fleet.cost(output_mw) + penalty, flow_mw)


@compiled
def _unit_faults(
    output_mw: Floats, pmin_mw: Floats, pmax_mw: Floats, unit_island: Ints, demand_mw: Floats, dearest_price: Floats
) -> tuple[Floats, Floats, Floats]:
    """Imbalance and range violation past the tolerance, and the penalty for all of any shortfall or range violation."""
    supply_mw = total_by_group(output_mw, unit_island, demand_mw.shape[1])
    billed_mw = total_outside(supply_mw, demand_mw, supply_mw, 0.0) + total_outside(output_mw, pmin_mw, pmax_mw, 0.0)
    return (
        total_outside(supply_mw, demand_mw, demand_mw, TOLERANCE_MW),
        total_outside(output_mw, pmin_mw, pmax_mw, TOLERANCE_MW),
        VIOLATION_PRICE * dearest_price * billed_mw,
    )


AnyGridState = TypeVar("AnyGridState", bound=GridState)


class GridDispatch(DispatchTask[AnyGridState]):
    reward_penalty = "optional"
    fault_sentences: ClassVar = DispatchTask.fault_sentences | {"overload": "Lines are overloaded by {:.2f} MW in all."}
    generated: ClassVar[Mapping[str, RandomSnapshots]]  # by difficulty
    lines_shown: ClassVar[tuple[int, int]]  # of a generated grid: at merit order, and at a proportional split
    snapshots: RandomSnapshots | CaseSnapshots
    feature_view: TightestLinesView | MonitoredLinesView

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.options.case is None:
            self.snapshots = self.generated[self.options.difficulty]
            self.feature_view = TightestLinesView(self.snapshots.max_units, *self.lines_shown)
            self._weights = RewardWeights(score=1.0, gap=1.0, violation=3.0)
        else:
            self.snapshots = CaseSnapshots(self.options)
            self.block_size = self.block_size_for(self.snapshots.network.n_lines)
            self.prepare_case(self.snapshots)
            # The same sample at every difficulty and split, so that they share one observation.
            sample = CaseSnapshots.monitoring_sample(self.snapshots.case, min(_SAMPLE_SIZE, self.block_size))
            price = self.snapshots.fleet.first_price[0]
            limits = self.monitored_limits(sample)
            self.feature_view = MonitoredLinesView(sample, limits, price, self.snapshots.tightened_lines)
            # One grid can be learned to a gap ten times smaller, which the score alone would hardly tell.
            self._weights = RewardWeights(score=0.3, gap=20.0, violation=30.0)
        self.feature_space = self.feature_view.features.space()
        self.action_space = action_box(self.snapshots.fleet_shape[0])

    def prepare_case(self, snapshots: CaseSnapshots) -> None:
        """Settle the case's limits, alike for every split."""

        def is_feasible(hours: Snapshot) -> Bools:
            limits = self.case_limits(cast(Network, hours.grid))
            return optimal_dispatch(limits, hours.fleet.in_chords(1), hours.load_mw, "auto").feasible

        if self.options.difficulty == "hard":
            snapshots.congest(self.case_limits, is_feasible)

    def case_limits(self, network: Network) -> LineLimits:
        """Every limit that the task sets on its case, or on the same with other ratings."""
        return LineLimits(network)

    def notes(self) -> dict[str, Any]:
        return self.snapshots.notes() if isinstance(self.snapshots, CaseSnapshots) else {}

    def monitored_limits(self, snapshot: Snapshot) -> LineLimits:
        """The limits by which a case's observation chooses its lines."""
        return LineLimits(snapshot.grid)

    def playable(self, given: AnyGridState, demand: str) -> AnyGridState:
        """A given instance, unless it is of another case or no dispatch does what `demand` says."""
        if not given.is_feasible[0]:
            raise InputError(f"instance: no dispatch {demand}")
        if self.has_features and not self.feature_view.fits(given.snapshot):
            raise InputError("instance: it does not fit this environment's case, as it has other units or lines")
        return given

    def unit_order(self, snapshot: Snapshot) -> Ints:
        return self.feature_view.unit_order(snapshot) if self.has_features else snapshot.given_order()

    def features(self, state: AnyGridState) -> Floats:
        return self.feature_view.observe(state.snapshot, state.limits(), state.order)

    def step(self, state: AnyGridState, action: Floats) -> Transition[AnyGridState]:
        output_mw = self.answer_for(state, action)
        grade = self.grade(state, output_mw)
        if not self.options.penalty:
            gap = signed_gap(state.snapshot.fleet.cost(output_mw), state.optimal_cost)
            return self.final_step(state, -self._weights.gap * gap, grade)
        demand_mw = state.snapshot.demand_mw
        reward = _reward(grade.result["score"], grade.result["gap"], grade.violation, demand_mw, *self._weights)
        return self.final_step(state, reward, grade)

    def shared_arrays(self, state: AnyGridState) -> Info:
        return state.snapshot.shared_arrays()

    def describe(self, state: AnyGridState) -> Instance:
        return describe_snapshot(state.snapshot)

    def reply_format(self, instance: Instance) -> str:
        return f'{{"dispatch_mw": [<MW of each of the {len(instance["generators"])} generators, in order>]}}'

    def read_reply(self, state: AnyGridState, reply: dict[str, Any]) -> Floats:
        present = state.snapshot.fleet.present[0]
        return read_numbers(reply.get("dispatch_mw"), int(present.sum()), "dispatch_mw", padded_to=len(present))

    def write_reply(self, state: AnyGridState, answer: Floats) -> dict[str, Any]:
        return {"dispatch_mw": write_numbers(answer[state.snapshot.fleet.present])}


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
