"""UnitCommitment: start and stop plants through a day of forecast errors and breakdowns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from gridzoo.core.batch import Floats, Ints, concatenate
from gridzoo.core.draws import Draws, as_seeds
from gridzoo.core.errors import InputError, unknown_name, validated
from gridzoo.core.paths import user_path
from gridzoo.data.profiles.loading import BUNDLED_PROFILES
from gridzoo.data.splits import days_in_split
from gridzoo.tasks.base import Info, Instance, NamesFile, Options, State, Task, Transition
from gridzoo.tasks.observation import observation_box
from gridzoo.tasks.unit_commitment import text
from gridzoo.tasks.unit_commitment.actions import CHOICES, allowed_choices, chosen_plans, nearest_action
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, STEP_HOURS, Day
from gridzoo.tasks.unit_commitment.dynamics import Operation, as_foreseen, run_hours
from gridzoo.tasks.unit_commitment.instances import RandomDays
from gridzoo.tasks.unit_commitment.observation import N_FEATURES, observe
from gridzoo.tasks.unit_commitment.orders import Order, Verdict, apply_orders, whole_hour
from gridzoo.tasks.unit_commitment.planners import play_day, replaying
from gridzoo.tasks.unit_commitment.plays import plays_of, world_key
from gridzoo.tasks.unit_commitment.rows import FIXED_DAYS_FILE, Reference, Row, World, day_of, read_rows, world_of
from gridzoo.tasks.unit_commitment.rubric import grade_day
from gridzoo.tasks.unit_commitment.weather import load_weather

_REWARD_PER_DOLLAR = 1e-6


class CommitmentOptions(Options):
    profile: Annotated[Any, NamesFile(BUNDLED_PROFILES)] = "rts_gmlc"  # or a data frame
    area: str | None = Field(default=None, coerce_numbers_to_str=True)
    timezone: str | None = None
    tasks: Annotated[Path | None, NamesFile()] = None  # published rows, in place of drawn days: all, in any split
    split_tasks: Annotated[Path | None, NamesFile()] = None  # the same, divided by date. `tasks` overrides it
    score: bool = False  # plan the reference of a day that has none stored

    @classmethod
    def for_training(cls, options: dict[str, Any]) -> dict[str, Any]:
        if not options.get("tasks"):
            return options
        return {key: value for key, value in options.items() if key != "tasks"} | {"split_tasks": options["tasks"]}

    @property
    def divides_rows(self) -> bool:
        return self.split_tasks is not None and "tasks" not in self.model_fields_set

    @property
    def rows_file(self) -> Path | None:
        return self.split_tasks if self.divides_rows else self.tasks

    @property
    def has_own_profile(self) -> bool:
        return not (isinstance(self.profile, str) and self.profile == "rts_gmlc") or bool(self.area or self.timezone)

    @model_validator(mode="after")
    def _one_source_of_days(self) -> Self:
        if self.rows_file and self.has_own_profile:
            raise InputError("give tasks or a profile, not both")
        return self


@dataclass(frozen=True, eq=False)
class CommitmentState(State):
    day: Day
    operation: Operation
    stored: np.ndarray  # (batch,): each day's `Reference`, or None

    @classmethod
    def at_midnight(cls, day: Day, stored: np.ndarray) -> "CommitmentState":
        operation = Operation.at_midnight(day)
        return cls(observe(day, operation), day, operation, stored)

    def with_operation(self, operation: Operation) -> "CommitmentState":
        return CommitmentState(observe(self.day, operation), self.day, operation, self.stored)

    def standing_plans(self) -> Ints:
        """The action that changes nothing."""
        return nearest_action(self.day, self.operation, self.operation.schedule, self.operation.battery_plan_mw)

    def reference_plans(self) -> Ints:
        """The action nearest to the plans that the reference has at this hour."""
        wanted, plays = [], plays_of(self.day, self.stored.tolist(), "reference", needs_orders=True)
        for day, now, play in zip(self.day.split(), self.operation.hour, plays, strict=True):
            operation = Operation.at_midnight(day)
            while (operation := apply_orders(day, operation, replaying(play["actions"])(day, operation))[0]).hour < now:
                operation = run_hours(day, operation, STEP_HOURS)[0]
            wanted.append(operation)
        plans = concatenate(wanted)
        return nearest_action(self.day, self.operation, plans.schedule, plans.battery_plan_mw)


def _planned(policy: str, task: "UnitCommitment", state: CommitmentState) -> Info:
    """A planner's orders played through the simulator, or its stored totals where a row has no orders."""
    plays = plays_of(state.day, state.stored.tolist(), policy)
    plays = [
        play if play["actions"] is None else play_day(day, replaying(play["actions"]))
        for day, play in zip(state.day.split(), plays, strict=True)
    ]
    return task.result(state, *np.array([[play["cost"], play["shed_mwh"]] for play in plays]).T)


