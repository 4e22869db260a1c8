"""Stores of energy, which tie each period to the one before."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Ints
from gridzoo.grid.storage import Storage
from gridzoo.solvers.model import Model, in_first_period


class Stores(NamedTuple):
    charge: Ints  # MW
    discharge: Ints
    stored: Ints  # MWh at the period's end


def storage(model: Model, stores: Storage) -> Stores:
    """`Storage` has the equation. Its `inflow_mw` may have a row for each period."""
    count = len(stores.bus)
    charge = model.variables(count, stores.charge_mw, stores.charge_price)
    discharge = model.variables(count, stores.discharge_mw, stores.price)
    stored = model.variables(count, stores.energy_mwh, low=stores.min_energy_mwh)
    model.inject(charge, stores.bus, -1.0)
    model.inject(discharge, stores.bus)

    hours = model.hours
    has_earlier = stores.is_cyclic | (np.arange(model.n_periods) > 0)[:, None]
    kept = has_earlier * (1 - stores.standing_loss) ** hours
    initial_mwh = in_first_period(stores.initial_mwh * ~stores.is_cyclic, model)
    model.require(
        (1, stored),
        (-kept, np.roll(stored, 1, axis=0)),
        (-hours * stores.charge_efficiency, charge),
        (hours / stores.discharge_efficiency, discharge),
        low=initial_mwh + hours * stores.inflow_mw.clip(max=0),  # the rest is spilled
        high=initial_mwh + hours * stores.inflow_mw,
    )
    return Stores(charge, discharge, stored)


def refill(model: Model, stores: Stores, target_mwh: ArrayLike, price: ArrayLike) -> None:
    """Each MWh that a store lacks of its target after the last period has a price."""
    is_last = np.arange(model.n_periods)[:, None] == model.n_periods - 1
    lacking = model.variables(stores.stored.shape[1], np.where(is_last, np.inf, 0), np.divide(price, model.weight))
    model.require((1, lacking), (1, stores.stored), low=target_mwh, where=is_last)
