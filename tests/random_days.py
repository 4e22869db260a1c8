"""Small random systems as tables, and their optimum from a program in bus angles that is assembled here, row by row."""

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

N_BUSES, N_UNITS, N_PERIODS = 5, 5, 6
BUSES = list("abcde")


def random_tables(seed):
    """Bus e is an island that only a link reaches. A dear unit at each bus keeps most days feasible."""
    rng = np.random.default_rng(seed)
    draw = rng.uniform

    def sometimes(value, otherwise):
        return value if rng.random() < 0.6 else otherwise

    units = []
    for number in range(N_UNITS):
        pmin_mw = draw(5, 20)
        is_committable = number > 1
        units.append(
            {
                "name": f"plant {number}",
                "bus": BUSES[rng.integers(4)],
                "pmin_mw": pmin_mw,
                "pmax_mw": draw(60, 120),
                "no_load_cost": draw(0, 300),
                "ramp_up_mw": sometimes(draw(10, 40), np.inf),
                "ramp_down_mw": sometimes(draw(15, 40), np.inf),
                "start_ramp_mw": sometimes(pmin_mw + draw(-3, 30), np.inf),
                "stop_ramp_mw": sometimes(pmin_mw + draw(-3, 30), np.inf),
                "initial_mw": sometimes(draw(0, 40), np.nan),
                "committable": is_committable,
                "startup_cost": draw(0, 400),
                "shutdown_cost": draw(0, 100),
                "min_up_hours": draw(0, 4),
                "min_down_hours": draw(0, 4),
                "initial_hours": draw(-3, 3),
            }
        )
    names = [unit["name"] for unit in units]
    units += [{"name": f"peaker {bus}", "bus": bus, "pmax_mw": 300, "price": draw(90, 150)} for bus in BUSES]
    store = {"bus": "b", "charge_mw": 20, "discharge_mw": 25, "energy_mwh": 60, "initial_mwh": 30, "price": 1.0}
    losses = {"charge_efficiency": 0.9, "discharge_efficiency": 0.8, "standing_loss": 0.02, "inflow_mw": draw(0, 5)}
    link = {"from_bus": "a", "to_bus": "e", "min_mw": -10, "max_mw": 40, "efficiency": 0.95, "loss_mw": 1, "price": 0.5}

    def series(low, high, columns):
        return pd.DataFrame(draw(low, high, (N_PERIODS, len(columns))), columns=columns)

    return {
        "buses": [{"name": bus} for bus in BUSES],
        "lines": [
            {"from_bus": ends[0], "to_bus": ends[1], "reactance_pu": draw(0.05, 0.3), "rating_mw": draw(25, 70)}
            for ends in ("ab", "bc", "cd", "da", "ac")
        ],
        "units": units,
        "links": [link],
        "storage": [store | losses | {"cyclic": bool(seed % 2)}],
        "periods": {"hours": rng.choice([0.5, 1, 2], N_PERIODS), "weight": draw(0.5, 3, N_PERIODS)},
        "series": {
            "load_mw": series(20, 70, BUSES),
            "pmin_mw": series(0, 25, names[1:3]),
            "pmax_mw": series(30, 130, names[:3]),
            "price": series(10, 70, names),
        },
    }


class Program:
    def __init__(self):
        self.columns = []
        self.rows = []

    def variable(self, low, high, cost=0.0, whole=False):
        self.columns.append((low, high, cost, whole))
        return len(self.columns) - 1

    def row(self, terms, low=-np.inf, high=np.inf):
        self.rows.append((terms, low, high))

    def cost(self):
        matrix = np.zeros((len(self.rows), len(self.columns)))
        for row, (terms, _, _) in enumerate(self.rows):
            for coefficient, column in terms:
                matrix[row, column] += coefficient
        low, high, cost, whole = np.array(self.columns, dtype=float).T
        rows = LinearConstraint(matrix, [row[1] for row in self.rows], [row[2] for row in self.rows])
        result = milp(cost, integrality=whole, bounds=Bounds(low, high), constraints=rows, options={"mip_rel_gap": 0})
        return result.fun if result.success else np.nan


