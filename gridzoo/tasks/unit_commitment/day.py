"""A day to be played: the plants, the weather as forecast and as it comes, and the trips."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.grid.plants import Battery, Plants

HOURS, STEP_HOURS = 24, 4
N_UNITS, CURVE_POINTS = 17, 4
DEMAND, RENEWABLES = 0, 1
NEVER = 99  # the hour of a trip that does not happen


@dataclass(frozen=True)
class Labels:
    area: str
    date: str
    unit_ids: tuple[str, ...]  # without padding
    unit_kinds: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Day(Batch):
    """`actual_mw` and `trip_hour` are hidden from the agent until their hour has passed."""

    labels: np.ndarray  # (batch,) of `Labels`
    plants: Plants
    battery: Battery
    initial_charge: Floats  # as a share of the battery's energy
    initially_on: Bools  # (batch, units), in the hour before midnight
    initial_output_mw: Floats
    day_ahead_mw: Floats  # (batch, 2, hours): `DEMAND` and `RENEWABLES`
    actual_mw: Floats
    trip_hour: Ints  # (batch, units)
    blends_forecast: Bools  # published rows do: see `simulator.forecast_mw`
    merit_order: Ints  # (batch, units * segments), cheapest first, and in list order among equals
    full_load_price: Floats  # (batch, units): $/MWh at pmax, no-load cost included
    price_order: Ints  # the units by that price


def price_orders(plants: Plants) -> tuple[Ints, Floats, Ints]:
    """The last three fields of a `Day`."""
    merit_order = plants.fleet.segment_price.reshape(len(plants), -1).argsort(axis=1, kind="stable")
    price = plants.full_load_price
    return merit_order, price, price.argsort(axis=1, kind="stable")
