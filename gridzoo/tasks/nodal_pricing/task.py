"""NodalPricing: say what each bus's price is and which lines cause it, without being shown the dispatch."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks import sampling
from gridzoo.tasks.answerable import AnswerableTask, Grade
from gridzoo.tasks.base import Info, Instance, Transition, action_box
from gridzoo.tasks.nodal_pricing import text
from gridzoo.tasks.nodal_pricing.baselines import BASELINES, REPLY_BASELINES
from gridzoo.tasks.nodal_pricing.dynamics import Prices, prices_from_choice
from gridzoo.tasks.nodal_pricing.instances import (
    GENERATED,
    PricedSnapshot,
    PricingState,
    generated_filters,
    most_loaded_first,
    with_flat_offers,
)
from gridzoo.tasks.nodal_pricing.observation import PricingView
from gridzoo.tasks.nodal_pricing.rubric import IDENTITIES, RUBRIC, grade_prices
from gridzoo.tasks.nodal_pricing.uniqueness import IS_FEASIBLE, one_right_answer
from gridzoo.tasks.set_points import cheapest_first
from gridzoo.tasks.single_period.case_instances import CaseOptions, CaseSnapshots, reachable_units
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.single_period.text import GridInstance, describe_snapshot
from gridzoo.tasks.single_period.visible import ONE_PERIOD, Seen
from gridzoo.tasks.visible import Part, Visible

_MIN_OFFER_JITTER = 0.02  # equal offers would leave more than one right answer
_NUMBERS_PER_UNIT = 30  # roughly, in an observation


class NodalPricing(AnswerableTask[PricingState]):
    """Give each bus's price, and the binding lines that cause it."""

    revision = 2
    options_schema = CaseOptions
    options: CaseOptions
    rubric = RUBRIC
    reward_penalty = "none"  # every action is consistent
    fault_sentences = IDENTITIES
    baselines = BASELINES
    reply_baselines = REPLY_BASELINES
    peeking_baselines = ("band-clipped", "reference")
    visible = Visible(ONE_PERIOD, lambda state: Seen(state.priced.snapshot), acts_on=("line", "unit"))
    grade = grade_prices
    statement = staticmethod(text.statement)
    reply_format = staticmethod(text.reply_format)
    read_reply = staticmethod(text.read_reply)
    write_reply = staticmethod(text.write_reply)
    snapshots: RandomSnapshots | CaseSnapshots

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.options.case is None:
            self.snapshots = GENERATED[self.options.difficulty]
            self._n_lines = self.snapshots.max_lines
            self._n_units = self.snapshots.max_units
        else:
            self.snapshots = CaseSnapshots(self.options, min_jitter=_MIN_OFFER_JITTER)
            self._n_lines = self.snapshots.network.n_lines
            # A fixed unit stays one offer when a lower minimum gives it a range, so that the spaces are the case's own.
            self._uncut = reachable_units(self.snapshots.case).segment_mw[:, 0] == 0
            self._n_units = with_flat_offers(self.snapshots.sample(1), uncut=self._uncut).fleet.bus.shape[1]
            if self.options.difficulty == "hard":
                self.snapshots.congest(LineLimits, self._has_one_answer)
            self.block_size = self.block_size_for(self._n_lines + _NUMBERS_PER_UNIT * self._n_units)
        self._view = PricingView(self._n_units, self._n_lines)
        self.feature_space = self._view.features.space()
        self.action_space = action_box(self._n_lines + self._n_units)

    @staticmethod
    def classes(results: Info) -> dict[str, Bools]:
        count = results["binding_count"]
        return {
            "uncongested": count == 0,
            "one binding line": count == 1,
            "two or more": count >= 2,
            "out of range": results["out_of_range"],
        }

    def notes(self) -> dict[str, Any]:
        return self.snapshots.notes() if isinstance(self.snapshots, CaseSnapshots) else {}

    def draw(self, draws: Draws) -> PricingState:
        return self._start(sampling.draw_accepted(draws, self._propose))

    def _propose(self, draws: Draws) -> tuple[PricedSnapshot, sampling.Filters]:
        snapshot = self.snapshots.draw(draws)
        if self.options.case is not None:
            return self._solved(with_flat_offers(snapshot, uncut=self._uncut), self.options.solver)
        priced, uniqueness = self._solved(snapshot, self.options.solver)
        return priced, generated_filters(priced, uniqueness, self.options.difficulty, draws)

    def load(self, instance: Instance, draws: Draws) -> PricingState:
        given = validated(GridInstance, instance, "instance")
        snapshot = with_flat_offers(given.snapshot(self._n_units, 1), self._n_units)
        priced, filters = self._solved(snapshot, self.options.solver)
        failed = [name for name, passes in filters.items() if not passes[0]]
        if failed:
            fault = "no dispatch meets the load" if IS_FEASIBLE in failed else f"it fails the test that {failed[0]}"
            raise InputError(f"instance: {fault}, so it has no one right answer")
        return self._start(priced)

    def _has_one_answer(self, hours: Snapshot) -> Bools:
        _, filters = self._solved(with_flat_offers(hours, uncut=self._uncut), "auto")
        return np.all(list(filters.values()), axis=0)

    def _solved(self, snapshot: Snapshot, solver: Solver) -> tuple[PricedSnapshot, sampling.Filters]:
        best = optimal_dispatch(LineLimits(snapshot.grid), snapshot.fleet, snapshot.load_mw, solver)
        priced = PricedSnapshot.at(snapshot, best)
        return priced, one_right_answer(snapshot, best, priced.truth.lmp)

    def _start(self, priced: PricedSnapshot) -> PricingState:
        snapshot = priced.snapshot
        unit_order = cheapest_first(snapshot.fleet)
        merit_mw, _ = snapshot.merit_order(unit_order)
        merit_loading = loading(snapshot.grid, snapshot.flow_mw(merit_mw))
        return PricingState(
            priced,
            merit_loading,
            line_order=most_loaded_first(merit_loading),
            unit_order=unit_order,
            is_ranked=self.has_features,
            spare_lines=max(self._n_lines - merit_loading.shape[1], 0),
        )

    def features(self, state: PricingState) -> Floats:
        return self._view.observe(state)

    def feature_orders(self, state: PricingState) -> dict[Part, Ints]:
        return {"line": state.line_order, "unit": state.unit_order}

    def answer_for(self, state: PricingState, action: Floats) -> Prices:
        return prices_from_choice(state.priced.snapshot, *state.votes(action))

    def step(self, state: PricingState, action: Floats) -> Transition[PricingState]:
        grade = self.grade(state, self.answer_for(state, action))
        return self.final_step(state, grade.result["score"] - 1.0, grade)

    def explain(self, grade: Grade) -> str:
        if grade.violation[0]:
            return super().explain(grade)
        if grade.result["binding_set"][0] < 1:
            return "Consistent, but these are not the binding lines."
        price_error = grade.result["price_error"][0]
        return f"Consistent, with the right binding lines. Mean price error: {price_error:.2f} $/MWh."

    def reference_answer(self, state: PricingState) -> Prices:
        return state.priced.truth

    def describe(self, state: PricingState) -> Instance:
        return describe_snapshot(state.priced.snapshot)

    def examples(self, state: PricingState) -> Info:
        truth = {"lmp": state.priced.truth.lmp, "mu": state.priced.truth.mu}
        return super().examples(state) | state.priced.snapshot.arrays() | truth

    def shared_arrays(self, state: PricingState) -> Info:
        return state.priced.snapshot.shared_arrays()
