"""What gridzoo is timed against: a DC-OPF in bus angles, by `linprog` and by a warm `highspy` model."""

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog


class AngleModel:
    """Variables are outputs, then angles. Rows are bus balances, then limited lines. Costs are linear."""

    def __init__(self, network):
        fleet, buses = network.fleet, network.n_buses
        incidence = network.power_flow.incidence
        flow = sparse.diags_array(1 / network.reactance_pu) @ incidence
        at_bus = sparse.csr_array(
            (np.ones(len(fleet.bus)), (fleet.bus, range(len(fleet.bus)))), (buses, len(fleet.bus))
        )
        limited = np.isfinite(network.flow_max_mw)
        self.matrix = sparse.block_array([[at_bus, -incidence.T @ flow], [None, flow.tocsr()[limited]]], format="csr")
        self.shift_load_mw = incidence.T @ network.shift_mw
        self.flow_min_mw = (network.flow_min_mw - network.shift_mw)[limited]
        self.flow_max_mw = (network.flow_max_mw - network.shift_mw)[limited]
        angle = np.where(np.arange(buses) == network.reference_bus, 0, np.inf)
        self.cost = np.concatenate([fleet.segment_price[:, 0], np.zeros(buses)])
        self.lower, self.upper = np.concatenate([fleet.pmin_mw, -angle]), np.concatenate([fleet.pmax_mw, angle])
        self.buses = buses


def linprog_solver(network):
    """load_mw -> cost. The matrices are built once, and are dense only where that is quicker."""
    model = AngleModel(network)
    lines = model.matrix[model.buses :]
    a_eq, a_ub = model.matrix[: model.buses], sparse.vstack([lines, -lines])
    if model.buses < 20:
        a_eq, a_ub = a_eq.toarray(), a_ub.toarray()
    b_ub, bounds = np.concatenate([model.flow_max_mw, -model.flow_min_mw]), np.column_stack([model.lower, model.upper])
    return lambda load_mw: linprog(model.cost, a_ub, b_ub, a_eq, load_mw + model.shift_load_mw, bounds).fun


def warm_highspy_solver(network):
    """load_mw -> cost. The model and its basis are kept, and only the balances change."""
    model, lp = AngleModel(network), highspy.HighsLp()
    lp.num_row_, lp.num_col_ = model.matrix.shape
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = model.cost, model.lower, model.upper
    lp.row_lower_ = np.concatenate([network.load_mw, model.flow_min_mw])
    lp.row_upper_ = np.concatenate([network.load_mw, model.flow_max_mw])
    columns = model.matrix.tocsc()
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = columns.indptr, columns.indices, columns.data
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    highs.passModel(lp)
    balances = np.arange(model.buses, dtype=np.int32)

    def solve(load_mw):
        balance_mw = load_mw + model.shift_load_mw
        highs.changeRowsBounds(model.buses, balances, balance_mw, balance_mw)
        highs.run()
        highs.getSolution()
        return highs.getObjectiveValue()

    return solve
