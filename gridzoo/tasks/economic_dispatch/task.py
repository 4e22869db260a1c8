"""EconomicDispatch: meet one load at least cost, with no network."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.core.rows import pick, total, total_outside
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.problems.dispatch import economic_dispatch
from gridzoo.tasks import sampling, unit_format
from gridzoo.tasks.answerable import (
    CLEAR_OVERPAYMENT,
    IMBALANCE,
    OUT_OF_RANGE,
    TOLERANCE_MW,
    AnswerableTask,
    Grade,
    cost_gap,
)
from gridzoo.tasks.base import Info, Instance, State, Transition, action_box
from gridzoo.tasks.observation import as_observation, observation_box
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.set_points import (
    balanced_output,
    cheapest_first,
    dearest_price,
    set_points,
)
from gridzoo.tasks.single_period.case_instances import CHORDS, CaseHours, CaseOptions, reachable_units
from gridzoo.tasks.unit_format import Number, Offer

# The fewest and most units, how many the spaces hold, and segments per offer.
_SIZES = {"easy": (2, 3, 6, 1), "medium": (3, 6, 6, 1), "hard": (10, 20, 20, 3)}


class NamedUnit(Offer):
    name: str
    cost: Number
    p_min: Number
    p_max: Number


class DispatchInstance(Schema):
    units: list[NamedUnit] = Field(min_length=1)
    load_mw: Number


@dataclass(frozen=True, eq=False)
class Hour(Batch):
    load_mw: Floats  # (batch,)
    fleet: Fleet
    optimal_mw: Floats  # (batch, units)
    optimal_cost: Floats


@dataclass(frozen=True, eq=False)
class DispatchState(State):
    hour: Hour
    order: Ints  # (batch, units): whom each entry of the action sets
    dearest_price: Floats
    names: tuple[str, ...]

    def action_for(self, output_mw: Floats) -> Floats:
        return set_points(output_mw, self.order, self.hour.fleet.pmin_mw, self.hour.fleet.pmax_mw)


class EconomicDispatch(AnswerableTask[DispatchState]):
    """Meet one load at least cost, with no network."""

    revision = 2
    options_schema = CaseOptions
    options: CaseOptions
    rubric: ClassVar = {"format": 0.10, "balance": 0.30, "limits": 0.20, "optimality": 0.40}
    baselines: ClassVar = {
        "proportional": lambda state: np.zeros(state.order.shape),
        "reference": lambda state: state.action_for(state.hour.optimal_mw),
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        units_of = partial(reachable_units, with_lines=False)
        self._case = None if self.options.case is None else CaseHours(self.options, units_of)
        self._shape = self._case.fleet_shape if self._case else _SIZES[self.options.difficulty][2:]
        n_units, n_segments = self._shape
        self._segments_shown = n_segments * (CHORDS if self._case and self._case.fleet.is_curved else 1)
        self._names = tuple(f"G{number + 1}" for number in range(n_units))
        self.observation_space = observation_box(1 + 2 * n_units * self._segments_shown)
        self.action_space = action_box(n_units)
        self.block_size = self.block_size_for(self._case.network.n_buses + 8 * n_units if self._case else 0)

    def draw(self, draws: Draws) -> DispatchState:
        return self._start(sampling.draw_accepted(draws, self._propose), self._names)

    def _propose(self, draws: Draws) -> tuple[Hour, Filters]:
        if self._case:
            fleet, bus_load_mw = self._case.draw_offers_and_loads(draws)
            hour = self._solved(fleet, total(bus_load_mw))
        else:
            fleet = self._random_fleet(draws)
            load_mw = total(fleet.pmin_mw) + draws.uniform(0.1, 0.9) * total(fleet.range_mw)
            hour = self._solved(fleet, load_mw.round(1))
        filters = {"the units can meet the load": ~np.isnan(hour.optimal_cost)}
        if self.options.difficulty == "hard" and not self._case:
            gap = cost_gap(fleet.cost(fleet.pmin_mw + _load_share(hour) * fleet.range_mw), hour.optimal_cost)
            filters["a proportional split overpays"] = gap >= CLEAR_OVERPAYMENT
        return hour, filters

    def _random_fleet(self, draws: Draws) -> Fleet:
        fewest, most, n_units, n_segments = _SIZES[self.options.difficulty]
        present = np.arange(n_units) < draws.integers(fewest, most, 1)
        pmax_mw = draws.uniform(30, 200, n_units).round(1)
        pmin_mw = (pmax_mw * draws.uniform(0, 0.3, n_units)).round(1)
        price = draws.uniform(10, 90, n_units).round(2)
        fleet = Fleet.at_flat_prices(np.zeros(present.shape, dtype=np.int64), present, pmin_mw, pmax_mw, price)
        if n_segments == 1:
            return fleet
        ends_mw = (fleet.segment_mw * np.linspace(0, 1, n_segments + 1)).round(1)
        rise = draws.uniform(0.05, 0.25, n_units, n_segments) * (np.arange(n_segments) > 0)
        prices = (fleet.segment_price * (1 + rise.cumsum(axis=2))).round(2)
        return replace(fleet, segment_mw=np.diff(ends_mw), segment_price=prices)

    def _solved(self, fleet: Fleet, load_mw: Floats) -> Hour:
        optimal_mw = economic_dispatch(fleet, load_mw, self.options.solver)
        return Hour(load_mw, fleet, optimal_mw, fleet.cost(optimal_mw))

    def _start(self, hour: Hour, names: tuple[str, ...]) -> DispatchState:
        top_price = dearest_price(hour.fleet, hour.load_mw[:, None])
        # The observation shows a curve by its chords.
        fleet = hour.fleet.in_chords(max(self._segments_shown // hour.fleet.segment_mw.shape[2], 1))
        order = cheapest_first(fleet)
        mean_width_mw = np.maximum(total(fleet.range_mw), 1e-9) / fleet.segment_mw[0].size
        observation = as_observation(
            4 * _load_share(hour) - 2,
            pick(fleet.segment_mw, order) / mean_width_mw[:, None, None] - 1,
            pick(fleet.segment_price, order) / np.maximum(top_price, 1)[:, None, None],
        )
        return DispatchState(observation, hour, order, top_price, names)

    def answer_for(self, state: DispatchState, action: Floats) -> Floats:
        fleet, one_island = state.hour.fleet, np.zeros(state.order.shape, dtype=np.int64)
        demand_mw = state.hour.load_mw[:, None]
        return balanced_output(action, state.order, fleet.pmin_mw, fleet.pmax_mw, one_island, demand_mw)

    def examples(self, state: DispatchState) -> Info:
        hour = state.hour
        data = {"load_mw": hour.load_mw, "dispatch_mw": hour.optimal_mw, "cost": hour.optimal_cost}
        return super().examples(state) | hour.fleet.arrays() | data

    def step(self, state: DispatchState, action: Floats) -> Transition[DispatchState]:
        grade = self.grade(state, self.answer_for(state, action))
        return self.final_step(state, -10 * grade.result["gap"], grade)

    def grade(self, state: DispatchState, answer: Floats) -> Grade:
        hour, fleet = state.hour, state.hour.fleet
        surplus_mw = total(answer) - hour.load_mw
        imbalance_mw, all_outside_mw = np.abs(surplus_mw), total_outside(answer, fleet.pmin_mw, fleet.pmax_mw, 0.0)
        units_outside = total(np.maximum(answer - fleet.pmax_mw, fleet.pmin_mw - answer) > TOLERANCE_MW)
        is_balanced, is_in_range = imbalance_mw <= TOLERANCE_MW, units_outside == 0.0
        feasible = is_balanced & is_in_range
        cost = fleet.cost(answer) + 2 * state.dearest_price * (np.maximum(-surplus_mw, 0) + all_outside_mw)
        gap = cost_gap(cost, hour.optimal_cost)
        closeness = np.where(cost > hour.optimal_cost, 1 / (1 + gap), np.maximum(1 - gap, 0))  # min(C*/C, C/C*)
        balance = np.maximum(1.0 - 10.0 * imbalance_mw / np.maximum(np.abs(hour.load_mw), 1e-9), 0.0)
        parts = balance, 1.0 - units_outside / total(fleet.present), feasible * closeness
        faults = {IMBALANCE: imbalance_mw * ~is_balanced, OUT_OF_RANGE: all_outside_mw * ~is_in_range}
        result = self.scored(*parts, feasible=feasible, gap=gap, total_cost=cost)
        return Grade(result, faults, faults[IMBALANCE] + faults[OUT_OF_RANGE])

    def reference_answer(self, state: DispatchState) -> Floats:
        return state.hour.optimal_mw

    def load(self, instance: Instance, draws: Draws) -> DispatchState:
        given = validated(DispatchInstance, instance, "instance")
        names = tuple(unit.name for unit in given.units)
        if len(set(names)) < len(names):
            raise InputError("instance: two units have the same name")
        units = [unit_format.Unit(0, unit.p_min, unit.p_max, unit.cost, unit) for unit in given.units]
        fleet = unit_format.read_fleet(units, *self._shape)
        if fleet.segment_mw.shape[2] > self._shape[1]:  # too many to show in chords
            fleet = unit_format.read_fleet(units, self._shape[0], self._segments_shown)
        hour = self._solved(fleet, np.array([given.load_mw]))
        if np.isnan(hour.optimal_cost[0]):
            raise InputError(
                f"instance: no dispatch meets {given.load_mw:g} MW, as the units together "
                f"give {fleet.pmin_mw.sum():g} to {fleet.pmax_mw.sum():g} MW"
            )
        return self._start(hour, names)

    def describe(self, state: DispatchState) -> Instance:
        units = unit_format.describe_fleet(state.hour.fleet, "cost", "p_min", "p_max")
        named = [{"name": name, **unit} for name, unit in zip(state.names, units, strict=False)]
        return {"units": named, "load_mw": float(state.hour.load_mw[0])}

    def statement(self, instance: Instance) -> str:
        return (
            f"Dispatch these units to meet a load of {instance['load_mw']} MW at the least total cost. Every unit is "
            "on, runs between p_min and p_max (MW), and costs its cost ($/MWh) times its output."
            f"{unit_format.offer_rule(instance['units'])} Each constraint has a tolerance of 0.5 MW.\n\n"
            f"{unit_format.one_per_line(instance['units'])}"
        )

    def reply_format(self, instance: Instance) -> str:
        return "{" + ", ".join(f'"{unit["name"]}": <MW>' for unit in instance["units"]) + "}"

    def read_reply(self, state: DispatchState, reply: dict[str, Any]) -> Floats:
        names = state.names[: state.hour.fleet.present.sum()]
        stems = set(map(_stem, names))
        given = {
            key for key in reply if _stem(key) in stems
        }  # G7 is a unit that does not exist, and total_cost a remark
        if given != set(names):
            raise InputError(f"the reply must give MW for exactly these units: {', '.join(names)}")
        outputs = [reply[name] for name in names]
        return unit_format.read_numbers(outputs, len(names), "the reply", padded_to=state.order.shape[1])

    def write_reply(self, state: DispatchState, answer: Floats) -> dict[str, Any]:
        return dict(zip(state.names, unit_format.write_numbers(answer[state.hour.fleet.present]), strict=False))


def _stem(name: str) -> str:
    return name.rstrip("0123456789") or "0"


def _load_share(hour: Hour) -> Floats:
    """(batch, 1): where the load lies between the fleet's minimum (0) and maximum (1)."""
    return ((hour.load_mw - total(hour.fleet.pmin_mw)) / np.maximum(total(hour.fleet.range_mw), 1e-9))[:, None]
