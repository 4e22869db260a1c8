"""DC-OPF in bus angles: a sparse LP for HiGHS, which on a large network is far smaller than shift factors."""

import numpy as np
from scipy import sparse

from gridzoo.core.batch import Floats
from gridzoo.grid.network import Network
from gridzoo.solvers.engine.highs import solve_sparse
from gridzoo.solvers.problems.dispatch import Dispatch


def dispatch_in_angles(network: Network, load_mw: Floats) -> Dispatch:
    """The optimum for each row of `load_mw`, under linear or piecewise costs."""
    fleet, power_flow, n_buses = network.fleet, network.power_flow, network.n_buses
    segment_bus = np.repeat(fleet.bus, fleet.segment_mw.shape[1])
    n_segments = len(segment_bus)
    at_bus = sparse.csr_array((np.ones(n_segments), (segment_bus, np.arange(n_segments))), (n_buses, n_segments))
    outflow = power_flow.incidence.T
    # Rows: what a bus's segments give less what its lines take away, then each line's flow.
    matrix = sparse.block_array(
        [[at_bus, -outflow @ power_flow.flow_per_angle], [None, power_flow.flow_per_angle]], format="csr"
    )
    angle_bound = np.full(n_buses, np.inf)
    angle_bound[power_flow.reference_buses] = 0
    net_load_mw = load_mw + outflow @ network.shift_mw - np.bincount(fleet.bus, fleet.pmin_mw, n_buses)

    x, dual = np.full((len(load_mw), matrix.shape[1]), np.nan), np.full((len(load_mw), matrix.shape[0]), np.nan)
    for row, balance_mw in enumerate(net_load_mw):
        x[row], dual[row] = solve_sparse(
            np.concatenate([fleet.segment_price.ravel(), np.zeros(n_buses)]),
            np.concatenate([np.zeros(n_segments), -angle_bound]),
            np.concatenate([fleet.segment_mw.ravel(), angle_bound]),
            matrix,
            np.concatenate([balance_mw, network.flow_min_mw - network.shift_mw]),
            np.concatenate([balance_mw, network.flow_max_mw - network.shift_mw]),
        ) or (np.nan, np.nan)
    feasible = ~np.isnan(x[:, 0])
    flow_mw = (power_flow.flow_per_angle @ x[:, n_segments:].T).T + network.shift_mw
    flow_mw[~feasible] = np.nan
    energy_price, mu = dual[:, power_flow.reference_buses], 0.0 - dual[:, n_buses:]
    return Dispatch(feasible, fleet.output_mw(x[:, :n_segments]), flow_mw, energy_price, mu)
