"""What an agent sees of a grid: the merit-order dispatch, and the lines that it strains.

The scales bring each feature's usual values to about 1 in size.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import largest, pick, total
from gridzoo.grid.interface import loading, overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.observation import Features, as_observation
from gridzoo.tasks.set_points import cheapest_first, set_points
from gridzoo.tasks.single_period.snapshot import Snapshot

SHARE_SCALE = 2.0  # of shift factors, loadings and other shares
ROOM_SCALE = 3.0  # of a unit's room, as a share of the demand
OVERLOAD_SCALE = 10.0  # of an overload, as a share of the demand
_LEAST_OVERLOAD = -3.0  # once scaled: more room than this makes no difference
_DEMAND_SCALE = 5.0
_USUAL_DEMAND = 0.9  # of the stressed sample's mean
_PRICE_SCALE = 10.0  # of an offer's change, as a share of the case's own
_MIN_MONITORED_LOADING = 0.8
_MAX_MONITORED_LINES = 64

_DETAILED = 2  # how many of the tightest lines also show what each unit could do to relieve them
_N_SWAP_FEATURES = 7
_OWN_SIZE, _OTHER_SIZE, _PRICE, _OWN_ROOM, _OTHER_ROOM, _CHEAPER_RELIEF, _IS_CHEAPEST = range(_N_SWAP_FEATURES)
_SWAP_LIMIT = 2.0  # on the size of each of those


class Strain(NamedTuple):
    """The lines with the least room at one dispatch, tightest first."""

    excess_mw: Floats  # (batch, lines); negative where there is room
    loading: Floats
    factors: Floats  # (batch, units, lines): flow, in its own direction, per MW taken over from the marginal unit


class TightestLinesView:
    """For grids that change every episode: units by price, and the lines with the least room, tightest first."""

    def __init__(self, n_units: int, n_lines: int, n_split_lines: int = 0) -> None:
        """`n_lines` are those that merit order strains, and `n_split_lines` those that a proportional split does."""
        self._n_lines = n_lines
        self._n_split_lines = n_split_lines
        split = {"split_overload": (n_split_lines,), "split_factors": (n_units, n_split_lines)}
        self.features = Features(
            present=n_units,
            set_point=n_units,
            premium=n_units,
            room_up=n_units,
            room_down=n_units,
            overload=n_lines,
            factors=(n_units, n_lines),
            **(split if n_split_lines else {}),
            loading=_DETAILED,
            swaps=(_DETAILED, _N_SWAP_FEATURES, n_units),
            overload_after_swap=(_DETAILED, n_lines),
        )

    def unit_order(self, snapshot: Snapshot) -> Ints:
        return cheapest_first(snapshot.fleet)

    def fits(self, snapshot: Snapshot) -> bool:
        """Any grid can be shown, though a large one may not fit the spaces."""
        return True

    def observe(self, snapshot: Snapshot, limits: LineLimits, order: Ints) -> Floats:
        return as_observation(*self.shown(snapshot, limits, order))

    def shown(
        self, snapshot: Snapshot, limits: LineLimits, order: Ints, line_order: Ints | None = None
    ) -> list[Floats]:
        """Each of the features. `order` is `unit_order`, and a `line_order` chooses the lines by another measure."""
        fleet = snapshot.fleet
        output_mw, marginal = snapshot.merit_order(order)
        marginal = marginal[:, None]
        marginal_place = (order == marginal).argmax(axis=1)
        bus = pick(fleet.bus, order)
        present = pick(fleet.present, order)
        demand_mw = np.maximum(total(snapshot.demand_mw), 1)[:, None]
        price = fleet.first_price
        mean_price = np.maximum(np.abs(fleet.cost(output_mw))[:, None] / demand_mw, 1)
        premium = (pick(price, order) - pick(price, marginal)) / mean_price * present
        up_mw, down_mw = pick(fleet.pmax_mw - output_mw, order), pick(output_mw - fleet.pmin_mw, order)

        def strain_at(output_mw: Floats, n_lines: int) -> Strain:
            flow_mw, rows = limits.tightest(snapshot.flow_mw(output_mw))
            excess_mw = overload_mw(snapshot.grid, flow_mw)
            n_real = min(n_lines, flow_mw.shape[1])
            lines = largest(excess_mw, n_real) if line_order is None else line_order[:, :n_real]
            line_loading = pick(loading(snapshot.grid, flow_mw), lines)
            factors = limits.row_factors(pick(rows, lines), bus)
            factors -= pick(factors, marginal_place[:, None])
            factors *= np.sign(line_loading.round(9))[:, None]
            factors[~present] = 0
            return _padded(Strain(pick(excess_mw, lines), line_loading, factors), n_lines)

        def scaled(excess_mw: Floats) -> Floats:
            return np.maximum(excess_mw * (OVERLOAD_SCALE / demand_mw), _LEAST_OVERLOAD)

        strain = strain_at(output_mw, self._n_lines)
        swaps, after_mw = _swaps(strain.excess_mw, strain.factors, premium, up_mw, down_mw, marginal_place)
        at_split = {}
        if self._n_split_lines:
            split = strain_at(snapshot.proportional_mw(), self._n_split_lines)
            at_split = {"split_overload": scaled(split.excess_mw), "split_factors": SHARE_SCALE * split.factors}
        shown = dict(
            present=present,
            set_point=set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw) * present,
            premium=premium,
            room_up=up_mw * (ROOM_SCALE / demand_mw),
            room_down=down_mw * (ROOM_SCALE / demand_mw),
            overload=scaled(strain.excess_mw),
            factors=SHARE_SCALE * strain.factors,
            **at_split,
            loading=SHARE_SCALE * (np.abs(strain.loading[:, :_DETAILED]) - 1),
            swaps=swaps,
            overload_after_swap=scaled(after_mw),
        )
        return [shown[name] for name in self.features.names]


def _padded(strain: Strain, n_lines: int) -> Strain:
    """With idle lines of endless room, where a grid has too few."""
    if strain.loading.shape[1] == n_lines:
        return strain
    padding = [(0, 0), (0, n_lines - strain.loading.shape[1])]
    excess_mw = np.pad(strain.excess_mw, padding, constant_values=-np.inf)
    return Strain(excess_mw, np.pad(strain.loading, padding), np.pad(strain.factors, [(0, 0), *padding]))


@compiled
def _swaps(
    excess_mw: Floats, factors: Floats, premium: Floats, up_mw: Floats, down_mw: Floats, marginal: Ints
) -> tuple[Floats, Floats]:
    """For each detailed line that is overloaded, each unit's swap of output with the marginal unit to relieve it.

    Also every shown line's overload after the cheapest such swap, made as far as the two units have room.
    """
    count, n_units, n_lines = factors.shape
    features = np.zeros((count, _DETAILED, _N_SWAP_FEATURES, n_units))
    after_mw = np.empty((count, _DETAILED * n_lines))
    price = np.empty(n_units)  # per MW of relief
    for row in range(count):
        last = marginal[row]
        for line in range(_DETAILED):
            table = features[row, line]
            best = last
            best_swap_mw = 0.0
            for unit in range(n_units):
                price[unit] = np.inf
                relief = -factors[row, unit, line]
                if abs(relief) <= 1e-3 or excess_mw[row, line] <= 1e-6:
                    continue
                swap_mw = excess_mw[row, line] / relief
                for feature, whose in ((_OWN_SIZE, unit), (_OTHER_SIZE, last)):
                    size = SHARE_SCALE * swap_mw / (up_mw[row, whose] + down_mw[row, whose] + 1e-6)
                    table[feature, unit] = min(max(size, -_SWAP_LIMIT), _SWAP_LIMIT)
                cost = premium[row, unit] / relief
                table[_PRICE, unit] = cost / (1 + abs(cost) / _SWAP_LIMIT)
                own_mw = up_mw[row, unit] if relief > 0 else down_mw[row, unit]
                other_mw = down_mw[row, last] if relief > 0 else up_mw[row, last]
                if own_mw > 1e-6:
                    price[unit] = cost
                    table[_OWN_ROOM, unit] = min(own_mw / abs(swap_mw), _SWAP_LIMIT)
                    table[_OTHER_ROOM, unit] = min(other_mw / abs(swap_mw), _SWAP_LIMIT)
                    if best == last or cost < price[best] - 1e-9:
                        best = unit
                        best_swap_mw = np.sign(swap_mw) * min(abs(swap_mw), own_mw, other_mw)
            for unit in range(n_units):  # how much of the overload the cheaper swaps could clear
                cleared = 0.0
                for other in range(n_units if price[unit] < np.inf else 0):
                    cleared += table[_OWN_ROOM, other] * (price[other] < price[unit] - 1e-9)
                table[_CHEAPER_RELIEF, unit] = min(cleared, _SWAP_LIMIT)
            table[_IS_CHEAPEST, best] = best != last
            for other in range(n_lines):
                after_mw[row, line * n_lines + other] = excess_mw[row, other] + best_swap_mw * factors[row, best, other]
    return features, after_mw


class MonitoredLinesView:
    """For one fixed case: units in the file's order, and the loading of the lines that its loads can strain."""

    def __init__(self, sample: Snapshot, limits: LineLimits, price: Floats, tightened_lines: list[int]) -> None:
        """`sample` chooses the lines, and `price` holds the case's own first prices.

        Any of the `tightened_lines` that it misses take the places of its least loaded ones.
        """
        outputs_mw = sample.merit_order_mw(), sample.proportional_mw()
        loadings = np.concatenate([_tightest_loading(sample, limits, output_mw) for output_mw in outputs_mw])
        highest = np.abs(loadings).max(axis=0).round(6)
        ranked = (-highest).argsort(kind="stable")[:_MAX_MONITORED_LINES]
        self._lines = np.sort(ranked[highest[ranked] >= _MIN_MONITORED_LOADING])
        missed = [line for line in tightened_lines if line not in self._lines]
        places = [
            place for place in highest[self._lines].argsort(kind="stable") if self._lines[place] not in tightened_lines
        ]
        for place, line in zip(places, missed, strict=False):
            self._lines[place] = line
        self._ample_mw = np.full(len(highest), -np.inf)  # only the monitored lines need a search
        self._ample_mw[self._lines] = np.inf
        self._price = price
        self._demand_mw = total(sample.demand_mw).mean()
        self._ends = sample.grid.from_bus, sample.grid.to_bus
        self.features = Features(demand=(), set_point=len(price), price=len(price), loading=len(self._lines))

    def unit_order(self, snapshot: Snapshot) -> Ints:
        return snapshot.given_order()

    def fits(self, snapshot: Snapshot) -> bool:
        ends = snapshot.grid.from_bus, snapshot.grid.to_bus
        return np.array_equal(ends, self._ends) and snapshot.fleet.bus.shape[1] == len(self._price)

    def observe(self, snapshot: Snapshot, limits: LineLimits, order: Ints) -> Floats:
        fleet = snapshot.fleet
        output_mw = snapshot.merit_order_mw()
        return self.features.joined(
            demand=_DEMAND_SCALE * (total(snapshot.demand_mw) / self._demand_mw - _USUAL_DEMAND),
            set_point=set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw),
            price=_PRICE_SCALE * (fleet.first_price - self._price) / np.maximum(np.abs(self._price), 1),
            loading=SHARE_SCALE * _tightest_loading(snapshot, limits, output_mw, self._ample_mw)[:, self._lines],
        )


def _tightest_loading(
    snapshot: Snapshot, limits: LineLimits, output_mw: Floats, ample_mw: Floats | float = np.inf
) -> Floats:
    flow_mw, _ = limits.tightest(snapshot.flow_mw(output_mw), ample_mw=ample_mw)
    return loading(snapshot.grid, flow_mw)
