"""GenCoMarket: firms bid markups on their costs for 48 half-hours, and are paid the price at their bus."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Instance, Metric, Transition, action_box
from gridzoo.tasks.game import Game
from gridzoo.tasks.market import metrics, observation
from gridzoo.tasks.market.baselines import STRATEGIES, fixed_bids
from gridzoo.tasks.market.dynamics import Exchange, MarketState, advance, start
from gridzoo.tasks.market.equilibrium import CollusionBenchmarks, collusion_benchmarks
from gridzoo.tasks.market.instances import PERIODS, MarketDay, ProfileDays, time_of_day
from gridzoo.tasks.market.options import MarketOptions, network_and_minimum_scale
from gridzoo.tasks.market.visible import OF_A_FIRM, FirmsView
from gridzoo.tasks.policy import Policy
from gridzoo.tasks.single_period.minimums import minimum_notes
from gridzoo.tasks.visible import Visible


class GenCoMarket(Game[MarketState]):
    """Firms bid against each other into an exactly cleared power market.

    Observations are (batch, firms, features), actions (batch, firms, segments) and rewards (batch, firms), in $.
    """

    revision = 2
    options_schema = MarketOptions
    options: MarketOptions
    baselines: ClassVar = {name: partial(fixed_bids, bid) for name, bid in STRATEGIES.items()}
    visible = Visible(OF_A_FIRM, FirmsView)
    metric = Metric("exploitability_share", "exploitability / joint profit", sign=-1)
    measures: ClassVar = {"joint_profit": "joint profit, $", "collusion_index": "collusion index"}
    footnote = "Sums are per episode. Exploitability is found by a search, so it is a lower bound."
    reward_penalty = "none"
    text_hint = "GenCoBidding is one of its firms"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.exchange = exchange = Exchange(self.options)
        self.firms = exchange.firms
        self.auction = exchange.auction
        self.agents = exchange.agents
        self.agent_axis = (len(self.agents),)
        self.feature_space = observation.firm_features(self.options.lmp_history_len).space()
        self.action_space = action_box(self.options.n_segments)
        self.global_size = len(self.agents) * self.feature_space.shape[0] + exchange.network.n_buses + 1
        self.block_size = exchange.block_size
        self.test_episodes = 100 if len(self.agents) <= 6 else 20  # the search grows with the square of the firms
        self._days = ProfileDays(self.options)
        self._benchmarks: dict[bytes, CollusionBenchmarks] = {}

    def reset(self, seeds: Sequence[int] | np.ndarray, episode: int = 0) -> MarketState:
        """One market for each seed, at the start of the day that an environment with that seed would play."""
        if np.ndim(seeds) != 1 or len(seeds) == 0:
            raise InputError(f"seeds must hold a seed for each market, such as range(64), not {seeds!r:.40}")
        return self.draw(self.episode_draws(seeds, episode))

    def draw(self, draws: Draws) -> MarketState:
        return start(self.exchange, self._days.draw(draws))

    def load(self, instance: Instance, draws: Draws) -> MarketState:
        return start(self.exchange, MarketDay.read(instance, self.exchange.peak_mw, draws))

    def describe(self, state: MarketState) -> Instance:
        return state.day.describe(self.exchange.peak_mw)

    def step(self, state: MarketState, action: Any) -> Transition[MarketState]:
        """`state` is left as it was. Actions are clipped to [-1, 1], and NaN raises."""
        if state.period[0] >= PERIODS:
            raise ResetNeeded("the day is over: call reset()")
        return advance(state, self.checked(action, len(state.period)))

    def global_view(self, state: MarketState) -> Floats:
        return observation.global_view(state)

    def assess(self, players: Policy, state: MarketState) -> dict[str, Any]:
        loads = state.day.level.tobytes()
        if loads not in self._benchmarks:  # they depend on the loads alone, so policies and validations share them
            self._benchmarks = {loads: collusion_benchmarks(self.exchange, state.day.level)}
        return metrics.assess(self, players, state, self._benchmarks[loads])

    def notes(self) -> dict[str, Any]:
        _, scale = network_and_minimum_scale(self.options)
        return {"value_of_lost_load": self.exchange.price_cap} | minimum_notes(scale)

    def statement(self, instance: Instance) -> str:
        return (
            f"From {time_of_day(instance.get('start_minute', 0))}, {len(self.agents)} firms bid into {PERIODS} "
            f"half-hour auctions on {self.exchange.network.name}. Each offers {self.options.n_segments} equal "
            f"segments, at 1 to {1 + self.options.max_markup:g} times their true cost, and is paid the price at its "
            f"bus. A shortage is shed at {self.exchange.price_cap:g} $/MWh."
        )

    def action_in_words(self, state: MarketState, action: np.ndarray) -> str:
        return f"offers of {self.exchange.offers(action)[0].round(2).tolist()} $/MWh"
