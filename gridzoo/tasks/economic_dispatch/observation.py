"""What EconomicDispatch's agent sees: the load, and the offers by price. A curve is shown by its chords."""

from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import pick, total
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.economic_dispatch.instances import EconomicState
from gridzoo.tasks.observation import Features
from gridzoo.tasks.set_points import cheapest_first
from gridzoo.tasks.visible import Quantity, Visible, unit_quantities

_LOAD_SCALE = 4.0  # spreads the load's share of the fleet's range over [-2, 2]

VISIBLE = Visible(
    (
        Quantity("grid_load_mw", "MW", "The load", lambda state: state.snapshot.demand_mw[:, 0]),
        *unit_quantities(lambda state: state.snapshot.fleet),
    ),
    acts_on=("unit",),
)


class OffersView:
    def __init__(self, n_units: int, n_segments: int) -> None:
        self.n_segments = n_segments
        self.features = Features(load=(), width=(n_units, n_segments), price=(n_units, n_segments))

    def unit_order(self, fleet: Fleet) -> Ints:
        """By the price of the first chord."""
        if fleet.is_curved:
            fleet = replace(fleet, segment_mw=fleet.segment_mw / self._chords(fleet))
        return cheapest_first(fleet)

    def observe(self, state: EconomicState) -> Floats:
        fleet = state.snapshot.fleet.in_chords(self._chords(state.snapshot.fleet))
        mean_width_mw = np.maximum(total(fleet.range_mw), 1e-9) / fleet.segment_mw[0].size
        return self.features.joined(
            load=_LOAD_SCALE * (state.load_share() - 0.5),
            width=pick(fleet.segment_mw, state.order) / mean_width_mw[:, None, None] - 1,
            price=pick(fleet.segment_price, state.order) / np.maximum(state.dearest_price, 1)[:, None, None],
        )

    def _chords(self, fleet: Fleet) -> int:
        return max(self.n_segments // fleet.segment_mw.shape[2], 1)
