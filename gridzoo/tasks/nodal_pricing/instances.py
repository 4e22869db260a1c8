"""NodalPricing's instances: the grids that it draws, their true prices, and which of them each difficulty keeps."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.rows import pick, place, total
from gridzoo.solvers.problems.dispatch import Dispatch
from gridzoo.tasks.nodal_pricing.dynamics import Prices, marginal_units
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.case_instances import CHORDS
from gridzoo.tasks.single_period.instances import RandomSnapshots
from gridzoo.tasks.single_period.snapshot import Snapshot

_MEDIUM = RandomSnapshots(
    buses=(4, 10),
    units=(3, 5),
    max_lines=14,
    tight_chance=0.5,
    tight_limit=(0.07, 0.27),
    mesh=(1, 0),
    has_bridges=False,
    directed=True,
    max_units=5,
    capacity=(1.8, 2.8),
    most_pmin=0.0,
    mw_decimals=0,
)
GENERATED = {
    "easy": replace(_MEDIUM, buses=(4, 5), units=(3, 3), tight_chance=0.25, tight_limit=(0.15, 0.40)),
    "medium": _MEDIUM,
    "hard": replace(_MEDIUM, buses=(7, 10), units=(5, 5), mesh=(3, 0), tight_chance=0.8),
}
_KEPT_IN_RANGE = np.array([0.72, 0.66, 0.7])  # on `medium`, the chance for 0, 1 and more binding lines
_CENT = 0.01


@dataclass(frozen=True, eq=False)
class PricedSnapshot(Batch):
    snapshot: Snapshot
    is_bus: Bools  # (batch, buses): False for padding
    truth: Prices
    marginal: Bools  # (batch, units)
    binding_count: Floats
    out_of_range: Bools  # some price lies outside the range of offers

    @classmethod
    def at(cls, snapshot: Snapshot, best: Dispatch) -> "PricedSnapshot":
        truth = Prices.consistent(snapshot, best.energy_price, best.mu)
        low, high = offer_range(snapshot)
        return cls(
            snapshot=snapshot,
            is_bus=np.arange(truth.lmp.shape[1]) < np.broadcast_to(snapshot.grid.n_buses, len(truth))[:, None],
            truth=truth,
            marginal=marginal_units(snapshot, best.dispatch_mw),
            binding_count=total(truth.binding),
            out_of_range=total((truth.lmp < low - _CENT) | (truth.lmp > high + _CENT)) > 0,
        )


@dataclass(frozen=True, eq=False)
class PricingState(Batch):
    priced: PricedSnapshot
    merit_loading: Floats  # (batch, lines): signed, at merit order
    line_order: Ints  # (batch, lines): the most loaded first
    unit_order: Ints  # the cheapest first
    is_ranked: bool  # whether the action votes for them in those orders, or as they are listed
    spare_lines: int  # entries of the action beyond the lines of a given instance

    def by_entry(self, by_line: np.ndarray) -> Floats:
        """(batch, lines) values in `line_order`, with 0 for the spare entries."""
        return np.hstack([pick(by_line, self.line_order), np.zeros((len(by_line), self.spare_lines))])

    def action_for(self, binding: Bools, marginal: Bools) -> Floats:
        return self.action_from(
            np.where(np.hstack([self.by_entry(binding), pick(marginal, self.unit_order)]), 1.0, -1.0)
        )

    def action_from(self, ranked: Floats) -> Floats:
        """From votes in `line_order` and `unit_order`."""
        if self.is_ranked:
            return ranked
        line_votes, unit_votes = self._placed(ranked)
        return np.hstack([line_votes, np.full((len(ranked), self.spare_lines), -1.0), unit_votes])

    def votes(self, action: Floats) -> tuple[Floats, Floats]:
        """For the lines and for the units, as they are listed."""
        return self._placed(action) if self.is_ranked else self._split(action)

    def _split(self, action: Floats) -> tuple[Floats, Floats]:
        n_lines = self.line_order.shape[1]
        return action[:, :n_lines].copy(), action[:, n_lines + self.spare_lines :].copy()

    def _placed(self, ranked: Floats) -> tuple[Floats, Floats]:
        line_votes, unit_votes = self._split(ranked)
        return place(line_votes, self.line_order), place(unit_votes, self.unit_order)


def generated_filters(priced: PricedSnapshot, uniqueness: Filters, difficulty: str, draws: Draws) -> Filters:
    fleet = priced.snapshot.fleet
    price = np.sort(np.where(fleet.present, fleet.first_price, np.nan))
    filters = {"offers differ by 1 $/MWh": total(np.diff(price) < 1) == 0, **uniqueness}
    if difficulty == "medium":
        chance = _KEPT_IN_RANGE[np.minimum(priced.binding_count, 2).astype(np.int64)]
        filters["it is not thinned out"] = priced.out_of_range | (draws.uniform(0, 1) < chance)
    if difficulty == "hard":
        filters["two or more lines bind"] = priced.binding_count >= 2
    return filters


def most_loaded_first(loading: Floats) -> Ints:
    """(batch, lines), with ties to six decimals in the lines' order. Distinct keys sort four times faster."""
    n_lines = loading.shape[1]
    return (np.arange(n_lines) - n_lines * np.rint(1e6 * np.abs(loading))).argsort(axis=1)


def offer_range(snapshot: Snapshot) -> tuple[Floats, Floats]:
    """(batch, 1) each: the lowest and the highest offer."""
    price = snapshot.fleet.first_price
    price = np.where(snapshot.fleet.present, price, price[:, :1])
    return price.min(axis=1, keepdims=True), price.max(axis=1, keepdims=True)


def with_flat_offers(snapshot: Snapshot, min_units: int = 0, uncut: Bools | None = None) -> Snapshot:
    """Each segment as a unit of its own, since it is a segment that sets a price.

    Curves are first cut into chords, but for the first segments of the (units,) that are `uncut`.
    """
    if snapshot.demand_mw.shape[1] > 1:
        raise InputError("NodalPricing needs a connected network, as its prices refer to bus 0")
    fleet = snapshot.fleet
    if fleet.is_curved:
        chords = fleet.in_chords(CHORDS)
        if uncut is not None:
            chords.segment_mw[:, uncut, :CHORDS] = fleet.segment_mw[:, uncut, :1] * np.eye(1, CHORDS)
            chords.segment_price[:, uncut, :CHORDS] = fleet.first_price[:, uncut, None]
        fleet = chords
    return Snapshot.on(snapshot.grid, fleet.segments_as_units(min_units), snapshot.load_mw)
