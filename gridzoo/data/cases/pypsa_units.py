"""PyPSA's generators as units, with their ramps and commitment."""

import numpy as np
import pandas as pd

from gridzoo.core.batch import Bools, Floats
from gridzoo.data.cases.pypsa_components import Components, output_range

RAMP_LIMITS = ("ramp_limit_up", "ramp_limit_down", "ramp_limit_start_up", "ramp_limit_shut_down")


def read_units(generators: Components, hours: Floats) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The table of units, and their series."""
    is_committable = generators["committable"][0] != 0
    has_ramps = np.any([~np.isnan(generators[limit]).all(axis=0) for limit in RAMP_LIMITS], axis=0)
    generators.refuse_unless_default("p_nom_extendable", "p_nom_set", "e_sum_min", "e_sum_max")
    generators.refuse_unless_default("p_nom_mod", "p_set", among=is_committable)
    generators.refuse_unless_default("sign", among=is_committable | has_ramps)
    generators.refuse(np.isinf(generators["p_nom"]) & (is_committable | has_ramps), "needs a finite p_nom")

    sign = generators.steady("sign")  # the MW that one of its own units of power gives to the bus
    generators.refuse(sign == 0, "has a sign of 0")
    ends_mw = [sign * end for end in output_range(generators)]
    low_mw = np.minimum(*ends_mw)
    high_mw = np.maximum(*ends_mw)
    price = generators["marginal_cost"] / sign
    generators.refuse(np.isnan(price), "has no number for marginal_cost")
    up_mw, start_mw, stop_floor_mw = _ramp_limits_mw(
        generators, "ramp_limit_up", "ramp_limit_start_up", is_committable, low_mw
    )
    down_mw, stop_mw, start_floor_mw = _ramp_limits_mw(
        generators, "ramp_limit_down", "ramp_limit_shut_down", is_committable, low_mw
    )
    up_mw_per_hour = up_mw / hours[:, None]
    down_mw_per_hour = down_mw / hours[:, None]

    was_on = generators["up_time_before"][0] > 0
    generators.refuse(has_ramps & ~is_committable & ~was_on, "has ramp limits and no up_time_before, yet is always on")
    columns = {
        "pmin_mw": low_mw.min(axis=0),
        "pmax_mw": high_mw.max(axis=0),
        "fuel": generators.static["carrier"].to_numpy(),
        "price": np.median(price, axis=0),
        "quadratic_cost": generators.steady("marginal_cost_quadratic") / sign**2,
        "no_load_cost": generators.constant(generators["stand_by_cost"] * is_committable, "stand_by_cost"),
        **_commitment(generators, is_committable, hours),
    }
    if has_ramps.any():
        columns |= {
            "ramp_up_mw": up_mw_per_hour[0],
            "ramp_down_mw": down_mw_per_hour[0],
            "start_ramp_mw": start_mw,
            "stop_ramp_mw": stop_mw,
            "start_floor_mw": start_floor_mw,
            "stop_floor_mw": stop_floor_mw,
            "initial_mw": np.where(has_ramps & was_on, generators["p_init"][0], np.nan),
        }
    series = {
        "pmin_mw": low_mw,
        "pmax_mw": high_mw,
        "price": price,
        "ramp_up_mw": up_mw_per_hour,
        "ramp_down_mw": down_mw_per_hour,
    }
    table = generators.table({"bus": "bus"}, columns, required=("pmax_mw",))
    return table, {quantity: generators.varying(values) for quantity, values in series.items()}


def _ramp_limits_mw(
    generators: Components, running: str, switching: str, is_committable: Bools, low_mw: Floats
) -> tuple[Floats, Floats, Floats]:
    """In one direction: the limit in each period, that on switching, and a floor on switching the other way.

    If one limit is given, the other is p_nom. PyPSA's row for a rise also acts at a stop, where it holds the output
    before it to at least (start-up limit - ramp limit). Its row for a fall does the like at a start.
    """
    shares = np.broadcast_arrays(generators[running], generators[switching])
    is_free = np.isnan(shares).all(axis=0)
    running_mw, switching_mw = np.where(is_free, np.inf, np.nan_to_num(shares, nan=1) * generators["p_nom"])
    floor_mw = np.where(is_free, -np.inf, switching_mw - running_mw)
    lowest_mw = np.fmin(low_mw.min(axis=0), generators["p_init"][0])
    has_floor = is_committable & (floor_mw > lowest_mw).any(axis=0)
    return (
        running_mw,
        generators.constant(np.where(is_committable, switching_mw, np.inf), running),
        generators.constant(np.where(has_floor, floor_mw, -np.inf), running),
    )


def _commitment(generators: Components, is_committable: Bools, hours: Floats) -> dict[str, np.ndarray]:
    """PyPSA counts times in snapshots."""
    min_up, min_down, up_before, down_before, startup_cost, shutdown_cost = (
        generators.steady(attribute) * is_committable
        for attribute in (
            *("min_up_time", "min_down_time", "up_time_before", "down_time_before"),
            *("start_up_cost", "shut_down_cost"),
        )
    )
    if (hours != hours[0]).any():
        fault = "has a min_up_time or min_down_time, which is not modelled over snapshots of unequal length"
        generators.refuse(np.maximum(min_up, min_down) > 1, fault)
    was_on = up_before > 0
    must_stay_off = (down_before > 0) & (down_before < min_down)
    generators.refuse(was_on & must_stay_off, "has both an up_time_before and a down_time_before: set one to 0")
    periods_before = np.select([was_on, down_before > 0], [up_before, -down_before], -np.inf)
    return {
        "committable": is_committable,
        "startup_cost": startup_cost,
        "shutdown_cost": shutdown_cost,
        "min_up_hours": min_up * hours.min(),
        "min_down_hours": min_down * hours.min(),
        "initial_hours": np.where(is_committable, periods_before * hours.min(), np.inf),
    }
