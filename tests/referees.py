"""Independent solvers. They share no code with gridzoo, and work in bus angles."""

import highspy
import numpy as np
from matpowercaseframes import CaseFrames
from scipy import sparse
from scipy.optimize import linprog


def instance_matrices(instance, without_line=None):
    """(lines x buses) flow per angle, (buses x buses) Laplacian and (buses x units) placement of a JSON instance."""
    n = instance["n_buses"]
    flow, laplacian = np.zeros((len(instance["lines"]), n)), np.zeros((n, n))
    for index, line in enumerate(instance["lines"]):
        if index != without_line:
            ends = np.eye(n)[line["from_bus"]] - np.eye(n)[line["to_bus"]]
            flow[index] = ends / line["reactance"]
            laplacian += np.outer(ends, flow[index])
    return flow, laplacian, np.eye(n)[:, [unit["bus"] for unit in instance["generators"]]]


def instance_flows(instance, dispatch_mw, without_line=None):
    flow, laplacian, placement = instance_matrices(instance, without_line)
    injection = placement @ dispatch_mw - instance["loads_mw"]
    return flow[:, 1:] @ np.linalg.solve(laplacian[1:, 1:], injection[1:])


def instance_opf(instance):
    """`linprog`'s result for a connected JSON instance with one price per unit. `x` starts with the outputs."""
    flow, laplacian, placement = instance_matrices(instance)
    units, n = instance["generators"], instance["n_buses"]
    limits = [1e9 if line["limit_mw"] is None else line["limit_mw"] for line in instance["lines"]]
    rows = np.hstack([np.zeros((len(flow), len(units))), flow])
    return linprog(
        [unit["cost_per_mwh"] for unit in units] + [0] * n,
        A_ub=np.vstack([rows, -rows]),
        b_ub=limits * 2,
        A_eq=np.hstack([placement, -laplacian]),
        b_eq=instance["loads_mw"],
        bounds=[(unit["p_min_mw"], unit["p_max_mw"]) for unit in units] + [(0, 0)] + [(None, None)] * (n - 1),
    )


def instance_costs(instance, loads_mw):
    """The optimal cost for each row of loads, from one LP that holds a copy of the grid for each."""
    flow, laplacian, placement = instance_matrices(instance)
    units, copies = instance["generators"], sparse.eye_array(len(loads_mw))
    price = [unit["cost_per_mwh"] for unit in units] + [0] * (len(laplacian) - 1)
    rows = np.hstack([np.zeros((len(flow), len(units))), flow[:, 1:]])
    result = linprog(
        price * len(loads_mw),
        A_ub=sparse.kron(copies, np.vstack([rows, -rows])),
        b_ub=[line["limit_mw"] for line in instance["lines"]] * 2 * len(loads_mw),
        A_eq=sparse.kron(copies, np.hstack([placement, -laplacian[:, 1:]])),
        b_eq=loads_mw.ravel(),
        bounds=([(unit["p_min_mw"], unit["p_max_mw"]) for unit in units] + [(None, None)] * (len(laplacian) - 1))
        * len(loads_mw),
    )
    return result.x.reshape(len(loads_mw), -1) @ price


def program_by_highs(program, index):
    """The optimal cost of one problem of a `LinearProgram`, or None."""
    cost, lower, upper, columns, offset, row_lower, row_upper = (array[index % len(array)] for array in program)
    return _run_highs(cost, lower, upper, sparse.csc_array(columns.T), row_lower - offset, row_upper - offset)


def _run_highs(cost, lower, upper, matrix, row_lower, row_upper, is_elastic=False):
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.col_lower_, lp.col_upper_, lp.row_lower_, lp.row_upper_ = cost, lower, upper, row_lower, row_upper
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    for method in ("simplex", "ipm"):
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("solver", method)
        highs.passModel(lp)
        highs.run()
        if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return None
        if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
            return highs.getObjectiveValue()
    # HiGHS can stall on an infeasible network. The least total violation of the rows then decides.
    assert not is_elastic
    eye, sizes = sparse.eye_array(len(row_lower)), [len(cost), 2 * len(row_lower)]
    lower, upper = np.append(lower, np.zeros(sizes[1])), np.append(upper, np.full(sizes[1], np.inf))
    elastic = sparse.hstack([matrix, eye, -eye], format="csc")
    assert _run_highs(np.repeat([0.0, 1.0], sizes), lower, upper, elastic, row_lower, row_upper, True) > 1e-4
    return None


