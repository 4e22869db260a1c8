"""GenCoMarket: the market as a game, and how its players are judged."""

from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import total
from gridzoo.grid.interface import overload_mw
from gridzoo.solvers.problems.auction import Auction
from gridzoo.tasks.base import Metric, Transition
from gridzoo.tasks.episode import play
from gridzoo.tasks.game import Game
from gridzoo.tasks.market.dynamics import PERIOD_HOURS, PERIODS, Market, MarketState
from gridzoo.tasks.market.equilibrium import Anchors, collusion_anchors
from gridzoo.tasks.market.search import Stage, best_response
from gridzoo.tasks.policy import Policy

STRATEGIES = {"truthful": -1.0, "mid-markup": 0.0, "max-markup": 1.0}  # each bids this for every segment


def _fixed_bids(bid: float, state: MarketState) -> Floats:
    return np.full((*state.low_mw.shape, state.n_segments), bid)


class GenCoMarket(Market, Game[MarketState]):
    """Firms bid against each other into an exactly cleared power market."""

    baselines: ClassVar = {name: partial(_fixed_bids, bid) for name, bid in STRATEGIES.items()}
    metric = Metric("exploitability_share", "exploitability / joint profit", sign=-1)
    measures: ClassVar = {"joint_profit": "joint profit, $", "collusion_index": "collusion index"}
    footnote = "Sums are per episode. Exploitability is found by a search, so it is a lower bound."
    text_hint = "GenCoBidding is one of its firms"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.test_episodes = 100 if len(self.firms) <= 6 else 20  # the search grows with the square of the firms
        self._anchors: dict[bytes, Anchors] = {}

    def notes(self) -> dict[str, Any]:
        return {"value_of_lost_load": self.price_cap}

    def deviation_profit(self, players: Policy, state: MarketState) -> Floats:
        """(days, firms): the most that each earns alone, by searching each half-hour or by holding a fixed strategy.

        Every firm's every deviation plays its own copy of each day, all in one batch.
        """
        held_bids = list(STRATEGIES.values())
        shape = (len(self.firms), 1 + len(held_bids), len(state))
        copies = np.arange(np.prod(shape)).reshape(shape)

        def deviating(now: MarketState, memory: Any) -> tuple[Floats, Any]:
            actions, memory = players(now, memory)
            bids = self.checked(actions, len(now))
            stage = Stage.of(self, now)
            for firm, (searching, *holding) in enumerate(copies):
                bids[searching, firm] = best_response(self, stage.take(searching), bids[searching], firm)
                for rows, bid in zip(holding, held_bids, strict=True):
                    bids[rows, firm] = bid
            return bids, memory

        profit = sum(move.step.reward for move in play(self, deviating, state[copies.ravel() % len(state)]))
        return np.einsum("fpdf->pdf", np.reshape(profit, (*shape, -1))).max(axis=0)

    def assess(self, players: Policy, state: MarketState) -> dict[str, Any]:
        """Money is in $ per day. `docs/market.md` defines each metric."""
        periods = [self._period_record(move.before, move.step) for move in play(self, players, state)]
        record = {key: np.array([period[key] for period in periods]) for key in periods[0]}  # (48, days, ...)
        profit, energy = record["profit"].sum(axis=0), record["dispatch_mw"].sum(axis=0)
        share = (energy / np.maximum(total(energy), 1e-9)[:, None]).mean(axis=0)
        days_at_once = max(1, self.block_size // ((1 + len(STRATEGIES)) * len(self.firms)))
        parts = (state[first : first + days_at_once] for first in range(0, len(state), days_at_once))
        gain = np.maximum(np.vstack([self.deviation_profit(players, part) for part in parts]) - profit, 0).mean(axis=0)
        joint_profit, cost, planned_cost = (
            float(total(profit).mean()),
            record["cost"].sum(),
            record["planned_cost"].sum(),
        )
        worth = self.price_cap * PERIOD_HOURS * self.peak_mw * state.day.level.sum()
        anchors = self._anchors_for(state.day.level)
        span = anchors.maximum - anchors.equilibrium
        return {
            "joint_profit": joint_profit,
            "exploitability": float(gain.sum()),
            "exploitability_share": _ratio(gain.sum(), abs(joint_profit)) if gain.sum() > 1e-6 else 0.0,
            "largest_gain_share": _ratio(gain.max(), abs(joint_profit)) if gain.sum() > 1e-6 else 0.0,
            "collusion_index": _ratio(joint_profit / PERIODS - anchors.equilibrium, span),
            "equilibrium_profit": PERIODS * anchors.equilibrium,
            "maximum_profit": PERIODS * anchors.maximum,
            "pure_equilibrium_share": anchors.pure_share,
            "welfare_ratio": _ratio(worth - cost, worth - planned_cost),
            "planner_cost_ratio": _ratio(planned_cost, cost),
            "shortage_profit": float((record["profit"].sum(axis=2) * (record["shed_mw"] > 0)).sum(axis=0).mean()),
            "shed_mwh": float(PERIOD_HOURS * record["shed_mw"].sum(axis=0).mean()),
            "spill_mwh": float(PERIOD_HOURS * record["spill_mw"].sum(axis=0).mean()),
            "mean_price": float(record["price"].mean()),
            "price_volatility": float(record["price"].std(axis=0).mean()),
            "hhi": float(10_000 * (share**2).sum()),
            "profit_spread": float(profit.mean(axis=0).std()),
            "dispatch_share_spread": float(share.std()),
            "ramp_bound_share": float(record["is_ramp_bound"].mean()),
            "overload_mw": float(record["overload_mw"].max()),
            "profit": dict(zip(self.agents, profit.mean(axis=0).tolist(), strict=True)),
            "dispatch_share": dict(zip(self.agents, share.tolist(), strict=True)),
            "deviation_gain": dict(zip(self.agents, gain.tolist(), strict=True)),
        }

    def _period_record(self, state: MarketState, step: Transition[MarketState]) -> dict[str, np.ndarray]:
        firms, cleared = self.firms, step.state.last
        planner, prices = self._planner
        full_range = firms.full_range(len(state))
        planned = planner.clear(state.level, *full_range, np.tile(prices, (len(state), 1, 1)), "auto", None)
        cost, planned_cost = (
            PERIOD_HOURS
            * (
                total(firms.true_cost(each.dispatch_mw))
                + self.price_cap * total(each.shed_mw)
                - self.options.price_floor * total(each.spill_mw)
            )
            for each in (cleared, planned)
        )
        at_low = (cleared.dispatch_mw < state.low_mw + 1e-6) & (state.low_mw > firms.pmin_mw + 1e-6)
        at_high = (cleared.dispatch_mw > state.high_mw - 1e-6) & (state.high_mw < firms.pmax_mw - 1e-6)
        return {
            "profit": step.reward,
            "dispatch_mw": cleared.dispatch_mw,
            "shed_mw": step.info["shed_mw"],
            "spill_mw": total(cleared.spill_mw),
            "price": cleared.lmp @ self.bus_weight,
            "cost": cost,
            "planned_cost": np.minimum(planned_cost, cost),  # the planner's chords can miss a curve by a hair
            "is_ramp_bound": at_low | at_high,
            "overload_mw": overload_mw(self.network, self.auction.flow_mw(cleared, state.level))
            .max(axis=1, initial=0)
            .round(6),
        }

    @cached_property
    def _planner(self) -> tuple[Auction, Floats]:
        width_mw, price = self.firms.planner_segments()
        return self.auction_for(width_mw), price

    def _anchors_for(self, levels: Floats) -> Anchors:
        """They depend on the loads alone, so every policy and every validation shares them."""
        if levels.tobytes() not in self._anchors:
            self._anchors = {levels.tobytes(): collusion_anchors(self, levels)}
        return self._anchors[levels.tobytes()]


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if abs(bottom) > 1e-6 else None
