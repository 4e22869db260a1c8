"""EmergencyOps: one order an hour, to stop a cascade and keep the zones that matter lit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import model_validator

from gridzoo.core.batch import Bools, Floats, Ints, concatenate
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, unknown_name, validated
from gridzoo.data.cases.loading import BUNDLED_CASES, Case, load_case
from gridzoo.tasks.base import Info, Instance, NamesFile, Options, State, Task, Transition
from gridzoo.tasks.emergency_ops import rubric as grading
from gridzoo.tasks.emergency_ops.actions import N_CHOICES, N_FEATURES, menu_of
from gridzoo.tasks.emergency_ops.baselines import best_choices
from gridzoo.tasks.emergency_ops.dynamics import advance, begin, last_refusal, no_orders
from gridzoo.tasks.emergency_ops.instances import RandomEmergencies
from gridzoo.tasks.emergency_ops.orders import Order, as_order, decoded, encoded, in_words
from gridzoo.tasks.emergency_ops.rubric import Anchors
from gridzoo.tasks.emergency_ops.scenario import NAMED_SCENARIOS, Scenario, instance_of, read_scenario, world_of
from gridzoo.tasks.emergency_ops.text import RULES, grid_state, snapshot_text
from gridzoo.tasks.emergency_ops.world import CRITICAL, SHED, Records, World
from gridzoo.tasks.observation import observation_box
from gridzoo.tasks.sampling import draw_accepted

REWARD_WEIGHTS = {"served": 0.4, "lit": 0.3, "thrift": 0.2, "alerts": 0.1}
_OVERDRAFT_PENALTY, _CRITICAL_PENALTY = 3.0, 2.0  # of the `energy` reward, in hours of all demand
_MAX_KEPT_ANCHORS = 20_000


class EmergencyOptions(Options):
    case: Annotated[Case | None, NamesFile(BUNDLED_CASES)] = None
    scenario: Annotated[str | Path | None, NamesFile(NAMED_SCENARIOS)] = None  # in place of generated emergencies
    score: bool = False  # a generated emergency's score needs the reference's search
    reward: Literal["operator", "energy"] = "operator"

    @model_validator(mode="after")
    def _one_source_of_grids(self) -> Self:
        if self.case is not None and self.scenario is not None:
            raise InputError("give a case or a scenario, not both. If a run folder brought one, set that to null")
        return self


@dataclass(frozen=True, eq=False)
class EmergencyState(State):
    menu: Records  # (batch, choices): the order that each choice gives
    allowed: Bools
    world: World
    start: World
    anchors: Anchors | None
    scenario: Scenario | None
    log: tuple[dict[str, Any], ...] = ()  # the typed orders so far, each with its "refusal"

    @classmethod
    def of(cls, world: World, start: World, anchors: Anchors | None, scenario: Scenario | None) -> "EmergencyState":
        menu, allowed, _, observation = menu_of(world)
        return cls(observation, menu, allowed, world, start, anchors, scenario)

    def shed_the_most(self) -> Ints:
        """The choice that sheds the most, or nothing once all is shed."""
        before_mw = np.take_along_axis(
            self.world.zones["shed_mw"], self.menu["target"] * (self.menu["type"] == SHED), axis=1
        )
        return np.where(self.allowed & (self.menu["type"] == SHED), self.menu["mw"] - before_mw, 0).argmax(axis=1)

    def reference_choices(self) -> Ints:
        """The look-ahead's, or the choice nearest to a scenario's scripted order."""
        if self.scenario is None or self.scenario.reference is None:
            return best_choices(self.world)
        script = np.concatenate(
            [*(encoded(self.start[:1], order)[0] for order in self.scenario.reference), no_orders(1)]
        )
        wanted = script[np.minimum(self.world.status["step"], len(script) - 1), None]
        fits = self.allowed & (self.menu["type"] == wanted["type"]) & (self.menu["target"] == wanted["target"])
        return np.where(fits, np.abs(self.menu["mw"] - wanted["mw"]), np.inf).argmin(axis=1)


def _scripted(task: "EmergencyOps", state: EmergencyState) -> Info:
    return task.result(replace(state, world=grading.reference_end(state.start, state.scenario)))


class EmergencyOps(Task[EmergencyState]):
    """Stop a cascade and keep critical zones lit, with one order an hour and a tight budget."""

    revision = 2
    options_schema = EmergencyOptions
    options: EmergencyOptions
    rubric: ClassVar = {"energy_saved": 1.0}  # a scenario brings its own
    measures: ClassVar = {"unserved_mwh": "unserved MWh", "spent": "spent $"}
    baselines: ClassVar = {
        "nothing": lambda state: np.zeros(len(state), dtype=np.int64),
        "shed-everything": EmergencyState.shed_the_most,
        "reference": EmergencyState.reference_choices,
    }
    validates_by_return = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.observation_space, self.action_space = observation_box(N_FEATURES), spaces.Discrete(N_CHOICES)
        self._anchors: dict[int, Anchors] = {}  # by stream, since every policy of an evaluation meets the same
        self._named: EmergencyState | None = None
        if self.options.scenario is None:
            case = self.options.case
            self._random = RandomEmergencies(self.options.difficulty, None if case is None else load_case(case))
            self.test_episodes = 500 if case is None else 100
            self.block_size = self.block_size_for(
                (100 if self.options.score else 20) * len(self._random.calm.names.lines)
            )
            return
        scenario = read_scenario(self.options.scenario)
        self.in_every_split = "one scenario"
        self._named, self.test_episodes = self._start_of(scenario, str(self.options.scenario)), 100
        weights = {name: part.weight for name, part in scenario.rubric.items()}
        scripts = {} if scenario.reference is None else {"reference": _scripted}
        self.rubric, self.reply_baselines = weights or self.rubric, scripts  # type: ignore[misc]

    def draw(self, draws: Draws) -> EmergencyState:
        if self._named is not None:
            return self._named[np.zeros(len(draws), dtype=np.int64)]
        start = begin(draw_accepted(draws, self._random.propose))
        return EmergencyState.of(start, start, self._kept_anchors(start, draws) if self.options.score else None, None)

    def _kept_anchors(self, start: World, draws: Draws) -> Anchors:
        keys = draws.keys.tolist()
        self._anchors = self._anchors if len(self._anchors) < _MAX_KEPT_ANCHORS else {}
        if missing := [row for row, key in enumerate(keys) if key not in self._anchors]:
            found = Anchors.of(start[np.array(missing)], None).split()
            self._anchors |= {keys[row]: anchors for row, anchors in zip(missing, found, strict=True)}
        return concatenate([self._anchors[key] for key in keys])

    def instance_names(self) -> list[str]:
        return list(NAMED_SCENARIOS)

    def instance_named(self, task_id: str) -> Instance:
        if task_id not in NAMED_SCENARIOS:
            raise unknown_name("task_id", task_id, NAMED_SCENARIOS)
        return read_scenario(task_id).model_dump(exclude_defaults=True)

    def load(self, instance: Instance, draws: Draws) -> EmergencyState:
        return self._start_of(validated(Scenario, instance, "instance"), "instance")

    def _start_of(self, scenario: Scenario, subject: str) -> EmergencyState:
        start = begin(world_of(scenario))
        is_scored = self.options.score or scenario.rubric or scenario.reference is not None
        try:
            anchors = Anchors.of(start, scenario) if is_scored else None
            for name, checks in {"goal": scenario.goal, **scenario.rubric}.items():
                if not checks.each(start, start) and name != "goal":
                    raise InputError(f"rubric: {name} checks nothing")
        except InputError as error:
            raise InputError(f"{subject}: {error}") from None
        return EmergencyState.of(start, start, anchors, scenario)

    def describe(self, state: EmergencyState) -> Instance:
        told = {"story", "goal", "rubric", "reference"}
        return instance_of(state.start) | (
            state.scenario.model_dump(include=told, exclude_defaults=True) if state.scenario else {}
        )

    def statement(self, instance: Instance) -> str:
        story = (
            instance.get("story") or "Serve as much energy as you can, weighted by priority. Keep critical zones lit."
        )
        return f"{RULES}\n\n{story}\n\n{snapshot_text(grid_state(begin(world_of(Scenario(**instance)))))}"

    def action_masks(self, state: EmergencyState) -> Bools:
        return state.allowed.copy()

    def grid_state(self, state: EmergencyState) -> dict[str, Any]:
        return grid_state(state.world) | {"orders": [dict(entry) for entry in state.log]}

    def situation(self, state: EmergencyState) -> str:
        return snapshot_text(grid_state(state.world))

    def action_in_words(self, state: EmergencyState, action: np.ndarray) -> str:
        return in_words(self.order_of(state, action[0]).model_dump())

    def order_of(self, state: EmergencyState, action: int) -> Order:
        return decoded(state.world, state.menu[0, action])

    def step(self, state: EmergencyState, action: Ints) -> Transition[EmergencyState]:
        return self._follow(state, state.menu.take(np.arange(0, state.menu.size, N_CHOICES) + action), state.log)

    def act(self, state: EmergencyState, given: Order | Mapping[str, Any]) -> tuple[Transition[EmergencyState], str]:
        """A step of a batch of one on a typed order, and why it was refused, or ""."""
        order = as_order(given)
        record, fault = encoded(state.world, order)
        step = self._follow(state, record, state.log)
        reason = fault or last_refusal(step.state.world)
        entry = order.model_dump(exclude_none=True) | {"refusal": reason}
        return step._replace(state=replace(step.state, log=(*state.log, entry))), reason

    def _follow(
        self, state: EmergencyState, orders: Records, log: tuple[dict[str, Any], ...]
    ) -> Transition[EmergencyState]:
        world = advance(state.world, orders)
        menu, allowed, _, observation = menu_of(world)
        after = EmergencyState(observation, menu, allowed, world, state.start, state.anchors, state.scenario, log)
        parts, energy, shed_mw, violation_mw, refused, done = _outcome(
            world.status, world.hours, state.world.zones, world.zones
        )
        reward = energy if self.options.reward == "energy" else np.dot(tuple(REWARD_WEIGHTS.values()), parts)
        info = {
            "cost": violation_mw,
            "shed_mw": shed_mw,
            "refused": refused,
            **dict(zip(REWARD_WEIGHTS, parts, strict=True)),
        }
        return Transition(after, reward, done, info, self.result(after) if np.count_nonzero(done) else {})

    def result(self, state: EmergencyState) -> Info:
        end = state.world
        totals = {"unserved_mwh": end.total("demand_mw") - end.total("served_mw"), "spent": end.status["spent"].copy()}
        return (
            totals if state.anchors is None else grading.grade(state.start, end, state.scenario, state.anchors) | totals
        )

    def reasons(self, state: EmergencyState) -> list[str]:
        """Why a finished batch of one got its score."""
        return [] if state.anchors is None else grading.reasons(state.start, state.world, state.scenario, state.anchors)


@compiled
def _outcome(
    all_status: Records, hours: Records, zones_before: Records, zones: Records
) -> tuple[Floats, Floats, Floats, Floats, Bools, Bools]:
    """The parts of the `operator` reward; the `energy` reward; unserved MW; the violation; refused; and done."""
    count = len(all_status)
    parts, (energy, shed_mw, violation_mw) = np.empty((4, count)), np.empty((3, count))
    refused, done = np.empty((2, count), dtype=np.bool_)
    for row, status in enumerate(all_status):
        hour = hours[row, status.step]
        parts[0, row], parts[1, row] = hour.served_mw / hour.demand_mw, 1 - status.dark_share
        parts[2, row], parts[3, row] = max(0.0, 1 - 5 * status.last_price / status.budget), status.acknowledged_share
        is_overdraft = status.last_price > 0 and status.spent > status.budget
        energy[row] = hour.weighted_mw / hour.weighted_demand_mw - 1 - _OVERDRAFT_PENALTY * is_overdraft
        for index, zone in enumerate(zones[row]):
            is_newly_lost = zone.weight == CRITICAL and zone.is_dark and zones_before[row, index].last_dark_at < 1
            energy[row] -= _CRITICAL_PENALTY * is_newly_lost
        shed_mw[row] = max(hour.demand_mw - hour.served_mw, 0.0)
        violation_mw[row] = shed_mw[row] + hour.overload_mw
        refused[row], done[row] = status.refusal > 0, status.step == hours.shape[1] - 1
    return parts, energy, shed_mw, violation_mw, refused, done
