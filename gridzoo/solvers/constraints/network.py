"""What the grid asks of the injections in each period: that they balance, and that flows keep their limits."""

from functools import partial
from typing import cast

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import total_by_group
from gridzoo.grid.limits import LineLimits, Rows
from gridzoo.grid.network import Network
from gridzoo.solvers.model import Model

_ONE = np.ones((1, 1, 1))


def balance(model: Model) -> Ints:
    """Supply meets load on each island, or in bus angles at each bus. The duals of these rows are the prices there."""
    if model.in_angles:
        return _balance_at_buses(model, cast(Network, model.grid))
    if model.grid is None:
        rows = model.rows((model.n_periods, 1), None, None)
        model.add_injections(rows, _ones, lambda mw: mw)
    else:
        island = model.grid.island
        n_islands = island.item(island.argmax()) + 1
        rows = model.rows((model.n_periods, n_islands), None, None)
        model.add_injections(
            rows,
            _ones if n_islands == 1 else lambda bus: island[bus][..., None] == np.arange(n_islands),
            lambda mw: total_by_group(mw, island[None], n_islands),
        )
    model.balance_rows = rows
    return rows


def line_limits(model: Model, limits: LineLimits, watched: Rows | None = None) -> Ints:
    """Flows keep their limits, and with `OutageLimits` after each outage too. `watched` picks some of those rows.

    A row is shift factors times the injections. In bus angles, the limits of all intact lines have a sparser form.
    """
    watched = limits.all_rows() if watched is None else watched
    low_mw, high_mw = limits.bounds(watched)
    shape = model.n_periods, low_mw.shape[1]
    if model.in_angles and isinstance(watched, slice):
        network = cast(Network, limits.grid)
        rows = model.rows(shape, low_mw, high_mw, offset=network.shift_mw[watched])
        flow_per_angle = network.power_flow.flow_per_angle[watched].tocoo()
        model.add(rows[:, flow_per_angle.row], flow_per_angle.data, model.angles[:, flow_per_angle.col])
    else:
        rows = model.rows(shape, low_mw[:, None], high_mw[:, None])
        model.add_injections(
            rows, partial(limits.shift_factors, watched), lambda mw: limits.values(watched, limits.grid.flow_mw(mw))
        )
    return rows


def _ones(bus: Ints) -> Floats:
    return _ONE.repeat(bus.shape[1], axis=1)


def _balance_at_buses(model: Model, network: Network) -> Ints:
    """What a bus is given, less what the angles draw from it, is what its phase shifters drive away."""
    from scipy import sparse  # slow to import

    outflow = network.power_flow.incidence.T
    shifted_mw = outflow @ network.shift_mw
    rows = model.rows((model.n_periods, network.n_buses), shifted_mw, shifted_mw)
    at_bus = sparse.eye_array(network.n_buses, format="csr")
    model.add_injections(rows, lambda bus: at_bus[bus[0]], lambda mw: mw)
    laplacian = (outflow @ network.power_flow.flow_per_angle).tocoo()
    model.add(rows[:, laplacian.row], -laplacian.data, model.angles[:, laplacian.col])
    return rows
