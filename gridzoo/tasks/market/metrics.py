"""How a market's players are judged together. `docs/market.md` defines each metric."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import total
from gridzoo.grid.interface import overload_mw
from gridzoo.solvers.problems.auction import Cleared
from gridzoo.tasks.episode import play
from gridzoo.tasks.game import Game
from gridzoo.tasks.market.baselines import STRATEGIES, best_response
from gridzoo.tasks.market.dynamics import Exchange, MarketState
from gridzoo.tasks.market.equilibrium import CollusionBenchmarks
from gridzoo.tasks.market.instances import PERIOD_HOURS, PERIODS
from gridzoo.tasks.policy import Policy

_ROUNDING = 1e-6  # MW or $
_DEVIATIONS = 1 + len(STRATEGIES)  # the search, and each fixed strategy


def assess(
    game: Game[MarketState], players: Policy, state: MarketState, benchmarks: CollusionBenchmarks
) -> dict[str, Any]:
    """Money is in $ per day."""
    periods = [_period_record(move.before, move.step.state) for move in play(game, players, state)]
    record = {key: np.array([period[key] for period in periods]) for key in periods[0]}  # (48, days, ...)
    profit = record["profit"].sum(axis=0)
    joint_profit = float(total(profit).mean())
    energy = record["dispatch_mw"].sum(axis=0)
    share = (energy / np.maximum(total(energy), 1e-9)[:, None]).mean(axis=0)

    days_at_once = max(1, game.block_size // (_DEVIATIONS * len(game.agents)))
    parts = (state[first : first + days_at_once] for first in range(0, len(state), days_at_once))
    gain = np.maximum(np.vstack([_deviation_profit(game, players, part) for part in parts]) - profit, 0).mean(axis=0)

    cost = record["cost"].sum()
    planned_cost = np.minimum(record["planned_cost"], record["cost"]).sum()  # chords can miss a curve by a hair
    load_value = state.exchange.price_cap * PERIOD_HOURS * state.exchange.peak_mw * state.day.level.sum()
    return {
        "joint_profit": joint_profit,
        "exploitability": float(gain.sum()),
        "exploitability_share": _ratio(gain.sum(), abs(joint_profit)) if gain.sum() > _ROUNDING else 0.0,
        "largest_gain_share": _ratio(gain.max(), abs(joint_profit)) if gain.sum() > _ROUNDING else 0.0,
        "collusion_index": _ratio(
            joint_profit / PERIODS - benchmarks.equilibrium, benchmarks.maximum - benchmarks.equilibrium
        ),
        "equilibrium_profit": PERIODS * benchmarks.equilibrium,
        "maximum_profit": PERIODS * benchmarks.maximum,
        "pure_equilibrium_share": benchmarks.pure_share,
        "welfare_ratio": _ratio(load_value - cost, load_value - planned_cost),
        "planner_cost_ratio": _ratio(planned_cost, cost),
        "shortage_profit": float((record["profit"].sum(axis=2) * (record["shed_mw"] > 0)).sum(axis=0).mean()),
        "shed_mwh": float(PERIOD_HOURS * record["shed_mw"].sum(axis=0).mean()),
        "spill_mwh": float(PERIOD_HOURS * record["spill_mw"].sum(axis=0).mean()),
        "mean_constraint_cost": float((record["shed_mw"] + record["spill_mw"]).sum(axis=0).mean()),
        "mean_price": float(record["price"].mean()),
        "price_volatility": float(record["price"].std(axis=0).mean()),
        "hhi": float(10_000 * (share**2).sum()),
        "profit_spread": float(profit.mean(axis=0).std()),
        "dispatch_share_spread": float(share.std()),
        "ramp_bound_share": float(record["is_ramp_bound"].mean()),
        "overload_mw": float(record["overload_mw"].max().round(6)),
        "profit": dict(zip(game.agents, profit.mean(axis=0).tolist(), strict=True)),
        "dispatch_share": dict(zip(game.agents, share.tolist(), strict=True)),
        "deviation_gain": dict(zip(game.agents, gain.tolist(), strict=True)),
    }


def _deviation_profit(game: Game[MarketState], players: Policy, state: MarketState) -> Floats:
    """(days, firms): the most that each earns alone, by searching each half-hour or by holding a fixed strategy.

    Every firm's every deviation plays its own copy of each day, all in one batch.
    """
    shape = (len(game.agents), _DEVIATIONS, len(state))
    copies = np.arange(np.prod(shape)).reshape(shape)

    def deviating(now: MarketState, memory: Any) -> tuple[Floats, Any]:
        actions, memory = players(now, memory)
        bids = game.checked(actions, len(now))
        period = now.trading_period()
        for firm, (searching, *holding) in enumerate(copies):
            bids[searching, firm] = best_response(period[searching], bids[searching], firm)
            for rows, bid in zip(holding, STRATEGIES.values(), strict=True):
                bids[rows, firm] = bid
        return bids, memory

    profit = sum(move.step.reward for move in play(game, deviating, state[copies.ravel() % len(state)]))
    return np.einsum("fpdf->pdf", np.reshape(profit, (*shape, -1))).max(axis=0)


def _period_record(before: MarketState, after: MarketState) -> dict[str, np.ndarray]:
    exchange = before.exchange
    cleared = after.last
    at_low = (cleared.dispatch_mw < before.low_mw + _ROUNDING) & (before.low_mw > exchange.firms.pmin_mw + _ROUNDING)
    at_high = (cleared.dispatch_mw > before.high_mw - _ROUNDING) & (before.high_mw < exchange.firms.pmax_mw - _ROUNDING)
    flow_mw = exchange.auction.flow_mw(cleared, before.level)
    return {
        "profit": after.last_profit,
        "dispatch_mw": cleared.dispatch_mw,
        "shed_mw": total(cleared.shed_mw),
        "spill_mw": total(cleared.spill_mw),
        "price": cleared.lmp @ exchange.bus_weight,
        "cost": _social_cost(exchange, cleared),
        "planned_cost": _social_cost(exchange, exchange.planned(before.level)),
        "is_ramp_bound": at_low | at_high,
        "overload_mw": overload_mw(exchange.network, flow_mw).max(axis=1, initial=0),
    }


def _social_cost(exchange: Exchange, cleared: Cleared) -> Floats:
    """In $ for the half-hour, with shedding and spilling at their prices."""
    return PERIOD_HOURS * (
        total(exchange.firms.true_cost(cleared.dispatch_mw))
        + exchange.price_cap * total(cleared.shed_mw)
        - exchange.options.price_floor * total(cleared.spill_mw)
    )


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if abs(bottom) > _ROUNDING else None
