"""A store's charge from one period to the next, and the rule that it follows where nobody bids for it.

Energy is counted above the store's least. Every day starts with none, so that none is a gift.
"""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.grid.storage import Storage

_RULE_MARGIN = 0.1  # of the day's mean price so far


def usable_mwh(storage: Storage) -> Floats:
    return storage.energy_mwh - storage.min_energy_mwh


def power_window(storage: Storage, stored_mwh: Floats, hours: float) -> tuple[Floats, Floats]:
    """(batch, stores) each: the least and the most output. Charging is negative."""
    held_mwh = _with_inflow(storage, stored_mwh, hours)
    room_mw = (usable_mwh(storage) - held_mwh).clip(min=0) / hours / np.maximum(storage.charge_efficiency, 1e-9)
    reserve_mw = held_mwh.clip(min=0) / hours * storage.discharge_efficiency
    return -np.minimum(storage.charge_mw, room_mw), np.minimum(storage.discharge_mw, reserve_mw)


def stored_after(storage: Storage, stored_mwh: Floats, output_mw: Floats, hours: float) -> Floats:
    """Inflow that finds no room is spilled."""
    drawn_mw = np.where(output_mw > 0, output_mw / storage.discharge_efficiency, output_mw * storage.charge_efficiency)
    return (_with_inflow(storage, stored_mwh, hours) - hours * drawn_mw).clip(0, usable_mwh(storage))


def _with_inflow(storage: Storage, stored_mwh: Floats, hours: float) -> Floats:
    return stored_mwh * (1 - storage.standing_loss) ** hours + hours * storage.inflow_mw


def can_sell_later(storage: Storage, stored_mwh: Floats, hours_after: Floats) -> Bools:
    """(batch, stores): whether the rest of the day has time to discharge all that it holds, and more."""
    return stored_mwh * storage.discharge_efficiency < hours_after[:, None] * storage.discharge_mw - 1e-6


def rule_prices(storage: Storage, stored_mwh: Floats, mean_price: Floats, hours_after: Floats) -> Floats:
    """(batch, stores, 2): buy well under the day's mean price so far, sell well over it, and end the day empty."""
    worth = mean_price[:, None].clip(min=0) * can_sell_later(storage, stored_mwh, hours_after)  # of a MWh in store
    to_charge = (1 - _RULE_MARGIN) * worth * storage.charge_efficiency - storage.charge_price
    to_discharge = (1 + _RULE_MARGIN) * worth / storage.discharge_efficiency + storage.price
    return np.stack([to_charge, to_discharge], axis=2)
