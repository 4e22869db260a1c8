"""What `gridzoo solve` prints. Tables number lines and units from 1, as rows of the file, and JSON from 0."""

from typing import Any

from gridzoo.cli.tables import print_first
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.dcopf import DcopfResult


def print_dcopf(network: Network, result: DcopfResult, n1: dict[str, Any] | None) -> None:
    """`n1` is the security report, if one was asked for."""
    print(f"{network.name}: {network.n_buses} buses, {network.n_lines} lines, {network.n_units} units")
    if result.feasible:
        secure = f", secure at {n1['emergency_factor']:g} times the limits" if n1 else ""
        print(f"optimal: {result.cost:,.2f} $/h{secure}")
        _print_optimum(network, result, is_secure=n1 is not None)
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
    fleet = network.fleet
    units = [
        (unit + 1, ids[fleet.bus[unit]], result.dispatch_mw[unit], fleet.pmin_mw[unit], fleet.pmax_mw[unit])
        for unit in fleet.working_units()
    ]
    print_first(["unit", "bus", "output MW", "min MW", "max MW"], units, text_columns=0)
    buses = zip(ids, network.load_mw, result.lmp, result.energy_price, result.congestion_price, strict=True)
    print_first(["bus", "load MW", "price $/MWh", "energy", "congestion"], list(buses), text_columns=0)
    priced = [(_named(network, line), result.flow_mw[line], result.mu[line]) for line in result.binding_lines()]
    print_first(["line with a price" if is_secure else "binding line", "flow MW", "mu $/MWh"], priced)


def _named(network: Network, line: int) -> str:
    return f"{line + 1} ({network.bus_ids[network.from_bus[line]]} to {network.bus_ids[network.to_bus[line]]})"
