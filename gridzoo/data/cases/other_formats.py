"""Grid files that are not MATPOWER's, as its tables. What powerio would pass over in silence is applied, or refused."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import powerio

from gridzoo.core.errors import InputError
from gridzoo.data.cases.matpower import GS, PD, RATE_A, tables_of
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW

_CHECKED_FORMATS = ("powermodels-json", "pandapower-json", "egret-json", "surge-json", "pypsa-csv")
# The tables of a PyPSA folder, and the columns that are read or have no bearing on a DC-OPF.
_PYPSA_COLUMNS = {
    "buses": "v_nom v_mag_pu_set v_mag_pu_min v_mag_pu_max control generator sub_network unit x y",
    "generators": "bus control p_nom p_set q_set p_min_pu p_max_pu marginal_cost marginal_cost_quadratic v_mag_pu_set",
    "loads": "bus p_set q_set",
    "lines": "bus0 bus1 r x b g s_nom v_ang_min v_ang_max length",
    "transformers": "bus0 bus1 r x b g s_nom tap_ratio phase_shift v_ang_min v_ang_max",
    "shunt_impedances": "bus g b",
}


def read_other(path: Path) -> dict[str, Any]:
    if path.is_dir():
        _check_pypsa(path)
        return _checked_tables(path)
    if path.suffix.lower() != ".json":
        return _checked_tables(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a readable JSON file: {error}") from None
    if '"pandapowerNet"' in text:
        return _read_pandapower(content)
    return _checked_tables(io.StringIO(text), name="case.json")


def _checked_tables(source: Any, **how: Any) -> dict[str, Any]:
    try:
        module: Any = powerio.parse(source, **how)
    except (powerio.PowerIOError, ValueError) as error:
        raise InputError(f"not a readable grid file: {' '.join(str(error).split()):.300}") from None
    network = module.value
    if type(network).__name__ != "BalancedNetwork":
        raise InputError(f"it holds a {type(network).__name__}, and not one transmission grid")
    if not any(unit["cost"] for unit in network.generators):
        raise InputError("the case has no generator costs, so it has no optimal dispatch")
    if network.source_format not in _CHECKED_FORMATS:
        raise InputError(f"the {network.source_format} format is not read: save the case as MATPOWER")
    unmodelled = {
        "storage": network.storage,
        "switches": network.switches,
        "three-winding transformers": network.transformers_3w,
    }
    for name, elements in unmodelled.items():
        if any(each.get("in_service", each.get("closed", True)) for each in elements):
            raise InputError(f"the case has {name}, which gridzoo does not model")
    tables = tables_of(module)
    row = {bus["id"]: number for number, bus in enumerate(network.buses)}
    for elements, key, column in ((network.loads, "p", PD), (network.shunts, "g", GS)):
        tables["bus"][:, column] = 0  # powerio counts those that are out of service too
        for each in elements:
            if each["in_service"]:
                tables["bus"][row[each["bus"]], column] += each[key]
    return tables


def _check_pypsa(folder: Path) -> None:
    if not (folder / "buses.csv").exists():
        raise InputError("it is a folder, and has no buses.csv as PyPSA's have")
    for file in sorted(folder.glob("*.csv")):
        if file.stem not in ("network", "carriers", "sub_networks", "line_types", "transformer_types"):
            table = pd.read_csv(file, nrows=2, index_col=0)
            known = f"{_PYPSA_COLUMNS.get(file.stem, '')} active carrier".split()
            if file.stem in _PYPSA_COLUMNS and (unread := table.columns.difference(known).tolist()):
                raise InputError(f"{file.name} has the column {unread[0]}, which is not modelled")
            if file.stem not in _PYPSA_COLUMNS and len(table) > (1 if file.stem == "snapshots" else 0):
                raise InputError(f"{file.name} is not modelled: a case is one hour of lines, loads and generators")


def _read_pandapower(net: Any) -> dict[str, Any]:
    """As pandapower's own `rundcopp` takes the net, but that a rating holds even with no max_loading_percent."""
    try:
        frames = {
            name: each
            for name, each in net["_object"].items()
            if isinstance(each, dict) and each.get("_class") == "DataFrame"
        }
        tables = {
            name: pd.DataFrame(**json.loads(each["_object"]))
            for name, each in frames.items()
            if each.get("orient") == "split"
        }
        _apply_switches(tables)
        _fix_what_is_not_controlled(tables)
        branches = [tables[name] for name in ("line", "trafo") if name in tables]
        usable = np.concatenate(
            [_column(each, "max_loading_percent", 100.0) / 100 * _column(each, "df", 1.0) for each in branches]
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"not a readable pandapower net: {error!r:.200}") from None
    for name, table in tables.items():
        frames[name]["_object"] = table.to_json(orient="split", double_precision=15)
    found = _checked_tables(io.StringIO(json.dumps(net)), format="pandapower-json")
    found["branch"][:, RATE_A] *= usable
    return found


def _column(table: pd.DataFrame, name: str, default: Any) -> pd.Series:
    given = table[name] if name in table else pd.Series(default, table.index)
    return given.where(given.notna(), default).astype(type(default))


def _filled(tables: dict[str, pd.DataFrame], *names: str) -> dict[str, pd.DataFrame]:
    return {name: tables[name] for name in names if len(tables.get(name, ()))}


def _apply_switches(tables: dict[str, pd.DataFrame]) -> None:
    switches = tables.get("switch", pd.DataFrame())
    for switch in switches.itertuples():
        if switch.et == "b" and switch.closed:
            raise InputError("the case has closed bus-to-bus switches: fuse those buses first")
        if switch.et in ("l", "t") and not switch.closed:
            tables["line" if switch.et == "l" else "trafo"].loc[switch.element, "in_service"] = False
    if len(switches):
        tables["switch"] = switches[:0]  # they are applied, and powerio must find none


def _fix_what_is_not_controlled(tables: dict[str, pd.DataFrame]) -> None:
    """A unit that is not controllable keeps its set-point. One with no limit has none, and one with no cost is free."""
    loads = tables["load"]
    if (_column(loads, "controllable", False) & _column(loads, "in_service", True)).any():
        raise InputError("the case has controllable loads, which gridzoo does not model")
    is_load = ~_column(tables.get("sgen", pd.DataFrame()), "controllable", False)  # negative, and so with no cost
    costs = {
        name: table[(table["et"] != "sgen") | ~table["element"].isin(is_load.index[is_load])]
        for name, table in _filled(tables, "poly_cost", "pwl_cost").items()
    }
    tables |= costs
    priced = {(row.et, row.element) for table in costs.values() for row in table.itertuples()}
    free = []
    for kind, units in _filled(tables, "gen", "sgen", "ext_grid").items():
        is_controlled = _column(units, "controllable", kind == "gen") | (kind == "ext_grid")
        set_mw = _column(units, "p_mw", 0.0) * _column(units, "scaling", 1.0)
        for name, unlimited_mw in (("min_p_mw", -UNLIMITED_UNIT_MW), ("max_p_mw", UNLIMITED_UNIT_MW)):
            # pandapower's own mark for no limit is 1e9, whose square would leave a cost no digits.
            limit_mw = _column(units, name, unlimited_mw).clip(-UNLIMITED_UNIT_MW, UNLIMITED_UNIT_MW)
            units[name] = limit_mw.where(is_controlled, set_mw)
        units["controllable"] = True
        free += [{"et": kind, "element": unit} for unit in units.index if costs and (kind, unit) not in priced]
    if free:
        tables["poly_cost"] = pd.concat([tables["poly_cost"], pd.DataFrame(free)], ignore_index=True).fillna(0.0)