def read_matpower(path):
    """A case's tables by matpowercaseframes, as PYPOWER takes them."""
    frames = CaseFrames(str(path))
    tables = {name: getattr(frames, name).to_numpy(float, copy=True) for name in ("bus", "gen", "branch", "gencost")}
    tables["gencost"] = tables["gencost"][: len(tables["gen"])]
    tables["gen"] = np.pad(tables["gen"], [(0, 0), (0, max(0, 21 - tables["gen"].shape[1]))])
    return {"version": "2", "baseMVA": float(frames.baseMVA), **tables}


def tangent_optimum(case, dispatch_mw):
    """The least cost when each polynomial is replaced by its tangent at `dispatch_mw`, or None if infeasible.

    That is a lower bound on the true optimum, and equals it exactly when `dispatch_mw` is optimal.
    """
    bus, gen, branch, base = case["bus"], case["gen"], case["branch"], case["baseMVA"]
    place = {label: index for index, label in enumerate(bus[:, 0])}
    live = bus[:, 1] != 4
    start, end, at = (np.array([place[label] for label in labels]) for labels in (*branch[:, :2].T, gen[:, 0]))
    closed, on = (branch[:, 10] > 0) & live[start] & live[end], (gen[:, 7] > 0) & live[at]
    branch, gen, costs, eye = branch[closed], gen[on], case["gencost"][on], sparse.eye_array(len(bus), format="csr")
    across = eye[start[closed]] - eye[end[closed]]
    b = 1 / (branch[:, 3] * np.where(branch[:, 8] == 0, 1, branch[:, 8]))  # angles are in radians x base
    flow, shift_mw = sparse.diags_array(b) @ across, -b * base * np.deg2rad(branch[:, 9])
    rating = np.where(branch[:, 5] == 0, np.inf, branch[:, 5])
    angled = branch[:, 11:13].any(axis=1) & ((branch[:, 11] > -360) | (branch[:, 12] < 360))

    cuts = []  # unit, slope, intercept: its cost is at least slope * output + intercept
    for unit, (row, output_mw) in enumerate(zip(costs, dispatch_mw[on], strict=True)):
        if row[0] == 2:
            polynomial = np.poly1d(row[4 : 4 + int(row[3])])
            slope = polynomial.deriv()(output_mw)
            cuts.append((unit, slope, polynomial(output_mw) - slope * output_mw))
        else:
            x, y = row[4 : 4 + 2 * int(row[3])].reshape(-1, 2).T
            cuts += [(unit, s, y0 - s * x0) for s, x0, y0 in zip(np.diff(y) / np.diff(x), x, y, strict=False)]
    unit, slope, intercept = np.array(cuts).T
    of_unit = sparse.eye_array(len(gen), format="csr")[unit.astype(int)]
    matrix = sparse.block_array(
        [
            [eye[at[on]].T, None, -across.T @ flow],
            [None, None, flow],
            [None, None, across[angled]],
            [-sparse.diags_array(slope) @ of_unit, of_unit, None],
        ],
        format="csc",
    )
    load_mw = (bus[:, 2] + bus[:, 4]) * live + across.T @ shift_mw
    angle_min, angle_max = base * np.deg2rad(branch[angled, 11:13].T)
    free = np.concatenate(
        [np.full(len(gen), np.inf), np.where(np.arange(len(bus)) == np.argmax(bus[:, 1] == 3), 0, np.inf)]
    )
    return _run_highs(
        np.repeat([0.0, 1.0, 0.0], [len(gen), len(gen), len(bus)]),
        np.concatenate([gen[:, 9], -free]),
        np.concatenate([gen[:, 8], free]),
        matrix,
        np.concatenate([load_mw, -rating - shift_mw, angle_min, intercept]),
        np.concatenate([load_mw, rating - shift_mw, angle_max, np.full(len(cuts), np.inf)]),
    )
