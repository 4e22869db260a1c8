"""What a day's supply is worth and what it costs, beside a planner who knows the true costs and has no ramp limits."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import SolverError
from gridzoo.core.rows import total
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE, LinearProgram
from gridzoo.solvers.problems.auction import Auction, Cleared, Supply
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.instances import MarketDay
from gridzoo.tasks.market.storage import usable_mwh


def load_value(exchange: Exchange, days: MarketDay) -> Floats:
    """(days,) in $, if all of the load were served."""
    shapes_mw, bid_share, bid_price = exchange.demand
    mean_value = bid_share @ bid_price + (1 - bid_share.sum()) * exchange.value_of_lost_load
    return exchange.options.period_hours * mean_value * (days.level @ shapes_mw.sum(axis=1)).sum(axis=1)


def social_cost(exchange: Exchange, auction: Auction, cleared: Cleared) -> Floats:
    """(batch,) in $ for the period: true costs, the worth of the load that went unserved, and spilling at its price."""
    return exchange.options.period_hours * (
        total(exchange.units.true_cost(cleared.dispatch_mw))
        + auction.flexible_cost(cleared)
        + exchange.value_of_lost_load * total(cleared.shed_mw)
        - exchange.options.price_floor * total(cleared.spill_mw)
    )


def planned_cost(exchange: Exchange, days: MarketDay) -> Floats:
    """(days,): the least `social_cost`. The planner knows the whole day, and runs the stores too."""
    units = exchange.units
    width_mw, price = units.planner_segments()
    supply = Supply(units.bus, units.pmin_mw, width_mw)
    auction = Auction(
        exchange.network, supply, exchange.demand, exchange.value_of_lost_load, exchange.options.price_floor
    )
    offers = np.tile(price, (exchange.options.periods, 1, 1))
    costs = []
    for level, available_mw in zip(days.level, days.available_mw, strict=True):
        low_mw, high_mw = exchange.generator_limits(available_mw)
        cleared = auction.clear(level, low_mw, high_mw, offers, "auto", None)
        if exchange.has_stores:
            low_mw[:, exchange.stores] = units.pmin_mw[exchange.stores]
            high_mw[:, exchange.stores] = units.pmax_mw[exchange.stores]
            program = auction.program(level, low_mw, high_mw, offers)
            x = _with_stores(exchange, program, width_mw, likely_rows=np.asarray(cleared.row_price.any(axis=0)))
            cleared = auction.outcome(x, np.zeros(cleared.row_price.shape))
        costs.append(social_cost(exchange, auction, cleared).sum())
    return np.array(costs)


def _with_stores(exchange: Exchange, periods: LinearProgram, width_mw: Floats, likely_rows: np.ndarray) -> Floats:
    """(periods, variables): their programs solved as one, joined by stored energy. A row is added once it is broken."""
    from scipy import sparse  # slow to import

    from gridzoo.solvers.engine import highs

    storage = exchange.network.storage
    hours = exchange.options.period_hours
    count, n_variables = periods.cost.shape
    # stored <= kept x stored before + hours x (inflow + efficiency x charge - discharge / efficiency), where charging
    # is the most that it can be, less the segments below 0 MW.
    first_mw = exchange.units.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
    is_charging = (first_mw + width_mw / 2)[exchange.stores] < 0
    gain = np.where(is_charging, storage.charge_efficiency[:, None], 1 / storage.discharge_efficiency[:, None])
    drawn = np.zeros((len(storage), n_variables))
    np.put_along_axis(drawn, np.arange(width_mw.size).reshape(width_mw.shape)[exchange.stores], hours * gain, axis=1)
    kept = sparse.kron(sparse.eye_array(count, k=-1), np.diag((1 - storage.standing_loss) ** hours))
    energy_rows = [sparse.kron(sparse.eye_array(count), drawn), sparse.eye_array(count * len(storage)) - kept]
    most_mwh = np.tile(hours * (storage.inflow_mw + storage.charge_efficiency * storage.charge_mw), count)
    nothing = np.zeros(len(most_mwh))

    row_lower, row_upper = periods.row_lower - periods.offset, periods.row_upper - periods.offset
    is_watched = likely_rows | (periods.row_lower == periods.row_upper)[0]
    while True:
        grid_rows = sparse.kron(sparse.eye_array(count), periods.columns[0].T[is_watched])
        answer = highs.solve_sparse(
            np.append(periods.cost, nothing),
            np.append(periods.lower, nothing),
            np.append(periods.upper, np.tile(usable_mwh(storage), count)),
            sparse.block_array([[grid_rows, None], energy_rows], format="csr"),
            np.append(row_lower[:, is_watched], nothing - np.inf),
            np.append(row_upper[:, is_watched], most_mwh),
        )
        if answer is None:
            raise SolverError("the planner found no schedule, though idle stores are one")
        x = answer[0][: periods.cost.size].reshape(count, n_variables)
        value = x @ periods.columns[0]
        is_broken = (np.maximum(value - row_upper, row_lower - value) > FEASIBILITY_TOLERANCE).any(axis=0)
        if not (is_broken & ~is_watched).any():
            return x
        is_watched |= is_broken
