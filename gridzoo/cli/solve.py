"""What `gridzoo solve` prints. Tables use the file's own names, or number its rows from 1. JSON counts from 0."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from gridzoo.cli.tables import print_first
from gridzoo.core.errors import InputError
from gridzoo.core.paths import user_path
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.dcopf import DcopfResult, solve_dcopf
from gridzoo.solvers.problems.results import ScheduleResult
from gridzoo.solvers.problems.security import security_report

_WEEK_HOURS = 168
_PICTURE_SUFFIXES = ".png", ".svg", ".pdf"


def show_dcopf(network: Network, factor: float | None, unit_outages: bool, as_json: bool) -> bool:
    """Whether it is feasible."""
    result = solve_dcopf(network, emergency_factor=factor, unit_outages=unit_outages)
    security: dict[str, Any] | None = None
    if unit_outages and not result.feasible and solve_dcopf(network, emergency_factor=factor).feasible:
        security = {"emergency_factor": factor, "bridges": network.bridges.tolist(), "fails_on_unit_outages": True}
    elif factor is not None:
        security = security_report(network, result, factor)
    if as_json:
        print(json.dumps(result.summary() | (security or {})))
    else:
        print_dcopf(network, result, security)
    return result.feasible


def show_schedule(
    network: Network,
    periods: str | None,
    commit: bool | None,
    factor: float | None,
    picture: Path | None,
    as_json: bool,
) -> bool:
    """Whether it is feasible."""
    from gridzoo.solvers.problems.schedule import solve_schedule

    if picture and picture.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"--picture must end in one of {', '.join(_PICTURE_SUFFIXES)}")
    commit = network.commitment is not None if commit is None else commit
    result = solve_schedule(network, commit, _periods(network, periods), emergency_factor=factor)
    if as_json:
        print(json.dumps(result.summary()))
    else:
        _print_schedule(result, commit, factor)
    if picture and result.feasible:
        from gridzoo.plots.schedule import save_schedule

        save_schedule(result, f"{network.name}, from {result.times[0]}: {result.cost:,.0f} $", user_path(picture))
    return result.feasible


def _periods(network: Network, text: str | None) -> Any:
    if text is None:
        if network.series is None or network.n_periods <= _WEEK_HOURS or network.series.hours.sum() <= _WEEK_HOURS:
            return None
        count = max(int(np.searchsorted(network.series.hours.cumsum(), 24 + 1e-6)), 1)
        print(f"gridzoo: the first {count} of {network.n_periods:,} periods. --periods picks others", file=sys.stderr)
        return slice(count)
    if re.fullmatch(r"\d*:\d*", text):
        return slice(*(int(end) if end else None for end in text.split(":")))
    return int(text) if text.isdecimal() else text


def _print_schedule(result: ScheduleResult, commit: bool, factor: float | None) -> None:
    horizon = result.horizon
    network = horizon.network
    print(f"{network.name}: {network.size_in_words}")
    secure = f", secure at {factor:g} times the limits" if factor else ""
    if not result.feasible:
        hint = ". Every unit was kept on: try --commit" if network.commitment and not commit else ""
        print(f"infeasible: no schedule meets the load within the limits of lines, units and storage{secure}{hint}")
        return
    proved = f"; none costs under {result.cost_bound:,.2f} $" if commit else ""
    print(f"optimal: {result.cost:,.2f} $ over {len(horizon.time):,} periods{secure}{proved}")
    is_binding = np.abs(result.mu) > 1e-9
    columns = {
        "period": result.times,
        "load MW": horizon.load_mw.sum(axis=1),
        "storage MW": result.storage_mw.sum(axis=1),
        "lowest $/MWh": result.lmp[:, network.bus_in_service].min(axis=1),
        "highest $/MWh": result.lmp[:, network.bus_in_service].max(axis=1),
        "binding lines": is_binding.sum(axis=1).tolist(),
    }
    print_first(list(columns), list(zip(*columns.values(), strict=True)))
    energy_mwh = horizon.hours @ result.dispatch_mw
    by_unit = network.ids("units"), result.on.sum(axis=0), energy_mwh, result.unit_cost, result.uplift
    units = [[values.item(unit) for values in by_unit] for unit in (-energy_mwh).argsort(kind="stable")]
    print_first(["unit", "periods on", "MWh", "cost $", "uplift $"], [(str(name), *rest) for name, *rest in units])
    count = is_binding.sum(axis=0)
    lines = (-count).argsort(kind="stable")[: np.count_nonzero(count)]
    rows = [(_named(network, line), count.item(line), np.abs(result.mu[:, line]).max()) for line in lines]
    print_first(["binding line", "periods", "highest mu $/MWh"], rows)


def print_dcopf(network: Network, result: DcopfResult, n1: dict[str, Any] | None) -> None:
    """`n1` is the security report, if one was asked for."""
    print(f"{network.name}: {network.size_in_words}")
    if result.feasible:
        secure = f", secure at {n1['emergency_factor']:g} times the limits" if n1 else ""
        print(f"optimal: {result.cost:,.2f} $/h{secure}")
        _print_optimum(network, result, is_secure=n1 is not None)
    elif n1 and "fails_on_unit_outages" in n1:
        print("infeasible: some dispatch survives the loss of any line, but none also that of any unit")
    elif n1 and "unsecurable_outages" in n1:
        print(f"infeasible: no dispatch is secure at {n1['emergency_factor']:g} times the limits")
        print(f"The smallest --factor that secures every outage is {n1['smallest_factor']:g}.")
        causes = {"unsecurable_outages": "no dispatch secures it", "conflicting_outages": "conflicts with the others"}
        rows = [(_named(network, line), cause) for key, cause in causes.items() for line in n1[key]]
        print_first(["outage", "cannot be secured because"], rows, text_columns=2)
    else:
        fleet = network.fleet
        print(
            f"infeasible: no dispatch meets the load of {network.load_mw.sum():,.1f} MW within the limits of "
            f"the lines and the units, which give {fleet.pmin_mw.sum():,.1f} to {fleet.pmax_mw.sum():,.1f} MW"
        )
    if n1:
        worst = [
            (_named(network, each["outage"]), _named(network, each["line"]), each["flow_mw"], f"{each['loading']:.1%}")
            for each in n1.get("worst_outages", ())
        ]
        print_first(["worst outage", "most loaded line", "flow MW", "of its limit"], worst, text_columns=2)
        print_first(["left out, as its loss splits the grid"], [[_named(network, line)] for line in n1["bridges"]])


def _print_optimum(network: Network, result: DcopfResult, is_secure: bool) -> None:
    ids = network.bus_ids
    unit_ids = network.ids("units")
    fleet = network.fleet
    units = [
        (unit_ids[unit], ids[fleet.bus[unit]], result.dispatch_mw[unit], fleet.pmin_mw[unit], fleet.pmax_mw[unit])
        for unit in fleet.working_units()
    ]
    print_first(["unit", "bus", "output MW", "min MW", "max MW"], units, text_columns=0)
    links = zip(network.links.ids.astype(str), result.link_mw, network.links.min_mw, network.links.max_mw, strict=True)
    print_first(["DC link", "flow MW", "min MW", "max MW"], list(links))
    buses = zip(ids, network.load_mw, result.lmp, result.energy_price, result.congestion_price, strict=True)
    print_first(["bus", "load MW", "price $/MWh", "energy", "congestion"], list(buses), text_columns=0)
    priced = [(_named(network, line), result.flow_mw[line], result.mu[line]) for line in result.binding_lines()]
    print_first(["line with a price" if is_secure else "binding line", "flow MW", "mu $/MWh"], priced)


def _named(network: Network, line: int) -> str:
    ends = network.bus_ids[[network.from_bus[line], network.to_bus[line]]]
    return f"{network.ids('lines')[line]} ({ends[0]} to {ends[1]})"
