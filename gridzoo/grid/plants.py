"""Plants that must be started and stopped, and a battery."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.storage import Storage


@dataclass(frozen=True, eq=False)
class Plants(Batch):
    """Arrays are (batch, units). `fleet` holds the range and the cost of a plant that runs."""

    fleet: Fleet
    ramp_mw: Floats  # per hour, up or down
    start_cap_mw: Floats  # the most in its first hour
    stop_cap_mw: Floats  # the most in its last
    min_up_hours: np.ndarray
    min_down_hours: np.ndarray
    lead_hours: Ints  # the notice that a start needs
    startup_cost: Floats

    @property
    def full_load_price(self) -> Floats:
        """$/MWh at pmax, no-load cost included."""
        return self.fleet.unit_cost(self.fleet.pmax_mw) / np.maximum(self.fleet.pmax_mw, 1e-9)


@dataclass(frozen=True, eq=False)
class Battery(Batch):
    power_mw: Floats
    energy_mwh: Floats
    efficiency: Floats  # each way

    def at(self, bus: Ints, stored_mwh: ArrayLike) -> Storage:
        """One at each `bus`, which starts with `stored_mwh`."""
        zero = np.zeros(len(bus))
        return Storage(
            ids=np.arange(len(bus)),
            bus=bus,
            is_cyclic=zero > 0,
            charge_mw=self.power_mw + zero,
            discharge_mw=self.power_mw + zero,
            energy_mwh=self.energy_mwh + zero,
            initial_mwh=np.add(stored_mwh, zero),
            charge_efficiency=self.efficiency + zero,
            discharge_efficiency=self.efficiency + zero,
            **dict.fromkeys(["min_energy_mwh", "standing_loss", "inflow_mw", "price", "charge_price"], zero),
        )


def fleet_of_curves(curve: Floats) -> Fleet:
    """From (..., units, points, 2) pairs of MW and $/h. A short curve repeats its last point, and padding is all 0."""
    mw, cost = np.moveaxis(curve, -1, 0)
    width_mw = np.diff(mw)
    price = np.maximum.accumulate(np.diff(cost) / np.where(width_mw > 0, width_mw, np.inf), axis=-1)
    return Fleet(
        bus=np.zeros(mw.shape[:-1], dtype=np.int64),
        present=mw[..., -1] > 0,
        pmin_mw=mw[..., 0].copy(),
        pmax_mw=mw[..., -1].copy(),
        cost_at_pmin=cost[..., 0].copy(),
        segment_mw=width_mw,
        segment_price=price,
    )
