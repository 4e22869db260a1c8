"""EconomicDispatch: meet one load at least cost, with no network."""

from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.problems.dispatch import economic_dispatch
from gridzoo.tasks.answerable import CLEAR_OVERPAYMENT, cost_gap
from gridzoo.tasks.base import Instance, Transition, action_box
from gridzoo.tasks.economic_dispatch import text
from gridzoo.tasks.economic_dispatch.baselines import BASELINES
from gridzoo.tasks.economic_dispatch.instances import GENERATED, EconomicState, RandomFleets
from gridzoo.tasks.economic_dispatch.observation import VISIBLE, OffersView
from gridzoo.tasks.economic_dispatch.rubric import RUBRIC, grade_dispatch
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.case_instances import CHORDS, CaseSnapshots, reachable_units
from gridzoo.tasks.single_period.dispatch import DispatchTask
from gridzoo.tasks.single_period.snapshot import CopperPlate
from gridzoo.tasks.unit_format import Unit, read_fleet

_REWARD_PER_GAP = -10.0
_NUMBERS_PER_UNIT = 8  # roughly, in a drawn instance


class EconomicDispatch(DispatchTask[EconomicState]):
    """Meet one load at least cost, with no network."""

    revision = 2
    rubric = RUBRIC
    reward_penalty = "none"  # every action is feasible
    baselines = BASELINES
    visible = VISIBLE
    grade = grade_dispatch
    describe = staticmethod(text.describe)
    statement = staticmethod(text.statement)
    reply_format = staticmethod(text.reply_format)
    read_reply = staticmethod(text.read_reply)
    write_reply = staticmethod(text.write_reply)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._source: RandomFleets | CaseSnapshots = GENERATED[self.options.difficulty]
        chords = 1
        if self.options.case is not None:
            self._source = case = CaseSnapshots(self.options, partial(reachable_units, with_lines=False))
            self.block_size = self.block_size_for(case.network.n_buses + _NUMBERS_PER_UNIT * case.fleet_shape[0])
            chords = CHORDS if case.fleet.is_curved else 1
        n_units, n_segments = self._source.fleet_shape
        self._names = tuple(f"G{number + 1}" for number in range(n_units))
        self._view = OffersView(n_units, n_segments * chords)
        self.feature_space = self._view.features.space()
        self.action_space = action_box(n_units)

    def notes(self) -> dict[str, Any]:
        return self._source.notes() if isinstance(self._source, CaseSnapshots) else {}

    def propose(self, draws: Draws) -> tuple[EconomicState, Filters]:
        fleet, bus_load_mw = self._source.draw_offers_and_loads(draws)
        state = self._solved(fleet, total(bus_load_mw), self._names)
        filters = {"the units can meet the load": state.is_feasible}
        if self.options.difficulty == "hard" and self.options.case is None:
            gap = cost_gap(fleet.cost(fleet.pmin_mw + state.load_share() * fleet.range_mw), state.optimal_cost)
            filters["a proportional split overpays"] = gap >= CLEAR_OVERPAYMENT
        return state, filters

    def load(self, instance: Instance, draws: Draws) -> EconomicState:
        given = validated(text.DispatchInstance, instance, "instance")
        names = tuple(unit.name for unit in given.units)
        if len(set(names)) < len(names):
            raise InputError("instance: two units have the same name")
        n_units, n_segments = self._source.fleet_shape
        if any(len(unit.segments) > n_segments for unit in given.units):  # too many to show in chords
            n_segments = self._view.n_segments
        units = [Unit(0, unit.p_min, unit.p_max, unit.cost, unit) for unit in given.units]
        fleet = read_fleet(units, n_units, n_segments)
        state = self._solved(fleet, np.array([given.load_mw]), names)
        if not state.is_feasible[0]:
            raise InputError(
                f"instance: no dispatch meets {given.load_mw:g} MW, as the units together "
                f"give {fleet.pmin_mw.sum():g} to {fleet.pmax_mw.sum():g} MW"
            )
        return state

    def _solved(self, fleet: Fleet, load_mw: Floats, names: tuple[str, ...]) -> EconomicState:
        snapshot = CopperPlate(fleet, np.zeros(fleet.bus.shape, dtype=np.int64), load_mw[:, None])
        optimal_mw = economic_dispatch(fleet, load_mw, self.options.solver)
        order = self._view.unit_order(fleet) if self.has_features else snapshot.given_order()
        return EconomicState.solved(snapshot, order, optimal_mw, names=names)

    def features(self, state: EconomicState) -> Floats:
        return self._view.observe(state)

    def step(self, state: EconomicState, action: Floats) -> Transition[EconomicState]:
        grade = self.grade(state, self.answer_for(state, action))
        return self.final_step(state, _REWARD_PER_GAP * grade.result["gap"], grade)
