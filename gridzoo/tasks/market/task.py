"""GenCoMarket: firms bid their units into a day of auctions, each cleared as an exact DC-OPF."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Instance, Metric, Transition, action_box, observation_box
from gridzoo.tasks.game import Assessment, Game, Menu
from gridzoo.tasks.market import metrics, observation, text
from gridzoo.tasks.market.baselines import STRATEGIES, fixed_actions
from gridzoo.tasks.market.dynamics import MarketState, advance, start
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.instances import Days
from gridzoo.tasks.market.look_ahead import stores_of
from gridzoo.tasks.market.network import market_network
from gridzoo.tasks.market.options import MarketOptions
from gridzoo.tasks.market.search import Outlook, asking, price_grid
from gridzoo.tasks.market.visible import OF_A_FIRM, FirmsView
from gridzoo.tasks.policy import Policy
from gridzoo.tasks.visible import Visible


class GenCoMarket(Game[MarketState]):
    """Firms bid against each other into an exactly cleared power market.

    Observations are (batch, firms, features), actions (batch, firms, entries) and rewards (batch, firms), in $.
    """

    revision = 2
    options_schema = MarketOptions
    options: MarketOptions
    baselines: ClassVar = {name: partial(fixed_actions, bid) for name, bid in STRATEGIES.items()}
    visible = Visible(OF_A_FIRM, FirmsView)
    metric = Metric("exploitability_share", "exploitability / joint profit", sign=-1)
    outcomes: ClassVar = {"consumer_price": "consumers' price, $/MWh", "welfare_loss": "welfare lost, $"}
    measures: ClassVar = {"joint_profit": "joint profit, $", "collusion_index": "collusion index", **outcomes}
    footnote = "Sums are per episode. Exploitability is found by a search, so it is a lower bound."
    reward_penalty = "none"
    text_hint = "GenCoBidding is one of its firms"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        network = market_network(self.options)
        self._days = Days.of(network, self.options)
        self.exchange = exchange = Exchange(network, self._days, self.options)
        self.units = exchange.units
        self.auction = exchange.auction
        self.agents = exchange.firms.names
        self.agent_axis = (len(self.agents),)
        n_features = observation.n_features(exchange)
        self.feature_space = observation_box(n_features)
        self.action_space = action_box(exchange.firms.slots.shape[1] * exchange.rules.cost.shape[1])
        self.global_size = len(self.agents) * n_features + network.n_buses + 1
        self.block_size = exchange.block_size
        self.test_episodes = 100 if len(self.units) <= 6 else 20  # the search grows with the square of the units
        self._yardsticks: dict[bytes, metrics.Yardsticks] = {}

    def reset(self, seeds: Sequence[int] | np.ndarray, episode: int = 0) -> MarketState:
        """One market for each seed, at the start of the day that an environment with that seed would play."""
        if np.ndim(seeds) != 1 or len(seeds) == 0:
            raise InputError(f"seeds must hold a seed for each market, such as range(64), not {seeds!r:.40}")
        return self.draw(self.episode_draws(seeds, episode))

    def draw(self, draws: Draws) -> MarketState:
        return start(self.exchange, self._days.draw(draws))

    def load(self, instance: Instance, draws: Draws) -> MarketState:
        return start(self.exchange, self._days.read(instance, draws))

    def describe(self, state: MarketState) -> Instance:
        return self._days.describe(state.day)

    def step(self, state: MarketState, action: Any) -> Transition[MarketState]:
        """`state` is left as it was. Actions are clipped to [-1, 1], and NaN raises."""
        if state.period[0] >= self.options.periods:
            raise ResetNeeded("the day is over: call reset()")
        return advance(state, state.bids_of(self.checked(action, len(state.period))))

    def global_view(self, state: MarketState) -> Floats:
        return observation.global_view(state)

    def luck(self, state: MarketState) -> Draws:
        return Draws(state.tie_key).branch(0)

    def assess(self, players: Policy, state: MarketState) -> Assessment:
        days = b"".join(array.tobytes() for array in state.day.arrays_of_numbers())
        if days not in self._yardsticks:  # so that policies and validations share them
            self._yardsticks = {days: metrics.Yardsticks.of(state)}
        return metrics.assess(self, players, state, self._yardsticks[days])

    def menu(self, agent: int, fineness: int) -> Menu:
        """Bands of price for all but the cheapest of a firm's segments. The last band is its highest offers alone."""
        if len(stores_of(self.exchange, agent)):
            raise InputError(f"{self.agents[agent]} owns a store, whose bids cannot be judged by one period's profit")
        edges = price_grid(self.exchange, agent, fineness)
        n_units, width = len(self.exchange.firms.units_of(agent)), self.exchange.rules.cost.shape[1]
        prices = np.array([edges, np.append(edges[1:], edges[-1])])
        bids = asking(self.exchange, agent, np.zeros((2, n_units, width)), prices)
        padding = (0, 0), (0, 0), (0, self.exchange.firms.slots.shape[1] - n_units), (0, 0)
        return Menu(*np.pad(bids, padding).reshape(*bids.shape[:2], -1))

    def payoffs(self, state: MarketState, actions: Floats, agent: int, tried: Floats) -> Floats:
        outlook = Outlook(state.trading_period(), state.bids_of(actions), agent)
        count, n_tried = tried.shape[:2]
        bids = tried.reshape(count * n_tried, -1, outlook.bids.shape[2])[:, : len(outlook.own)]
        return outlook.earnings(np.arange(count).repeat(n_tried), bids).reshape(count, n_tried)

    def notes(self) -> dict[str, Any]:
        return {"value_of_lost_load": self.exchange.value_of_lost_load} | self.notes_on_days()

    def notes_on_days(self) -> dict[str, Any]:
        return {} if self._days.is_split else {"split": "none (the case's series is too short)"}

    def statement(self, instance: Instance) -> str:
        day = self._days.read(instance, self.episode_draws([0]))
        return text.rules(self.exchange, day.start_minute[0])

    def action_in_words(self, state: MarketState, action: np.ndarray) -> str:
        return f"offers of {self.exchange.rules.offers(state.bids_of(action))[0].round(2).tolist()} $/MWh"
