"""NetworkCommitment: start and stop the units of a real grid, hour by hour, before the weather is known."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws, as_seeds
from gridzoo.core.errors import unknown_name
from gridzoo.core.rows import total_by_group
from gridzoo.tasks.base import Info, Instance, Task, Transition
from gridzoo.tasks.network_commitment import baselines, planners, text
from gridzoo.tasks.network_commitment.dynamics import STORE_CHOICES, DayState, allowed_choices, run_hour
from gridzoo.tasks.network_commitment.instances import (
    NetworkCommitmentOptions,
    instance_of,
    start_of,
    state_of,
    system_for,
)
from gridzoo.tasks.network_commitment.observation import ENTRY, constants_of, features_for, observe
from gridzoo.tasks.network_commitment.stored import read_store, recall
from gridzoo.tasks.network_commitment.system import net
from gridzoo.tasks.network_commitment.visible import VISIBLE
from gridzoo.tasks.network_days import HOURS


class NetworkCommitment(Task[DayState]):
    """Commit the thermal units of a network and run its stores, through a day of forecast errors."""

    options_schema = NetworkCommitmentOptions
    options: NetworkCommitmentOptions
    rubric: ClassVar = {"economy": 1.0}  # the bound over the cost
    measures: ClassVar = {"total_cost": "cost $", "shed_mwh": "unserved MWh"}
    baselines: ClassVar = {
        "constant": baselines.constant,
        "all-on": baselines.all_on,
        "rule": baselines.rule,
        "rolling": planners.rolling,
        "reference": planners.reference,
    }
    visible = VISIBLE
    reward_penalty = "optional"
    features_per_entry = ENTRY.size

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.system = system_for(self.options)
        if self.options.is_default_case:
            recall(self.system, read_store()[self.options.difficulty])
        network = self.system.network
        self._features = features_for(self.system)
        self._constants = constants_of(self.system)
        self.feature_space = self._features.space()
        choices = [2] * len(self.system.thermal) + [STORE_CHOICES] * len(network.storage)
        self.action_space = spaces.MultiDiscrete(choices)
        self.block_size = self.block_size_for(self._features.size + network.n_lines)
        self.test_episodes = len(self.system.days.days)
        if self.options.split != "train":
            self.most_episodes = self.test_episodes

    def episode_draws(self, seeds: Sequence[int | None] | np.ndarray, numbers: Ints | int = 0) -> Draws:
        """The days of `val` and `test` are played in turn, from the one at the seed."""
        if self.options.split == "train":
            return super().episode_draws(seeds, numbers)
        return Draws(as_seeds(seeds) + np.asarray(numbers, dtype=np.uint64))

    def draw(self, draws: Draws) -> DayState:
        days = self.system.days
        if self.options.split == "train":
            return start_of(self.system, days.draw(draws), draws)
        return start_of(self.system, days.days[draws.keys % np.uint64(len(days.days))])

    def instance_names(self) -> list[str]:
        return self.system.days.date[self.system.days.days].astype(str).tolist()

    def instance_named(self, task_id: str) -> Instance:
        """A date of the split."""
        dates = self.instance_names()
        if task_id not in dates:
            raise unknown_name("task_id", task_id, dates)
        return instance_of(start_of(self.system, self.system.days.days[[dates.index(task_id)]]))

    def load(self, instance: Instance, draws: Draws) -> DayState:
        return state_of(instance, self.system)

    def describe(self, state: DayState) -> Instance:
        return instance_of(state)

    def statement(self, instance: Instance) -> str:
        return text.statement(state_of(instance, self.system))

    def situation(self, state: DayState) -> str:
        return f"{text.status_text(state)}\n\n{text.forecast_text(state)}"

    def features(self, state: DayState) -> Floats:
        return observe(state, self._features, self._constants)

    def action_masks(self, state: DayState) -> Bools:
        return allowed_choices(state)

    def step(self, state: DayState, action: Ints) -> Transition[DayState]:
        system = state.system
        network = system.network
        after = run_hour(state, action)
        cost = after.total_cost - state.total_cost if self.options.penalty else after.running_cost - state.running_cost
        # No action moves the merit cost. Taking it off leaves less of the weather's noise in the reward.
        merit_cost = system.merit_cost(net(system.actual_mw[state.day, :, after.hour - 1]))
        reward = (merit_cost - cost) / system.usual_cost[state.day]
        info = {
            "cost": (after.last.shed_mw + after.last.spilled_mw).sum(axis=1),
            "price": after.last.lmp.copy(),
            "shed_mw": after.last.shed_mw.copy(),
            "curtailed_mw": total_by_group(
                after.curtailed_mw, network.fleet.bus[None, system.renewable], network.n_buses
            ),
        }
        done = after.hour == HOURS
        return Transition(after, reward, done, info, self._result(after) if done.any() else {})

    def _result(self, state: DayState) -> Info:
        cost = state.total_cost
        uplift = (state.unit_cost - state.revenue).clip(min=0)
        totals = {"total_cost": cost, "shed_mwh": state.shed_mwh.copy(), "uplift": uplift}
        is_stored = self.options.split == "test" and self.options.is_default_case and planners.have_bounds(state)
        if not (self.options.score or is_stored):
            return totals
        bound = planners.bounds(state)
        score = np.divide(bound, cost, out=np.ones(len(cost)), where=cost > 0)
        return {"score": score, "economy": score, "cost_bound": bound} | totals
