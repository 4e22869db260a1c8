"""EmergencyOps: one order an hour, to stop a cascade and keep the zones that matter lit."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import model_validator

from gridzoo.core.batch import Bools, Floats, Ints, concatenate
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, unknown_name, validated
from gridzoo.data.cases.loading import BUNDLED_CASES, load_case
from gridzoo.grid.one_period import plain_network
from gridzoo.tasks.base import SEARCH_MEASURES, Info, Instance, NamesFile, Options, Task, Transition
from gridzoo.tasks.emergency_ops import text
from gridzoo.tasks.emergency_ops.actions import N_CHOICES, menu_of
from gridzoo.tasks.emergency_ops.baselines import best_trade_off, reference_choices, shed_the_most
from gridzoo.tasks.emergency_ops.dynamics import advance, begin, last_refusal
from gridzoo.tasks.emergency_ops.instances import RandomEmergencies
from gridzoo.tasks.emergency_ops.observation import FEATURES, observation_of
from gridzoo.tasks.emergency_ops.orders import Order, decoded, encoded, in_words
from gridzoo.tasks.emergency_ops.reward import INFO_KEYS, outcome_of
from gridzoo.tasks.emergency_ops.rubric import baseline_outcomes, grade, reasons, reference_end
from gridzoo.tasks.emergency_ops.scenario import NAMED_SCENARIOS, Scenario, instance_of, read_scenario, system_of
from gridzoo.tasks.emergency_ops.state import BaselineOutcomes, EmergencyState
from gridzoo.tasks.emergency_ops.system import PowerSystem, Records
from gridzoo.tasks.emergency_ops.visible import VISIBLE
from gridzoo.tasks.sampling import draw_accepted

_MAX_KEPT_OUTCOMES = 20_000


class EmergencyOptions(Options):
    case: Annotated[Any, NamesFile(BUNDLED_CASES)] = None  # what `load_case` takes, or a list of those
    scenario: Annotated[str | Path | None, NamesFile(NAMED_SCENARIOS)] = None  # in place of generated emergencies
    score: bool = False  # a generated emergency's score needs the reference's search
    reward: Literal["operator", "energy"] = "energy"

    @model_validator(mode="after")
    def _one_source_of_grids(self) -> Self:
        if self.case is not None and self.scenario is not None:
            raise InputError("give a case or a scenario, not both. If a run folder brought one, set that to null")
        return self


def _scripted(task: "EmergencyOps", state: EmergencyState) -> Info:
    return task.result(replace(state, system=reference_end(state.start, state.scenario)))


class EmergencyOps(Task[EmergencyState]):
    """Stop a cascade and keep critical zones lit, with one order an hour and a tight budget."""

    revision = 2
    earlier_defaults: ClassVar = {1: {"reward": "operator"}}
    options_schema = EmergencyOptions
    options: EmergencyOptions
    rubric: ClassVar = {"energy_saved": 1.0}  # a scenario brings its own
    measures: ClassVar = {"unserved_mwh": "unserved MWh", "spent": "spent $"} | SEARCH_MEASURES
    baselines: ClassVar = {
        "nothing": lambda state: np.zeros(len(state), dtype=np.int64),
        "shed-everything": shed_the_most,
        "rule": best_trade_off,
        "reference": reference_choices,
    }
    visible = VISIBLE
    validates_by_return = True
    test_episodes = 100
    reasons = staticmethod(reasons)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.feature_space = FEATURES.space()
        self.action_space = spaces.Discrete(N_CHOICES)
        self._kept: dict[int, BaselineOutcomes] = {}  # by stream, since every policy of an evaluation meets the same
        if self.options.scenario is None:
            network = None if self.options.case is None else plain_network(load_case(self.options.case))
            self._random = RandomEmergencies(self.options.difficulty, network)
            self.test_episodes = 500 if network is None else self.test_episodes
            numbers_per_line = 100 if self.options.score else 20
            self.block_size = self.block_size_for(numbers_per_line * len(self._random.calm.names.lines))
        else:
            scenario = read_scenario(self.options.scenario)
            self.in_every_split = "one scenario"
            self._scenario_start = self._start_of(scenario, str(self.options.scenario))
            self.rubric = {name: part.weight for name, part in scenario.rubric.items()} or self.rubric  # type: ignore[misc]
            self.reply_baselines = {} if scenario.reference is None else {"reference": _scripted}  # type: ignore[misc]

    def draw(self, draws: Draws) -> EmergencyState:
        if self.options.scenario is not None:
            return self._scenario_start[np.zeros(len(draws), dtype=np.int64)]
        start = begin(draw_accepted(draws, self._random.propose))
        baselines = self._kept_outcomes(start, draws.keys.tolist()) if self.options.score else None
        return EmergencyState(start, menu_of(start), start, baselines, scenario=None)

    def _kept_outcomes(self, start: PowerSystem, keys: list[int]) -> BaselineOutcomes:
        if len(self._kept) >= _MAX_KEPT_OUTCOMES:
            self._kept = {}
        kept = self._kept  # which another thread may then replace
        missing = np.flatnonzero([key not in kept for key in keys])
        if len(missing):
            found = baseline_outcomes(start[missing], None).split()
            kept |= {keys[row]: outcomes for row, outcomes in zip(missing, found, strict=True)}
        return concatenate([kept[key] for key in keys])

    def instance_names(self) -> list[str]:
        return list(NAMED_SCENARIOS)

    def instance_named(self, task_id: str) -> Instance:
        if task_id not in NAMED_SCENARIOS:
            raise unknown_name("task_id", task_id, NAMED_SCENARIOS)
        return read_scenario(task_id).model_dump(exclude_defaults=True)

    def load(self, instance: Instance, draws: Draws) -> EmergencyState:
        return self._start_of(validated(Scenario, instance, "instance"), "instance")

    def _start_of(self, scenario: Scenario, subject: str) -> EmergencyState:
        start = begin(system_of(scenario))
        is_scored = self.options.score or scenario.rubric or scenario.reference is not None
        try:
            baselines = baseline_outcomes(start, scenario) if is_scored else None
            for name, checks in {"goal": scenario.goal, **scenario.rubric}.items():
                if not checks.each(start, start) and name != "goal":
                    raise InputError(f"rubric: {name} checks nothing")
        except InputError as error:
            raise InputError(f"{subject}: {error}") from None
        return EmergencyState(start, menu_of(start), start, baselines, scenario)

    def describe(self, state: EmergencyState) -> Instance:
        told = {"story", "goal", "rubric", "reference"}
        story = state.scenario.model_dump(include=told, exclude_defaults=True) if state.scenario else {}
        return instance_of(state.start) | story

    def statement(self, instance: Instance) -> str:
        situation = text.situation(begin(system_of(Scenario(**instance))))
        return f"{text.RULES}\n\n{instance.get('story') or text.DEFAULT_STORY}\n\n{situation}"

    def features(self, state: EmergencyState) -> Floats:
        return observation_of(state.system, state.menu)

    def action_masks(self, state: EmergencyState) -> Bools:
        return state.menu["is_allowed"].copy()

    def grid_state(self, state: EmergencyState) -> dict[str, Any]:
        return text.grid_state(state.system) | {"orders": [dict(entry) for entry in state.log]}

    def situation(self, state: EmergencyState) -> str:
        return text.situation(state.system)

    def action_in_words(self, state: EmergencyState, action: np.ndarray) -> str:
        return in_words(self.order_of(state, action[0]).model_dump())

    def order_of(self, state: EmergencyState, action: int) -> Order:
        return decoded(state.system, state.menu[0, action])

    def step(self, state: EmergencyState, action: Ints) -> Transition[EmergencyState]:
        return self._follow(state, state.menu.take(np.arange(0, state.menu.size, N_CHOICES) + action))

    def act(self, state: EmergencyState, given: Order | Mapping[str, Any]) -> tuple[Transition[EmergencyState], str]:
        """A step of a batch of one on a typed order, and why it was refused, or ""."""
        order = given if isinstance(given, Order) else validated(Order, given, "order")
        encoding = encoded(state.system, order)
        step = self._follow(state, encoding.record)
        refusal = encoding.fault or last_refusal(step.state.system)
        entry = order.model_dump(exclude_none=True) | {"refusal": refusal}
        return step._replace(state=replace(step.state, log=(*state.log, entry))), refusal

    def _follow(self, state: EmergencyState, orders: Records) -> Transition[EmergencyState]:
        system = advance(state.system, orders)
        after = EmergencyState(system, menu_of(system), state.start, state.baselines, state.scenario, state.log)
        outcome = outcome_of(state.system, system)
        done = outcome["done"].copy()
        return Transition(
            state=after,
            reward=outcome[self.options.reward].copy(),
            done=done,
            info={key: outcome[key] for key in INFO_KEYS},
            result=self.result(after) if np.count_nonzero(done) else {},
        )

    def result(self, state: EmergencyState) -> Info:
        unserved_mwh = state.system.total("demand_mw") - state.system.total("served_mw")
        return grade(state) | {"unserved_mwh": unserved_mwh, "spent": state.system.status["spent"].copy()}
