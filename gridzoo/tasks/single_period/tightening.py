"""Congesting a case on `hard`: where merit order would do in most hours, its busiest lines get lower limits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError
from gridzoo.grid.interface import loading, total_overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.grid.network import Network
from gridzoo.tasks.answerable import TOLERANCE_MW
from gridzoo.tasks.single_period.snapshot import Snapshot

SAMPLE_HOURS = 256
_FIRST_HOURS = 32  # if merit order fails in all of these, a large case need not be solved
# In turn: the quantile of merit order's flow that sets a limit, and the share of playable hours that must stay so.
_ATTEMPTS = ((0.2, 0.98), (0.35, 0.98), (0.5, 0.9), (0.4, 0.75))
_LIMIT_SHARE = 0.95  # of that flow, so that a flow which never varies is clearly over the limit too
_LINES_TRIED = 12
_LINES_TIGHTENED = 3
_LEAST_LEVERAGE = 0.05  # MW that some swap of output moves on a line, per MW swapped
_LEAST_LIMIT_MW = 1.0
_CLEARLY_MOST = 0.6  # of the sample, so that it is most of any split's hours too

LimitsOf = Callable[[Network], LineLimits]
Playable = Callable[[Snapshot], Bools]


def congested(network: Network, hours: Snapshot, limits_of: LimitsOf, playable: Playable) -> Network:
    """`network`, with limits such that merit order breaks one in most of the `hours` that are `playable` under them."""
    merit_flow_mw = hours.flow_mw(hours.merit_order_mw())

    def overloads(grid: Network, n_hours: int | None = None) -> Bools:
        return total_overload_mw(grid, limits_of(grid).tightest(merit_flow_mw[:n_hours])[0], TOLERANCE_MW) > 0

    if overloads(network, _FIRST_HOURS).all():
        return network
    was_playable = playable(hours)
    if not was_playable.any() or overloads(network)[was_playable].mean() > 0.5:
        return network

    flow_mw = np.abs(limits_of(network).tightest(merit_flow_mw)[0][was_playable])
    for quantile, kept_share in _ATTEMPTS:
        limit_mw = (_LIMIT_SHARE * np.quantile(flow_mw, quantile, axis=0) - TOLERANCE_MW).round(1)
        tight = network
        tight_playable = was_playable
        for line in _busiest_lines(network, hours, limit_mw):
            trial = _with_limit(tight, line, limit_mw[line])
            is_playable = playable(replace(hours, grid=trial))
            if is_playable.sum() >= kept_share * was_playable.sum():
                tight = trial
                tight_playable = is_playable
            if len(tightened_lines(network, tight)) == _LINES_TIGHTENED:
                break
        if overloads(tight)[tight_playable].mean() >= _CLEARLY_MOST:
            return tight
    raise InputError(
        f"{network.name} cannot be played on hard, as no lower line limit was found that merit order breaks "
        "in most hours and another dispatch keeps: use medium"
    )


def tightened_lines(before: Network, after: Network) -> list[int]:
    is_tighter = (after.flow_max_mw < before.flow_max_mw) | (after.flow_min_mw > before.flow_min_mw)
    return np.flatnonzero(is_tighter).tolist()


def _busiest_lines(network: Network, hours: Snapshot, limit_mw: Floats) -> list[int]:
    """Those that a dispatch can relieve, by the loading that `limit_mw` is now. Lines with no limit go by its MW."""
    movable_buses = hours.fleet.bus[:1, hours.fleet.range_mw[0] > 0]
    factors = network.shift_factors(slice(None), movable_buses)[0]
    share = loading(network, limit_mw[None])[0].round(6)
    is_candidate = (np.ptp(factors, axis=0) >= _LEAST_LEVERAGE) & (limit_mw >= _LEAST_LIMIT_MW) & (share < 1)
    ranked = np.lexsort((-limit_mw, -share))
    return ranked[is_candidate[ranked]][:_LINES_TRIED].tolist()


def _with_limit(network: Network, line: int, limit_mw: float) -> Network:
    cap_mw = np.where(np.arange(network.n_lines) == line, limit_mw, np.inf)
    low_mw = np.maximum(network.flow_min_mw, -cap_mw)
    return replace(network, flow_min_mw=low_mw, flow_max_mw=np.minimum(network.flow_max_mw, cap_mw))
