"""DCOPF: dispatch a grid at least cost within its line limits."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import validated
from gridzoo.core.rows import total
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks.answerable import CLEAR_OVERPAYMENT, GAP_DECAY, Grade, cost_gap
from gridzoo.tasks.base import Instance
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.baselines import cheapest_swaps, merit_order, proportional, reference
from gridzoo.tasks.single_period.congestion import congested_lines
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.single_period.task import GridDispatch, GridState
from gridzoo.tasks.single_period.text import GridInstance, grid_in_words
from gridzoo.tasks.single_period.visible import ONE_PERIOD, Seen
from gridzoo.tasks.visible import Visible

_NEARLY_FULL = 0.9 - 1e-9  # the loading at which an answer counts as using a congested line


@dataclass(frozen=True, eq=False)
class OpfState(GridState):
    congested: Bools  # (batch, lines): at 98% or more of the limit in every optimum


class DCOPF(GridDispatch[OpfState]):
    """Dispatch a grid at least cost within its line limits."""

    revision = 2
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.30, "optimality": 0.50, "congestion": 0.10}
    visible = Visible(ONE_PERIOD, lambda state: Seen(state.snapshot), acts_on=("unit",))
    lines_shown = (4, 0)
    baselines: ClassVar = {
        "proportional": proportional,
        "merit-order": merit_order,
        "rule": partial(cheapest_swaps, lines_shown),
        "reference": reference,
    }
    generated: ClassVar = {
        "easy": RandomSnapshots(buses=(4, 5), units=(2, 3), max_lines=10, tight_chance=0.2),
        "medium": RandomSnapshots(buses=(4, 8), units=(2, 4), max_lines=18, tight_chance=0.52),
        "hard": RandomSnapshots(buses=(8, 12), units=(4, 4), max_lines=34, tight_chance=0.7, tight_limit=(0.06, 0.25)),
    }

    def propose(self, draws: Draws) -> tuple[OpfState, Filters]:
        state = self._solved(self.snapshots.draw(draws))
        filters = {"a feasible dispatch exists": state.is_feasible}
        if self.options.difficulty == "hard" and self.options.case is None:
            even = self.grade(state, state.snapshot.proportional_mw()).result
            filters["merit order overloads a line"] = self.grade(state, state.snapshot.merit_order_mw()).violation > 0
            filters["a proportional split fails or overpays"] = ~even["feasible"] | (even["gap"] >= CLEAR_OVERPAYMENT)
        return state, filters

    def load(self, instance: Instance, draws: Draws) -> OpfState:
        snapshot = validated(GridInstance, instance, "instance").snapshot(*self.snapshots.fleet_shape)
        return self.playable(self._solved(snapshot), "meets the load within the limits of the units and lines")

    def _solved(self, snapshot: Snapshot) -> OpfState:
        best = optimal_dispatch(LineLimits(snapshot.grid), snapshot.fleet, snapshot.load_mw, self.options.solver)
        congested = congested_lines(snapshot, best)
        return OpfState.solved(snapshot, self.unit_order(snapshot), best.dispatch_mw, congested=congested)

    def grade(self, state: OpfState, answer: Floats) -> Grade:
        audit = state.audit(answer)
        feasible = audit.violation_mw == 0.0
        gap = cost_gap(audit.cost, state.optimal_cost)
        optimality = feasible * np.exp(-GAP_DECAY * gap)
        missed = total(state.congested & (np.abs(loading(state.snapshot.grid, audit.flow_mw)) < _NEARLY_FULL))
        congestion = feasible * (1.0 - missed / np.maximum(total(state.congested), 1.0))
        result = self.scored(feasible, optimality, congestion, feasible=feasible, gap=gap, total_cost=audit.cost)
        return Grade(result, audit.faults, audit.violation_mw)

    def statement(self, instance: Instance) -> str:
        return (
            f"{grid_in_words(instance)}\n\nFind the dispatch that meets the load at the least total cost. "
            "Each constraint has a tolerance of 0.5 MW."
        )
