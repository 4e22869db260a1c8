"""UnitCommitment: start and stop plants through a day of forecast errors and breakdowns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws, as_seeds
from gridzoo.core.errors import unknown_name, validated
from gridzoo.solvers.problems.commitment import DUMP_PRICE
from gridzoo.tasks.base import SEARCH_MEASURES, Info, Instance, Task, Transition
from gridzoo.tasks.unit_commitment import text
from gridzoo.tasks.unit_commitment.actions import CHOICES, allowed_choices, with_chosen_plans
from gridzoo.tasks.unit_commitment.baselines import planner_result, priority_list, reference_plans, standing_plans
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, STEP_HOURS
from gridzoo.tasks.unit_commitment.dynamics import CommitmentState, Operation, as_foreseen, run_hours
from gridzoo.tasks.unit_commitment.instances import RandomDays, fixed_days, listed_days, start_of
from gridzoo.tasks.unit_commitment.observation import FEATURES, observe
from gridzoo.tasks.unit_commitment.options import CommitmentOptions
from gridzoo.tasks.unit_commitment.orders import CommitmentOrders, OrderStatus, apply_orders, whole_hour
from gridzoo.tasks.unit_commitment.plays import plays_of
from gridzoo.tasks.unit_commitment.rows import CommitmentInstance, Row, day_of, instance_of
from gridzoo.tasks.unit_commitment.rubric import grade_day
from gridzoo.tasks.unit_commitment.visible import VISIBLE

_REWARD_PER_DOLLAR = 1e-6


class UnitCommitment(Task[CommitmentState]):
    """Start and stop 17 plants and run a battery, through a day of forecast errors and breakdowns."""

    options_schema = CommitmentOptions
    options: CommitmentOptions
    rubric: ClassVar = {"reliability": 1.0, "economy": 1.0}  # the score is their product
    measures: ClassVar = {"total_cost": "cost $", "shed_mwh": "unserved MWh"} | SEARCH_MEASURES
    baselines: ClassVar = {
        "nothing": standing_plans,
        "rule": priority_list,
        "reference-as-actions": reference_plans,
        "reference": reference_plans,
    }
    reply_baselines: ClassVar = {
        name: partial(planner_result, name) for name in ("static", "myopic", "hindsight", "reference")
    }
    peeking_baselines = ("hindsight", "reference", "reference-as-actions")
    visible = VISIBLE
    reward_penalty = "optional"
    validates_by_return = True
    test_episodes = 30
    block_size = 2048

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.feature_space = FEATURES.space()
        self.action_space = spaces.MultiDiscrete(CHOICES)
        self.in_every_split = "every row" if self.options.tasks else ""
        self._listed = listed_days(self.options)
        if self._listed:
            self.test_episodes = self.most_episodes = len(self._listed.rows)
        else:
            self._random = RandomDays(self.options)

    def episode_draws(self, seeds: Sequence[int | None] | np.ndarray, numbers: Ints | int = 0) -> Draws:
        """Listed days are played in turn, from the one at the seed."""
        if not self._listed:
            return super().episode_draws(seeds, numbers)
        return Draws(as_seeds(seeds) + np.asarray(numbers, dtype=np.uint64))

    def draw(self, draws: Draws) -> CommitmentState:
        if self._listed:
            return self._listed.starts[(draws.keys % np.uint64(len(self._listed.rows))).astype(np.int64)]
        return start_of(self._random.draw(draws), [None] * len(draws))

    def instance_names(self) -> list[str]:
        return list((self._listed or fixed_days()).rows)

    def instance_named(self, task_id: str) -> Instance:
        rows = (self._listed or fixed_days()).rows
        if task_id not in rows:
            raise unknown_name("task_id", task_id, rows)
        return rows[task_id].model_dump()

    def load(self, instance: Instance, draws: Draws) -> CommitmentState:
        """A row, or its `world` alone."""
        if isinstance(instance, dict) and "world" in instance:
            row = validated(Row, instance, "instance")
            return start_of(day_of(row.world), [row.reference])
        day = day_of(validated(CommitmentInstance, instance, "instance"))
        return start_of(day, [self._listed.reference_of(day) if self._listed else None])

    def describe(self, state: CommitmentState) -> Instance:
        return instance_of(state.day)

    def statement(self, instance: Instance) -> str:
        day = day_of(CommitmentInstance(**instance))
        return f"{text.RULES}\n\n{text.system_text(day)}\n\n{text.forecast_text(day, Operation.at_midnight(day))}"

    def situation(self, state: CommitmentState) -> str:
        return f"{text.status_text(state.day, state.operation)}\n\n{text.forecast_text(state.day, state.operation)}"

    def features(self, state: CommitmentState) -> Floats:
        return observe(state.day, state.operation)

    def action_masks(self, state: CommitmentState) -> np.ndarray:
        return allowed_choices(state.day, state.operation)

    def step(self, state: CommitmentState, action: Ints | None) -> Transition[CommitmentState]:
        """With no action, on the standing plans."""
        before = with_chosen_plans(state.day, state.operation, action)
        after, dispatch = run_hours(state.day, before, STEP_HOURS)
        total_cost = after.total_cost
        reward = _REWARD_PER_DOLLAR * (before.total_cost - total_cost)
        if not self.options.penalty:
            fuel_and_starts = after.running_cost - before.running_cost - DUMP_PRICE * dispatch.dump_mw.sum(axis=0)
            reward = -_REWARD_PER_DOLLAR * fuel_and_starts
        done = after.hour == HOURS
        info = {
            "cost": (dispatch.shed_mw + dispatch.dump_mw).sum(axis=0),
            "price": dispatch.price.T,
            "shed_mw": dispatch.shed_mw.T,
        }
        result = self.result(state, total_cost, after.shed_mwh.copy()) if np.count_nonzero(done) else {}
        return Transition(CommitmentState(state.day, after, state.reference), reward, done, info, result)

    def result(self, state: CommitmentState, total_cost: Floats, shed_mwh: Floats) -> Info:
        """Of whole days. It has a score if their references are stored, or may be planned."""
        totals = {"total_cost": total_cost, "shed_mwh": shed_mwh}
        if not (self.options.score or all(state.reference)):
            return totals
        references = plays_of(state.day, state.reference, "reference")
        grades = grade_day(
            total_cost,
            shed_mwh,
            reference_cost=np.array([play.cost for play in references]),
            reference_shed_mwh=np.array([play.shed_mwh for play in references]),
            demand_mwh=state.day.actual_mw[:, DEMAND].sum(axis=1),
        )
        return grades | totals

    def act(self, state: CommitmentState, orders: CommitmentOrders) -> tuple[CommitmentState, list[OrderStatus]]:
        """Change the standing plans of a batch of one. No time passes."""
        operation, statuses = apply_orders(state.day, state.operation, orders)
        return replace(state, operation=operation), statuses

    def simulate(self, state: CommitmentState, orders: CommitmentOrders, until: int = HOURS) -> dict[str, Any]:
        """What `orders` would do before hour `until`, if the forecast came true and nothing more tripped."""
        day = as_foreseen(state.day, state.operation.hour)
        before, statuses = apply_orders(day, state.operation, orders)
        now = int(before.hour[0])
        count = max(min(whole_hour(until), HOURS) - now, 1)
        after, dispatch = run_hours(day, before, count)
        reserve_mw = np.minimum(day.plants.fleet.pmax_mw - dispatch.output_mw, day.plants.ramp_mw) * dispatch.is_on
        return {
            "verdicts": [status._asdict() for status in statuses],
            "added_cost": float(after.total_cost[0] - before.total_cost[0]),
            "hours": list(range(now, now + count)),
            "demand_mw": day.actual_mw[0, DEMAND, now : now + count].tolist(),
            "shed_mw": dispatch.shed_mw[:, 0].tolist(),
            "reserve_mw": reserve_mw[:, 0].sum(axis=1).tolist(),
        }
