"""Building a `Network` from tables. `Network.from_tables` lists their columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridzoo.core.batch import Bools
from gridzoo.core.errors import InputError
from gridzoo.grid.commitment import Commitment
from gridzoo.grid.costs import fleet_from_costs
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.links import Links
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.series import Series
from gridzoo.grid.series_tables import series_of
from gridzoo.grid.storage import Storage
from gridzoo.grid.table import Table, finite_limit

_COSTS = "quadratic_cost", "price", "no_load_cost"
_RAMPS = "ramp_up_mw", "ramp_down_mw", "start_ramp_mw", "stop_ramp_mw"
_FLOORS = "start_floor_mw", "stop_floor_mw"
_SWITCHING = "startup_cost", "shutdown_cost", "min_up_hours", "min_down_hours"
_STORAGE_DEFAULTS = {
    "min_energy_mwh": 0,
    "charge_efficiency": 1,
    "discharge_efficiency": 1,
    "standing_loss": 0,
    "inflow_mw": 0,
    "price": 0,
    "charge_price": 0,
}
COLUMNS = {
    "buses": ("load_mw", "is_reference", "in_service"),
    "lines": ("from_bus", "to_bus", "reactance_pu", "rating_mw", "min_mw", "max_mw", "shift_mw", "in_service"),
    "units": (
        *("bus", "pmin_mw", "pmax_mw", "fuel", "in_service", "cost_curve", *_COSTS),
        *(*_RAMPS, *_FLOORS, "initial_mw", "committable", *_SWITCHING, "initial_hours"),
    ),
    "links": ("from_bus", "to_bus", "min_mw", "max_mw", "efficiency", "loss_mw", "price", "in_service"),
    "storage": (
        "bus",
        "discharge_mw",
        "charge_mw",
        "energy_mwh",
        "initial_mwh",
        "cyclic",
        "in_service",
        *_STORAGE_DEFAULTS,
    ),
    "periods": ("time", "hours", "weight"),
}


def network_fields(
    given: Mapping[str, Any], series: Mapping[str, Any] | None, forecasts: Mapping[str, Any] | None
) -> tuple[dict[str, Any], Series | None]:
    tables = {title: Table(title, given[title], columns) for title, columns in COLUMNS.items()}
    buses, lines, units = tables["buses"], tables["lines"], tables["units"]
    if len(buses) == 0 or len(units) == 0:
        raise InputError("a network needs at least one bus and one unit")
    live = buses.flags("in_service", True)
    from_bus = lines.references("from_bus", buses)
    to_bus = lines.references("to_bus", buses)
    closed = lines.flags("in_service", True) & live[from_bus] & live[to_bus]
    rating_mw = lines.numbers("rating_mw", np.inf)
    lines.refuse_any(rating_mw < 0, "has a negative rating")
    fleet = _fleet(units, buses, live)
    fields = dict(  # noqa: C408
        bus_ids=buses.ids,
        load_mw=np.where(live, buses.numbers("load_mw", 0), 0),
        bus_in_service=live,
        reference_bus=int(buses.flags("is_reference", False).argmax()),
        from_bus=from_bus,
        to_bus=to_bus,
        reactance_pu=np.where(closed, lines.numbers("reactance_pu"), np.inf),
        shift_mw=lines.numbers("shift_mw", 0),
        flow_min_mw=np.maximum(lines.numbers("min_mw", -np.inf), -rating_mw),
        flow_max_mw=np.minimum(lines.numbers("max_mw", np.inf), rating_mw),
        fleet=fleet,
        quadratic_cost=fleet.quadratic_cost,
        line_ids=lines.ids,
        unit_ids=units.ids,
        unit_fuel=np.array(list(units.cells("fuel").fillna("")), str) if units.has_any("fuel") else None,
        links=_links(tables["links"], buses, live),
        storage=_storage(tables["storage"], buses, live),
        ramps=_ramps(units),
        commitment=_commitment(units),
    )
    return fields, series_of(tables, series, forecasts)


def _fleet(units: Table, buses: Table, live: Bools) -> Fleet:
    bus = units.references("bus", buses)
    curves = {}
    for unit, points in enumerate(units.cells("cost_curve")):
        if np.iterable(points) or pd.notna(points):
            try:
                curves[unit] = np.array([(float(mw), float(cost)) for mw, cost in points]).reshape(-1, 2)
            except (TypeError, ValueError):
                units.refuse_any(np.arange(len(units)) == unit, "has a cost_curve that is no list of (MW, $/h) points")
    return fleet_from_costs(
        bus,
        units.flags("in_service", True) & live[bus],
        finite_limit(units.numbers("pmin_mw", 0)),
        finite_limit(units.numbers("pmax_mw")),
        np.stack([units.numbers(column, 0) for column in _COSTS]),
        curves,
        units.ids,
    )


def _ramps(units: Table) -> Ramps | None:
    if not units.has_any(*_RAMPS, *_FLOORS, "initial_mw"):
        return None
    limits_mw = (units.numbers(column, np.inf) for column in _RAMPS)
    floors_mw = {column: units.numbers(column, -np.inf) for column in _FLOORS}
    return Ramps(*limits_mw, units.numbers("initial_mw", np.nan), **floors_mw)  # type: ignore[call-arg]


def _commitment(units: Table) -> Commitment | None:
    switching = {column: units.numbers(column, 0) for column in _SWITCHING}
    is_committable = units.flags("committable", np.any(list(switching.values()), axis=0))
    if not is_committable.any():
        return None
    return Commitment(is_committable, **switching, initial_hours=units.numbers("initial_hours", np.inf))


def _links(links: Table, buses: Table, live: Bools) -> Links:
    from_bus = links.references("from_bus", buses)
    to_bus = links.references("to_bus", buses)
    works = links.flags("in_service", True) & live[from_bus] & live[to_bus]
    max_mw = finite_limit(links.numbers("max_mw"))
    efficiency = links.numbers("efficiency", 1)
    min_mw = finite_limit(links.numbers("min_mw", np.where(efficiency == 1, -max_mw, 0)))
    loss_mw = links.numbers("loss_mw", 0)
    price = links.numbers("price", 0)
    return Links(links.ids, from_bus, to_bus, min_mw * works, max_mw * works, efficiency, loss_mw * works, price)


def _storage(stores: Table, buses: Table, live: Bools) -> Storage:
    bus = stores.references("bus", buses)
    works = stores.flags("in_service", True) & live[bus]
    columns = {column: stores.numbers(column, default) for column, default in _STORAGE_DEFAULTS.items()}
    columns["discharge_mw"] = stores.numbers("discharge_mw")
    columns["charge_mw"] = stores.numbers("charge_mw", columns["discharge_mw"])
    columns["energy_mwh"] = stores.numbers("energy_mwh")
    columns["initial_mwh"] = stores.numbers("initial_mwh", columns["min_energy_mwh"].clip(min=0))
    sizes = {
        name: finite_limit(values, 1e9) * works for name, values in columns.items() if name.endswith(("_mw", "_mwh"))
    }
    return Storage(stores.ids, bus, stores.flags("cyclic", False), **columns | sizes)
