"""MultiperiodDispatch: follow a day's load with units that can change their output only so fast."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.problems.ramping import optimal_schedule
from gridzoo.tasks import sampling, unit_format
from gridzoo.tasks.answerable import (
    CLEAR_OVERPAYMENT,
    TOLERANCE_MW,
    AnswerableTask,
    Grade,
    cost_gap,
)
from gridzoo.tasks.base import Info, Instance, Options, State, Transition, action_box
from gridzoo.tasks.multiperiod_dispatch.dynamics import Day
from gridzoo.tasks.multiperiod_dispatch.instances import MAX_UNITS, RampDays
from gridzoo.tasks.multiperiod_dispatch.observation import observation_size, observe_day
from gridzoo.tasks.observation import observation_box
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.set_points import balanced_output, cheapest_first, dearest_price, set_points
from gridzoo.tasks.unit_format import Number

MAX_SCHEDULE_ENTRIES = 3000  # periods x units of a given instance, whose LP is dense
_GENERATED = {
    "easy": RampDays(periods=(4, 5), max_periods=8, flat_chance=0.5, climb=(0.3, 0.6)),
    "medium": RampDays(periods=(5, 8), max_periods=8, flat_chance=0.25, climb=(0.55, 0.95)),
    "hard": RampDays(periods=(24, 24), max_periods=24, flat_chance=0.0, climb=(0.7, 0.95), peaks=2),
}
_COST_WEIGHT = 2.75  # what the score loses per unit of gap, near the optimum
_FIRST_FAULT_PENALTY = 0.9  # what it loses by being infeasible


class RampOptions(Options):
    # If above 0, the agent sees future loads through forecasts with this relative standard deviation.
    forecast_noise: float = Field(default=0.0, ge=0, le=0.5)


class RampingUnit(Schema):
    name: str
    cost: Number
    p_min: Number
    p_max: Number
    ramp: Number = Field(ge=0)


class DayInstance(Schema):
    periods: int = Field(ge=1)
    units: list[RampingUnit] = Field(min_length=1)
    loads_mw: list[Number]
    forecasts_mw: list[list[Number]] | None = None  # row t: the loads of all periods, as forecast in period t


@dataclass(frozen=True, eq=False)
class DayState(State):
    day: Day
    period: Ints  # (batch,): the one to dispatch next
    schedule_mw: Floats  # (batch, periods, units), so far
    low_mw: Floats  # (batch, units): this period's window
    high_mw: Floats
    load_mw: Floats  # (batch,): this period's
    myopic_mw: Floats  # merit order inside the window
    has_failed: Bools
    names: tuple[str, ...]

    def action_for(self, output_mw: Floats) -> Floats:
        return set_points(output_mw, self.day.order, self.low_mw, self.high_mw)

    def now(self) -> tuple[Ints, Ints]:
        """The index of this period in an array over periods. After the end, it is the last."""
        return np.arange(len(self.period)), np.minimum(self.period, self.day.periods - 1)


class MultiperiodDispatch(AnswerableTask[DayState]):
    """Follow a day's load at least cost under ramp limits."""

    options_schema = RampOptions
    options: RampOptions
    draw_operations = 5_000
    fault_sentences: ClassVar = AnswerableTask.fault_sentences | {"ramp": "Ramp limits are broken by {:.2f} MW in all."}
    rubric: ClassVar = {"format": 0.10, "feasibility": 0.35, "optimality": 0.55}
    baselines: ClassVar = {
        "myopic": lambda state: state.action_for(state.myopic_mw),
        "reference": lambda state: state.action_for(state.day.optimal_mw[state.now()]),
    }
    reply_baselines: ClassVar = {
        "merit-order": lambda task, state: task.grade(state, state.day.naive_schedule(keep_ramps=False)).result
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._days = _GENERATED[self.options.difficulty]
        self._names = tuple(f"G{number + 1}" for number in range(MAX_UNITS))
        self.takes_one_reply = self.options.forecast_noise == 0
        self.observation_space = observation_box(observation_size(MAX_UNITS, self._days.max_periods))
        self.action_space = action_box(MAX_UNITS)

    def draw(self, draws: Draws) -> DayState:
        return self._start(sampling.draw_accepted(draws, self._propose), self._names)

    def _propose(self, draws: Draws) -> tuple[Day, Filters]:
        fleet, ramp_mw, load_mw, periods = self._days.draw(draws)
        day = self._solved(fleet, ramp_mw, load_mw, periods, self._seen_load_mw(load_mw, draws))
        filters = {"a feasible schedule exists": ~np.isnan(day.optimal_cost)}
        if self.options.difficulty == "hard":
            myopic = self._grade_day(day, day.naive_schedule(keep_ramps=True)).result
            filters["myopic play fails or overpays"] = ~myopic["feasible"] | (myopic["gap"] >= CLEAR_OVERPAYMENT)
        return day, filters

    def _seen_load_mw(self, load_mw: Floats, draws: Draws) -> Floats:
        """Each period brings a new forecast, with errors of its own, so memory of the earlier ones helps."""
        if self.options.forecast_noise == 0:
            return load_mw[:, None].copy()
        n_periods, reach = load_mw.shape[1], np.sqrt(3) * self.options.forecast_noise
        error = draws.uniform(-reach, reach, n_periods, n_periods) * np.triu(np.ones((n_periods, n_periods)), 1)
        return np.where(error == 0, load_mw[:, None], (load_mw[:, None] * (1 + error)).round(1))

    def _solved(self, fleet: Fleet, ramp_mw: Floats, load_mw: Floats, periods: Ints, seen_load_mw: Floats) -> Day:
        optimal_mw = optimal_schedule(fleet, ramp_mw, load_mw, periods, self.options.solver)
        price, is_real = fleet.segment_price[..., 0].copy(), np.arange(load_mw.shape[1]) < periods[:, None]
        cost = total(np.einsum("btu,bu->bt", optimal_mw, price) * is_real)
        penalty_price = 2 * periods * dearest_price(fleet)
        order = cheapest_first(fleet)
        return Day(periods, load_mw, seen_load_mw, fleet, price, ramp_mw, order, penalty_price, optimal_mw, cost)

    def _start(self, day: Day, names: tuple[str, ...]) -> DayState:
        period, window = np.zeros_like(day.periods), (day.fleet.pmin_mw, day.fleet.pmax_mw)
        return self._state(day, period, np.zeros(day.optimal_mw.shape), window, period > 0, names)

    def _state(
        self,
        day: Day,
        period: Ints,
        schedule_mw: Floats,
        window: tuple[Floats, Floats],
        has_failed: Bools,
        names: tuple[str, ...],
    ) -> DayState:
        load_mw = day.load_mw[np.arange(len(period)), np.minimum(period, day.periods - 1)]
        myopic_mw, size = day.merit_order(*window, load_mw), observation_size(*day.optimal_mw.shape[:0:-1])
        units = day.order, day.price, day.fleet.pmin_mw, day.fleet.pmax_mw, day.ramp_mw
        observation = observe_day(*units, *window, myopic_mw, day.seen_load_mw, period, day.periods, size)
        return DayState(observation, day, period, schedule_mw, *window, load_mw, myopic_mw, has_failed, names)

    def step(self, state: DayState, action: Floats) -> Transition[DayState]:
        day, fleet, load_mw = state.day, state.day.fleet, state.load_mw
        output_mw = balanced_output(action, day.order, state.low_mw, state.high_mw, fleet.bus, load_mw[:, None])
        schedule_mw = state.schedule_mw.copy()
        schedule_mw[state.now()] = output_mw
        missing_mw = load_mw - total(output_mw)
        imbalance_mw = np.abs(missing_mw)
        fails = imbalance_mw > TOLERANCE_MW

        # The cost above merit order's, against what the day would cost if every period were an average one.
        extra_cost = total(day.price * (output_mw - day.merit_order(fleet.pmin_mw, fleet.pmax_mw, load_mw)))
        usual_cost = np.maximum(day.periods * total(day.price * fleet.pmax_mw) * 0.45, 1.0)
        reward = -_COST_WEIGHT * (extra_cost + day.penalty_price * imbalance_mw) / usual_cost
        reward -= _FIRST_FAULT_PENALTY * (fails > state.has_failed)

        period = state.period + 1
        done = period >= day.periods
        after = self._state(day, period, schedule_mw, day.window(output_mw), state.has_failed | fails, state.names)
        info = {"cost": imbalance_mw * fails, "shed_mw": np.maximum(missing_mw, 0.0) * fails}
        result = self._grade_day(day, schedule_mw).result if np.count_nonzero(done) else {}
        return Transition(after, reward, done, info, result)

    def grade(self, state: DayState, answer: Floats) -> Grade:
        return self._grade_day(state.day, answer)

    def _grade_day(self, day: Day, schedule_mw: Floats) -> Grade:
        cost, faults_mw = day.audit(schedule_mw)
        names = "imbalance", "out_of_range", "ramp"
        violation_mw = faults_mw[0] + faults_mw[1] + faults_mw[2]
        feasible, gap = violation_mw == 0.0, cost_gap(cost, day.optimal_cost)
        result = self.scored(feasible, feasible * np.exp(-5.0 * gap), feasible=feasible, gap=gap, total_cost=cost)
        return Grade(result, dict(zip(names, faults_mw, strict=True)), violation_mw)

    def reference_answer(self, state: DayState) -> Floats:
        return state.day.optimal_mw

    def examples(self, state: DayState) -> Info:
        day = state.day
        data = {"periods": day.periods, "load_mw": day.load_mw, "unit_ramp_mw": day.ramp_mw, **day.fleet.arrays()}
        return data | {"dispatch_mw": day.optimal_mw, "cost": day.optimal_cost}

    def situation(self, state: DayState) -> str:
        played = self.write_reply(state, state.schedule_mw)["dispatch_mw"][: state.period[0]]
        return f"Output so far, in MW by period: {np.round(played, 1).tolist()}"

    def load(self, instance: Instance, draws: Draws) -> DayState:
        given = validated(DayInstance, instance, "instance")
        periods, padding = given.periods, max(self._days.max_periods - given.periods, 0)
        if len(given.loads_mw) != periods:
            raise InputError(f"instance: loads_mw has {len(given.loads_mw)} values for {periods} periods")
        if periods * max(len(given.units), MAX_UNITS) > MAX_SCHEDULE_ENTRIES:
            raise InputError(f"instance: periods x units passes the limit of {MAX_SCHEDULE_ENTRIES:,}")
        units = [unit_format.Unit(0, unit.p_min, unit.p_max, unit.cost, unit_format.Offer()) for unit in given.units]
        fleet = unit_format.read_fleet(units, MAX_UNITS, 1)
        ramp_mw = np.zeros(fleet.pmax_mw.shape)
        ramp_mw[fleet.present] = [unit.ramp for unit in given.units]
        load_mw = np.pad(given.loads_mw, (0, padding), mode="edge")[None]
        seen_load_mw = self._seen_load_mw(load_mw, draws)
        if given.forecasts_mw is not None and self.options.forecast_noise > 0:
            if [len(row) for row in given.forecasts_mw] != [periods] * periods:
                raise InputError(f"instance: forecasts_mw must be {periods} lists of {periods} numbers")
            forecast_mw = np.pad(given.forecasts_mw, (0, padding), mode="edge")
            seen_load_mw = np.where(np.tri(len(forecast_mw), dtype=bool), load_mw, forecast_mw)[None]
        day = self._solved(fleet, ramp_mw, load_mw, np.array([periods]), seen_load_mw)
        if np.isnan(day.optimal_cost[0]):
            raise InputError("instance: no dispatch follows the load within the units' ranges and ramps")
        return self._start(day, tuple(unit.name for unit in given.units))

    def describe(self, state: DayState) -> Instance:
        day, periods = state.day, int(state.day.periods[0])
        units = unit_format.describe_fleet(day.fleet, "cost", "p_min", "p_max")
        named = zip(state.names, units, day.ramp_mw[0].tolist(), strict=False)
        instance = {
            "periods": periods,
            "units": [{"name": name, **unit, "ramp": ramp_mw} for name, unit, ramp_mw in named],
            "loads_mw": day.load_mw[0, :periods].tolist(),
        }
        if self.options.forecast_noise > 0:
            instance["forecasts_mw"] = day.seen_load_mw[0, :periods, :periods].tolist()
        return instance

    def statement(self, instance: Instance) -> str:
        loads = f"Load in each period, in MW:\n{json.dumps(instance['loads_mw'])}"
        if "forecasts_mw" in instance:
            loads = f"Load in each period, in MW, as first forecast:\n{json.dumps(instance['forecasts_mw'][0])}"
        return (
            f"Dispatch these units to meet the load in each of {instance['periods']} one-hour periods, at the least "
            "total cost. Every unit is on, runs between p_min and p_max (MW), and costs its cost ($/MWh) times its "
            "output. From one period to the next, a unit's output may rise or fall by at most its ramp (MW). The "
            "first period has no ramp limit. Each constraint has a tolerance of 0.5 MW.\n\n"
            f"{unit_format.one_per_line(instance['units'])}\n\n{loads}"
        )

    def reply_format(self, instance: Instance) -> str:
        row = f"[<MW of each of the {len(instance['units'])} units, in order>]"
        return f'{{"dispatch_mw": [{row}, <one such list for each of the {instance["periods"]} periods>]}}'

    def read_reply(self, state: DayState, reply: dict[str, Any]) -> Floats:
        day, rows = state.day, reply.get("dispatch_mw")
        periods, n_units = int(day.periods[0]), int(day.fleet.present.sum())
        if not isinstance(rows, list) or len(rows) != periods:
            raise InputError(f"dispatch_mw must be a list of {periods} lists")
        name, width = "each row of dispatch_mw", day.order.shape[1]
        return np.stack([unit_format.read_numbers(row, n_units, name, width) for row in rows], axis=1)

    def write_reply(self, state: DayState, answer: Floats) -> dict[str, Any]:
        schedule_mw = answer[0, : state.day.periods[0]][:, state.day.fleet.present[0]]
        return {"dispatch_mw": unit_format.write_numbers(schedule_mw)}
