"""What a `Network` must satisfy when it is made."""

from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.batch import arrays_in
from gridzoo.core.errors import InputError
from gridzoo.grid.checks import refuse_any


def check_shapes(network: Any) -> None:
    lengths = {
        **dict.fromkeys(["load_mw", "bus_in_service"], network.n_buses),
        **dict.fromkeys(["to_bus", "reactance_pu", "shift_mw", "flow_min_mw", "flow_max_mw"], network.n_lines),
        "quadratic_cost": network.n_units,
    }
    for name, length in lengths.items():
        if not isinstance(getattr(network, name), np.ndarray) or getattr(network, name).shape != (length,):
            raise InputError(f"{name} must be a NumPy array of shape ({length},)")


def check_numbers(network: Any) -> None:
    fleet = network.fleet
    costs = np.column_stack([fleet.cost_at_pmin, fleet.segment_price, network.quadratic_cost])
    is_nan = np.isnan([network.reactance_pu, network.flow_min_mw, network.flow_max_mw]).any(axis=0)
    bus_ids = None if network.unit_ids is None else network.bus_ids
    refuse_any(~np.isfinite(network.load_mw), "bus", "has a load that is not a finite number", bus_ids)
    refuse_any(
        network.reactance_pu == 0, "branch", "has zero reactance, which a DC model cannot hold", network.line_ids
    )
    refuse_any(is_nan | ~np.isfinite(network.shift_mw), "branch", "has a value that is not a number", network.line_ids)
    refuse_unit = partial(refuse_any, kind="unit", ids=network.unit_ids)
    refuse_unit(~np.isfinite(fleet.range_mw), fault="has a limit that is not a finite number")
    refuse_unit(fleet.range_mw < 0, fault="has a minimum output above its maximum")
    refuse_unit(~np.isfinite(costs).all(axis=1), fault="has a cost that is not a finite number")
    is_concave = (network.quadratic_cost < 0) | (np.diff(fleet.segment_price) < 0).any(axis=1)
    refuse_unit(is_concave, fault="has a concave cost")
    is_spanned = np.isclose(fleet.segment_mw.sum(axis=1), fleet.range_mw)
    refuse_unit(~is_spanned, fault="has segments that do not span its range: use `with_unit_limits`")
    has_range = (fleet.pmin_mw != 0) | (fleet.pmax_mw != 0)
    refuse_unit(~fleet.present & has_range, fault="is not present, yet has a range: use `with_unit_limits`")


def check_parts(network: Any) -> None:
    lengths = {
        **dict.fromkeys(["unit_ids", "unit_fuel", "ramps", "commitment"], network.n_units),
        "line_ids": network.n_lines,
        "links": len(network.links),
        "storage": len(network.storage),
    }
    for name, length in lengths.items():
        if any(array.shape != (length,) for array in arrays_in(getattr(network, name))):
            raise InputError(f"{name} must hold NumPy arrays of shape ({length},)")
    for of_units in (network.ramps, network.commitment):
        if of_units:
            of_units.check(network.unit_ids)
    for part in (network.links, network.storage, network.series):
        if part:
            part.check()
