"""How a market's players are judged together. `docs/market-metrics.md` defines each metric. Money is in $ per day."""

from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.episode import play
from gridzoo.tasks.game import Assessment, Game
from gridzoo.tasks.market import welfare
from gridzoo.tasks.market.deviations import deviation_gains, is_random
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.equilibrium import CollusionBenchmarks, collusion_benchmarks
from gridzoo.tasks.market.record import ROUNDING, Record
from gridzoo.tasks.policy import Policy

Metrics = dict[str, Any]


class Yardsticks(NamedTuple):
    """What depends on the days alone, and not on who plays them."""

    collusion: CollusionBenchmarks
    load_value: Floats  # (days,)
    planned_cost: Floats

    @classmethod
    def of(cls, start: MarketState) -> "Yardsticks":
        days = start.exchange, start.day
        return cls(collusion_benchmarks(start), welfare.load_value(*days), welfare.planned_cost(*days))


def assess(game: Game[MarketState], players: Policy, start: MarketState, yardsticks: Yardsticks) -> Assessment:
    record = Record.of(play(game, players, start))
    gain = deviation_gains(game, players, start, is_random(game, players, start))
    firms = start.exchange.firms
    profit = firms.total(record.profit).sum(axis=1).mean(axis=0)
    energy = record.dispatch_mw.clip(min=0).sum(axis=1)
    share = (firms.total(energy) / np.maximum(energy.sum(axis=1, keepdims=True), 1e-9)).mean(axis=0)
    by_firm = {
        "profit": profit.tolist(),
        "dispatch_share": share.tolist(),
        "deviation_gain": gain.tolist(),
        "lerner_index": _lerner_indices(record),
        "pivotal_share": record.is_pivotal.mean(axis=(0, 1)).tolist(),
    }
    metrics = {
        **_of_the_game(record, float(profit.sum()), gain, yardsticks.collusion),
        **_of_welfare(record, yardsticks),
        **_of_prices(record),
        "hhi": float(10_000 * (share**2).sum()),
        "profit_spread": float(profit.std()),
        "dispatch_share_spread": float(share.std()),
        "ramp_bound_share": float(record.is_ramp_bound[..., : start.exchange.units.n_generators].mean()),
        "overload_mw": float(record.overload_mw.max().round(6)),
        **{name: dict(zip(firms.names, values, strict=True)) for name, values in by_firm.items()},
    }
    return Assessment(metrics, record.tables())


def _of_the_game(record: Record, joint_profit: float, gain: Floats, benchmarks: CollusionBenchmarks) -> Metrics:
    periods = record.exchange.options.periods
    can_gain = gain.sum() > ROUNDING
    return {
        "joint_profit": joint_profit,
        "exploitability": float(gain.sum()),
        "exploitability_share": _ratio(gain.sum(), abs(joint_profit)) if can_gain else 0.0,
        "largest_gain_share": _ratio(gain.max(), abs(joint_profit)) if can_gain else 0.0,
        "collusion_index": _ratio(
            joint_profit / periods - benchmarks.equilibrium, benchmarks.maximum - benchmarks.equilibrium
        ),
        "equilibrium_profit": periods * benchmarks.equilibrium,
        "maximum_profit": periods * benchmarks.maximum,
        "pure_equilibrium_share": benchmarks.pure_share,
    }


def _of_welfare(record: Record, yardsticks: Yardsticks) -> Metrics:
    hours = record.exchange.options.period_hours
    daily_cost = record.social_cost.sum(axis=1)
    cost = daily_cost.mean()
    planned_cost = np.minimum(yardsticks.planned_cost, daily_cost).mean()  # chords can miss a curve by a hair
    value = yardsticks.load_value.mean()
    is_short = record.shed_mw.any(axis=2, keepdims=True)
    return {
        "welfare": float(value - cost),
        "welfare_loss": float(cost - planned_cost),
        "welfare_ratio": _ratio(value - cost, value - planned_cost),
        "planner_cost_ratio": _ratio(planned_cost, cost),
        "shortage_profit": _per_day(record.exchange.firms.total(record.profit) * is_short),
        "shed_mwh": hours * _per_day(record.shed_mw),
        "spill_mwh": hours * _per_day(record.spill_mw),
        "forgone_mwh": hours * _per_day(record.forgone_mw),
        "mean_constraint_cost": _per_day(record.shed_mw + record.spill_mw),
    }


def _of_prices(record: Record) -> Metrics:
    price = record.lmp @ record.exchange.bus_weight
    payment = _per_day(record.consumer_payment)
    served_mwh = record.exchange.options.period_hours * _per_day(record.load_mw - record.forgone_mw - record.shed_mw)
    return {
        "mean_price": float(price.mean()),
        "price_volatility": float(price.std(axis=1).mean()),
        "consumer_payment": payment,
        "consumer_price": _ratio(payment, served_mwh),
        "congestion_rent": payment - _per_day(record.revenue + record.contract_payment),
    }


def _lerner_indices(record: Record) -> list[float | None]:
    """The mean by revenue of each generator's 1 - marginal cost / price, so that a merger alone does not move it."""
    exchange = record.exchange
    units, rules = exchange.units, exchange.rules
    ends_mw = units.pmin_mw[:, None] + rules.segment_mw.cumsum(axis=1)
    segment = (record.dispatch_mw[..., None] > ends_mw[:, :-1] + ROUNDING).sum(axis=3)
    marginal_cost = rules.cost[np.arange(len(units)), segment]
    is_running = (record.dispatch_mw > ROUNDING) & ~units.is_store
    margin = record.revenue - exchange.options.period_hours * record.dispatch_mw * marginal_cost
    by_firm = (exchange.firms.total(each * is_running).sum(axis=(0, 1)) for each in (margin, record.revenue))
    return list(map(_ratio, *by_firm))


def _per_day(by_period: Floats) -> float:
    return float(by_period.sum() / len(by_period))


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if abs(bottom) > ROUNDING else None
