"""Answers a one-shot prompt from its text alone, with SciPy and nothing of gridzoo's."""

import json
import re

import numpy as np
from scipy.optimize import linprog


def answer(prompt):
    records = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"') and "<" not in line]
    units = [each for each in records if "from_bus" not in each]
    lists = [json.loads(line) for line in prompt.splitlines() if line.startswith("[")]
    if "lossless DC" in prompt:
        return _on_a_grid(prompt, units, [each for each in records if "from_bus" in each], np.array(lists[0]))
    loads_mw = lists[0] if lists else [float(re.search(r"a load of (\S+) MW", prompt)[1])]
    owner, prices, bounds, least_mw = _segments(units, "cost", "p_min", "p_max")
    periods, ramps = np.eye(len(loads_mw)), np.kron(np.diff(np.eye(len(loads_mw)), axis=0), owner)
    ramp_mw = np.tile([unit.get("ramp", 0) for unit in units], 2 * len(loads_mw) - 2)
    balance = np.kron(periods, owner.sum(axis=0)), np.array(loads_mw) - least_mw.sum()
    best = linprog(np.tile(prices, len(periods)), np.vstack([ramps, -ramps]), ramp_mw, *balance, bounds * len(periods))
    output_mw = least_mw + best.x.reshape(len(periods), -1) @ owner.T
    if lists:
        return {"dispatch_mw": output_mw.tolist()}
    return dict(zip([unit["name"] for unit in units], output_mw[0], strict=True))


def _segments(units, price, low, high):
    """Which unit owns each segment, the segments' prices and bounds, and the units' minimums."""
    pieces = []
    for number, unit in enumerate(units):
        steps = unit.get("segments") or [{"up_to_mw": unit[high], "cost": unit[price]}]
        widths_mw = np.diff([unit[low], *(step["up_to_mw"] for step in steps)])
        pieces += [(number, step["cost"], (0, width_mw)) for step, width_mw in zip(steps, widths_mw, strict=True)]
    owners, prices, bounds = map(list, zip(*pieces, strict=True))
    return np.eye(len(units))[:, owners], prices, bounds, np.array([unit[low] for unit in units])


def _on_a_grid(prompt, units, lines, loads_mw):
    def shift_factors(lost=None):
        buses = np.eye(len(loads_mw))
        incidence = np.array([buses[line["from_bus"]] - buses[line["to_bus"]] for line in lines])
        weighted = incidence * [[(number != lost) / line["reactance"]] for number, line in enumerate(lines)]
        return np.pad(weighted[:, 1:] @ np.linalg.inv((incidence.T @ weighted)[1:, 1:]), ((0, 0), (1, 0)))

    owner, prices, bounds, least_mw = _segments(units, "cost_per_mwh", "p_min_mw", "p_max_mw")
    at_bus, limit_mw = np.eye(len(loads_mw))[:, [unit["bus"] for unit in units]], [line["limit_mw"] for line in lines]
    factors, limits_mw = [shift_factors()], [np.array(limit_mw)]
    if "N-1 secure" in prompt:
        never = re.search(r"Lines (\[.*?\]) are never lost", prompt)
        for lost in set(range(len(lines))) - set(json.loads(never[1]) if never else ()):
            factors.append(shift_factors(lost))
            limits_mw.append(limits_mw[0] * float(re.search(r"within (\S+) times", prompt)[1]))
    factors, limits_mw = np.vstack(factors), np.concatenate(limits_mw)
    rows, base_mw = factors @ at_bus @ owner, factors @ (at_bus @ least_mw - loads_mw)
    balance = owner.sum(axis=0)[None], [loads_mw.sum() - least_mw.sum()]
    best = linprog(
        prices, np.vstack([rows, -rows]), np.append(limits_mw - base_mw, limits_mw + base_mw), *balance, bounds
    )
    if "lmp_usd_per_mwh" not in prompt:
        return {"dispatch_mw": (least_mw + owner @ best.x).tolist()}
    forward, backward = np.split(best.ineqlin.marginals, 2)
    mu = backward - forward
    lmp = best.eqlin.marginals[0] - factors.T @ mu
    return {
        "lmp_usd_per_mwh": lmp.round(2).tolist(),
        "congestion_usd_per_mwh": (lmp - lmp[0]).round(2).tolist(),
        "binding_lines": np.flatnonzero(mu.round(2)).tolist(),
        "mu_usd_per_mwh": mu.round(2).tolist(),
    }
