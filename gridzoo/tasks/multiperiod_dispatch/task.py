"""MultiperiodDispatch: follow a day's load with units that can change their output only so fast."""

import json
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total
from gridzoo.tasks import sampling, unit_format
from gridzoo.tasks.answerable import (
    CLEAR_OVERPAYMENT,
    GAP_DECAY,
    TOLERANCE_MW,
    AnswerableTask,
    Grade,
    cost_gap,
)
from gridzoo.tasks.base import Info, Instance, Transition, action_box
from gridzoo.tasks.multiperiod_dispatch import instances
from gridzoo.tasks.multiperiod_dispatch.baselines import RULE, merit_schedule, myopic, reference
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingDay, RampingState
from gridzoo.tasks.multiperiod_dispatch.instances import LOAD_SHAPES, MAX_UNITS
from gridzoo.tasks.multiperiod_dispatch.observation import day_features, observe
from gridzoo.tasks.multiperiod_dispatch.options import RampOptions
from gridzoo.tasks.multiperiod_dispatch.rubric import COST_WEIGHT, FIRST_FAULT_PENALTY, RUBRIC
from gridzoo.tasks.multiperiod_dispatch.visible import VISIBLE
from gridzoo.tasks.set_points import balanced_output
from gridzoo.tasks.visible import Part

_NAMES = tuple(f"G{number + 1}" for number in range(MAX_UNITS))


class MultiperiodDispatch(AnswerableTask[RampingState]):
    """Follow a day's load at least cost under ramp limits."""

    options_schema = RampOptions
    options: RampOptions
    reward_penalty = "optional"
    visible = VISIBLE
    fault_sentences: ClassVar = AnswerableTask.fault_sentences | {"ramp": "Ramp limits are broken by {:.2f} MW in all."}
    rubric: ClassVar = RUBRIC
    baselines: ClassVar = {"myopic": myopic, "rule": RULE, "reference": reference}
    reply_baselines: ClassVar = {
        "merit-order": lambda task, state: task.grade(state, merit_schedule(state.day, keep_ramps=False)).result
    }

    def __new__(cls, /, **options: Any) -> Any:
        """With a case, it is another class, which has the same options, rubric and baselines' names."""
        if options.get("case") is None:
            return super().__new__(cls)
        from gridzoo.tasks.multiperiod_dispatch.on_case.task import MultiperiodOnCase  # scipy is slow to import

        return MultiperiodOnCase(**options)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._shapes = LOAD_SHAPES[self.options.difficulty]
        self.takes_one_reply = self.options.forecast_noise == 0
        self.feature_space = day_features(self._shapes.max_periods, MAX_UNITS).space()
        self.action_space = action_box(MAX_UNITS)

    def draw(self, draws: Draws) -> RampingState:
        return RampingState.at_start(sampling.draw_accepted(draws, self._propose), _NAMES, self.has_features)

    def _propose(self, draws: Draws) -> tuple[RampingDay, sampling.Filters]:
        day = self._shapes.draw(self.options, draws)
        filters = {"a feasible schedule exists": ~np.isnan(day.optimal_cost)}
        if self.options.difficulty == "hard":
            result = self._grade_day(day, merit_schedule(day, keep_ramps=True)).result
            filters["myopic play fails or overpays"] = ~result["feasible"] | (result["gap"] >= CLEAR_OVERPAYMENT)
        return day, filters

    def features(self, state: RampingState) -> Floats:
        return observe(state)

    def feature_orders(self, state: RampingState) -> dict[Part, Ints]:
        return {"unit": state.order}

    def step(self, state: RampingState, action: Floats) -> Transition[RampingState]:
        day = state.day
        now = state.now()
        load_mw = day.load_mw[now]
        output_mw = balanced_output(action, state.order, state.low_mw, state.high_mw, day.fleet.bus, load_mw[:, None])
        schedule_mw = state.schedule_mw.copy()
        schedule_mw[now] = output_mw
        missing_mw = load_mw - total(output_mw)
        imbalance_mw = np.abs(missing_mw)
        fails = imbalance_mw > TOLERANCE_MW

        extra_cost = total(day.price * (output_mw - day.merit_order(day.fleet.pmin_mw, day.fleet.pmax_mw, load_mw)))
        if self.options.penalty:
            reward = -COST_WEIGHT * (extra_cost + day.penalty_price * imbalance_mw) / day.usual_cost
            reward -= FIRST_FAULT_PENALTY * (fails > state.has_failed)
        else:
            reward = -COST_WEIGHT * extra_cost / day.usual_cost

        window = day.window(output_mw)
        has_failed = state.has_failed | fails
        after = RampingState(day, state.period + 1, schedule_mw, *window, has_failed, state.names, state.is_ranked)
        done = after.period >= day.periods
        info = {"cost": imbalance_mw * fails, "shed_mw": np.maximum(missing_mw, 0.0) * fails}
        result = self._grade_day(day, schedule_mw).result if np.count_nonzero(done) else {}
        return Transition(after, reward, done, info, result)

    def grade(self, state: RampingState, answer: Floats) -> Grade:
        return self._grade_day(state.day, answer)

    def _grade_day(self, day: RampingDay, schedule_mw: Floats) -> Grade:
        cost, faults_mw = day.audit(schedule_mw)
        names = "imbalance", "out_of_range", "ramp"
        violation_mw = faults_mw[0] + faults_mw[1] + faults_mw[2]
        feasible = violation_mw == 0.0
        gap = cost_gap(cost, day.optimal_cost)
        optimality = feasible * np.exp(-GAP_DECAY * gap)
        result = self.scored(feasible, optimality, feasible=feasible, gap=gap, total_cost=cost)
        return Grade(result, dict(zip(names, faults_mw, strict=True)), violation_mw)

    def reference_answer(self, state: RampingState) -> Floats:
        return state.day.optimal_mw

    def examples(self, state: RampingState) -> Info:
        day = state.day
        data = {"periods": day.periods, "load_mw": day.load_mw, "unit_ramp_mw": day.ramp_mw, **day.fleet.arrays()}
        return data | {"dispatch_mw": day.optimal_mw, "cost": day.optimal_cost}

    def situation(self, state: RampingState) -> str:
        played = self.write_reply(state, state.schedule_mw)["dispatch_mw"][: state.period[0]]
        return f"Output so far, in MW by period: {np.round(played, 1).tolist()}"

    def load(self, instance: Instance, draws: Draws) -> RampingState:
        return instances.read(self.options, instance, draws)

    def describe(self, state: RampingState) -> Instance:
        return instances.describe(self.options, state)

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

    def read_reply(self, state: RampingState, reply: dict[str, Any]) -> Floats:
        day = state.day
        rows = reply.get("dispatch_mw")
        if not isinstance(rows, list) or len(rows) != day.periods[0]:
            raise InputError(f"dispatch_mw must be a list of {day.periods[0]} lists")
        n_units = int(day.fleet.present.sum())
        outputs = [
            unit_format.read_numbers(row, n_units, "each row of dispatch_mw", day.order.shape[1]) for row in rows
        ]
        return np.stack(outputs, axis=1)

    def write_reply(self, state: RampingState, answer: Floats) -> dict[str, Any]:
        schedule_mw = answer[0, : state.day.periods[0]][:, state.day.fleet.present[0]]
        return {"dispatch_mw": unit_format.write_numbers(schedule_mw)}
