"""A day to be played: the plants, the weather as forecast and as it comes, and the trips."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.grid.plants import Battery, Plants

HOURS = 24
STEP_HOURS = 4
N_UNITS = 17
DEMAND, RENEWABLES = 0, 1
NEVER = 99  # the hour of a trip that does not happen


@dataclass(frozen=True)
class DayLabels:
    area: str
    date: str
    unit_ids: tuple[str, ...]  # without padding
    unit_kinds: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CommitmentDay(Batch):
    """`actual_mw` and `trip_hour` are hidden from the agent until their hour has passed."""

    labels: np.ndarray  # (batch,) of `DayLabels`
    plants: Plants
    battery: Battery
    initial_charge: Floats  # as a share of the battery's energy
    initially_on: Bools  # (batch, units), in the hour before midnight
    initial_output_mw: Floats
    day_ahead_mw: Floats  # (batch, 2, hours): `DEMAND` and `RENEWABLES`
    actual_mw: Floats
    trip_hour: Ints  # (batch, units)
    blends_forecast: Bools  # published rows do: see `dynamics.forecast_mw`
    merit_order: Ints  # (batch, units * segments), cheapest first, and in list order among equals
    full_load_price: Floats  # (batch, units): $/MWh at pmax, no-load cost included
    price_order: Ints  # the units by that price


def price_fields(plants: Plants) -> dict[str, np.ndarray]:
    """The fields of a `CommitmentDay` that follow from its plants. They are kept, since every step reads them."""
    price = plants.full_load_price
    return {
        "merit_order": plants.fleet.segment_price.reshape(len(plants), -1).argsort(axis=1, kind="stable"),
        "full_load_price": price,
        "price_order": price.argsort(axis=1, kind="stable"),
    }