class UnitCommitment(Task[CommitmentState]):
    """Start and stop 17 plants and run a battery, through a day of forecast errors and breakdowns."""

    options_schema = CommitmentOptions
    options: CommitmentOptions
    draw_operations = 5_000
    rubric: ClassVar = {"reliability": 1.0, "economy": 1.0}  # the score is their product
    measures: ClassVar = {"total_cost": "cost $", "shed_mwh": "unserved MWh"}
    baselines: ClassVar = {
        "nothing": CommitmentState.standing_plans,
        "reference-as-actions": CommitmentState.reference_plans,
        "reference": CommitmentState.reference_plans,
    }
    reply_baselines: ClassVar = {
        name: partial(_planned, name) for name in ("static", "myopic", "hindsight", "reference")
    }
    peeking_baselines = ("hindsight", "reference", "reference-as-actions")
    validates_by_return = True
    test_episodes, block_size = 30, 2048

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        given = self.options
        self.observation_space, self.action_space = observation_box(N_FEATURES), spaces.MultiDiscrete(CHOICES)
        self.in_every_split = "every row" if given.tasks else ""
        self._listed: _ListedDays | None = None
        if given.rows_file:
            rows = read_rows(user_path(given.rows_file))
            if given.divides_rows:
                dates = np.array([row.world.date or row.id for row in rows])
                rows = list(compress(rows, days_in_split(dates, given.split, str(given.rows_file))))
            self._listed = _ListedDays(rows)
        elif given.split == "test" and not given.has_own_profile:
            self._listed = _fixed_days()
        if self._listed:
            self.test_episodes = self.most_episodes = len(self._listed.rows)
            unscored = [name for name, row in self._listed.rows.items() if row.reference is None]
            if 0 < len(unscored) < self.test_episodes and not given.score:
                raise InputError(
                    f"{given.rows_file}: only some rows have a reference, and {unscored[0]} has none: pass score=True"
                )
        else:
            weather = load_weather(given.profile, given.area, given.timezone, given.split)
            area = (given.area or "own profile") if given.has_own_profile else "RTS-GMLC"
            self._random = RandomDays(weather, area, given.difficulty)

    def episode_draws(self, seeds: Sequence[int | None] | np.ndarray, numbers: Ints | int = 0) -> Draws:
        """Listed days are played in turn, from the one at the seed."""
        if not self._listed:
            return super().episode_draws(seeds, numbers)
        return Draws(as_seeds(seeds) + np.asarray(numbers, dtype=np.uint64))

    def draw(self, draws: Draws) -> CommitmentState:
        if self._listed:
            return self._listed.starts[(draws.keys % np.uint64(len(self._listed.rows))).astype(np.int64)]
        return CommitmentState.at_midnight(self._random.draw(draws), np.full(len(draws), None))

    def instance_names(self) -> list[str]:
        return list((self._listed or _fixed_days()).rows)

    def instance_named(self, task_id: str) -> Instance:
        rows = (self._listed or _fixed_days()).rows
        if task_id not in rows:
            raise unknown_name("task_id", task_id, rows)
        return rows[task_id].model_dump()

    def load(self, instance: Instance, draws: Draws) -> CommitmentState:
        """A row, or its `world` alone."""
        if isinstance(instance, dict) and "world" in instance:
            return _start_of(validated(Row, instance, "instance"))
        day = day_of(validated(World, instance, "instance"))
        return CommitmentState.at_midnight(day, np.full(1, self._listed.reference_of(day) if self._listed else None))

    def describe(self, state: CommitmentState) -> Instance:
        return world_of(state.day)

    def statement(self, instance: Instance) -> str:
        day = day_of(World(**instance))
        return f"{text.RULES}\n\n{text.system_text(day)}\n\n{text.forecast_text(day, Operation.at_midnight(day))}"

    def action_masks(self, state: CommitmentState) -> np.ndarray:
        return allowed_choices(state.day, state.operation)

    def situation(self, state: CommitmentState) -> str:
        return f"{text.status_text(state.day, state.operation)}\n\n{text.forecast_text(state.day, state.operation)}"

    def planned(self, state: CommitmentState, action: Ints | None) -> Operation:
        """With the plans that `action` chooses."""
        if action is None:
            return state.operation
        schedule, battery_plan_mw = chosen_plans(state.day, state.operation, action)
        return replace(state.operation, schedule=schedule, battery_plan_mw=battery_plan_mw)

    def step(self, state: CommitmentState, action: Ints | None) -> Transition[CommitmentState]:
        """With no action, on the standing plans."""
        before = self.planned(state, action)
        after, hours = run_hours(state.day, before, STEP_HOURS)
        total_cost, done = after.total_cost, after.hour == HOURS
        info = {"cost": (hours.shed_mw + hours.dump_mw).sum(axis=0), "price": hours.price.T, "shed_mw": hours.shed_mw.T}
        result = self.result(state, total_cost, after.shed_mwh.copy()) if np.count_nonzero(done) else {}
        reward = _REWARD_PER_DOLLAR * (before.total_cost - total_cost)
        return Transition(state.with_operation(after), reward, done, info, result)

    def result(self, state: CommitmentState, total_cost: Floats, shed_mwh: Floats) -> Info:
        """Of whole days. It has a score if their references are stored, or may be planned."""
        totals, stored = {"total_cost": total_cost, "shed_mwh": shed_mwh}, state.stored.tolist()
        if all(stored):
            anchors = [(reference.cost, reference.shed_mwh) for reference in stored]
        elif self.options.score:
            anchors = [(play["cost"], play["shed_mwh"]) for play in plays_of(state.day, stored, "reference")]
        else:
            return totals
        (best_cost, best_shed_mwh), demand_mwh = np.array(anchors).T, state.day.actual_mw[:, DEMAND].sum(axis=1)
        return grade_day(total_cost, shed_mwh, best_cost, best_shed_mwh, demand_mwh) | totals

    def act(self, state: CommitmentState, orders: Order | Sequence[Order]) -> tuple[CommitmentState, list[Verdict]]:
        """Change the standing plans of a batch of one. No time passes."""
        operation, verdicts = apply_orders(state.day, state.operation, orders)
        return state.with_operation(operation), verdicts

    def simulate(self, state: CommitmentState, orders: Order | Sequence[Order], until: int = HOURS) -> dict[str, Any]:
        """What `orders` would do before hour `until`, if the forecast came true and nothing more tripped."""
        day, now = as_foreseen(state.day, state.operation.hour), int(state.operation.hour[0])
        before, verdicts = apply_orders(day, state.operation, orders)
        count = max(min(whole_hour(until), HOURS) - now, 1)
        after, hours = run_hours(day, before, count)
        reserve_mw = np.minimum(day.plants.fleet.pmax_mw - hours.output_mw, day.plants.ramp_mw) * hours.is_on
        return {
            "verdicts": [verdict._asdict() for verdict in verdicts],
            "added_cost": float(after.total_cost[0] - before.total_cost[0]),
            "hours": list(range(now, now + count)),
            "demand_mw": day.actual_mw[0, DEMAND, now : now + count].tolist(),
            "shed_mw": hours.shed_mw[:, 0].tolist(),
            "reserve_mw": reserve_mw[:, 0].sum(axis=1).tolist(),
        }


def _start_of(*rows: Row) -> CommitmentState:
    stored = np.fromiter((row.reference for row in rows), dtype=object)
    return CommitmentState.at_midnight(concatenate([day_of(row.world) for row in rows]), stored)


class _ListedDays:
    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.starts = {row.id: row for row in rows}, _start_of(*rows)
        self._by_world: dict[str, Reference | None] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "_ListedDays":
        return self

    def reference_of(self, day: Day) -> Reference | None:
        if not self._by_world:
            keys = (world_key(world_of(each)) for each in self.starts.day.split())
            self._by_world = dict(zip(keys, self.starts.stored, strict=True))
        return self._by_world.get(world_key(world_of(day)))


@cache
def _fixed_days() -> _ListedDays:
    return _ListedDays(read_rows(FIXED_DAYS_FILE))