def refereed_cost(tables, commit):
    program = Program()
    hours, weight = tables["periods"]["hours"], tables["periods"]["weight"]
    given = [{bus: [] for bus in BUSES} for _ in hours]
    for unit in tables["units"]:
        for period, output in enumerate(_unit(program, tables, unit, commit and unit.get("committable", False))):
            given[period][unit["bus"]].append((1, output))
    (store,), (link,) = tables["storage"], tables["links"]
    stored = [program.variable(0, store["energy_mwh"]) for _ in hours]
    for period, (h, at) in enumerate(zip(hours, given, strict=True)):
        charge = program.variable(0, store["charge_mw"])
        discharge = program.variable(0, store["discharge_mw"], weight[period] * store["price"])
        inflow = program.variable(0, store["inflow_mw"])
        terms = [(1, stored[period]), (-h * store["charge_efficiency"], charge), (-h, inflow)]
        terms.append((h / store["discharge_efficiency"], discharge))
        is_first = period == 0 and not store["cyclic"]
        terms.append((0 if is_first else -((1 - store["standing_loss"]) ** h), stored[period - 1]))
        program.row(terms, is_first * store["initial_mwh"], is_first * store["initial_mwh"])
        at[store["bus"]] += [(1, discharge), (-1, charge)]
        sent = program.variable(link["min_mw"], link["max_mw"], weight[period] * link["price"])
        at[link["from_bus"]].append((-1, sent))
        at[link["to_bus"]] += [(link["efficiency"], sent), (-link["loss_mw"], program.variable(1, 1))]
        angle = {bus: program.variable(-1e4, 1e4) for bus in BUSES}
        for line in tables["lines"]:
            flow = program.variable(-line["rating_mw"], line["rating_mw"])
            program.row([(line["reactance_pu"], flow), (-1, angle[line["from_bus"]]), (1, angle[line["to_bus"]])], 0, 0)
            at[line["from_bus"]].append((-1, flow))
            at[line["to_bus"]].append((1, flow))
        for bus, load_mw in tables["series"]["load_mw"].iloc[period].items():
            program.row(at[bus], load_mw, load_mw)
    return program.cost()


def _unit(program, tables, unit, may_switch):
    """Each rule is an implication, with a big number where the unit's state excuses it."""
    hours, weight = tables["periods"]["hours"], tables["periods"]["weight"]
    begins = np.cumsum(hours) - hours
    big = 1000

    def value(column, period, default=0):
        series = tables["series"].get(column, {})
        return min(series[unit["name"]][period] if unit["name"] in series else unit.get(column, default), big)

    was_on = not may_switch or unit["initial_hours"] > 0
    initial_mw = unit.get("initial_mw", np.nan) if was_on else 0
    on = [program.variable(was_on, was_on)]
    output = [program.variable(*np.nan_to_num([initial_mw, initial_mw]))]
    for t in range(len(hours)):
        on.append(program.variable(not may_switch, 1, weight[t] * value("no_load_cost", t), whole=True))
        output.append(program.variable(0, big, weight[t] * value("price", t)))
        (before, now), (last, mw) = on[-2:], output[-2:]
        program.row([(1, mw), (-value("pmin_mw", t), now)], low=0)
        program.row([(1, mw), (-value("pmax_mw", t), now)], high=0)
        if t > 0 or not np.isnan(initial_mw):
            program.row([(1, mw), (-1, last), (big, before)], high=hours[t] * value("ramp_up_mw", t, big) + big)
            program.row([(1, last), (-1, mw), (big, now)], high=hours[t] * value("ramp_down_mw", t, big) + big)
            program.row([(1, mw), (-big, before)], high=value("start_ramp_mw", t, big))
            program.row([(1, last), (-big, now)], high=value("stop_ramp_mw", t, big))
        if may_switch:
            program.row([(1, program.variable(0, 1, unit["startup_cost"])), (-1, now), (1, before)], low=0)
            program.row([(1, program.variable(0, 1, unit["shutdown_cost"])), (1, now), (-1, before)], low=0)
            if begins[t] + abs(unit["initial_hours"]) < unit["min_up_hours" if was_on else "min_down_hours"]:
                program.row([(1, now)], was_on, was_on)
            for s in range(t):
                if begins[t] - begins[s] < unit["min_up_hours"]:
                    program.row([(1, now), (-1, on[s + 1]), (1, on[s])], low=0)
                if begins[t] - begins[s] < unit["min_down_hours"]:
                    program.row([(1, now), (1, on[s]), (-1, on[s + 1])], high=1)
    return output[1:]
