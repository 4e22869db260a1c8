"""A market's options, and the network and firms that they describe."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.data.cases.loading import load_case
from gridzoo.grid.network import Network
from gridzoo.grid.reach import within_reach
from gridzoo.tasks.single_period.case_instances import STRESS, ProfileOptions

Megawatts = Annotated[float, Field(ge=0)]
_HARD_CASE = "case39_epri"
_PLANNER_CHORDS = 24  # per segment of a curved cost


class MarketOptions(ProfileOptions):
    n_segments: int = Field(default=3, ge=1, le=20)
    max_markup: float = Field(default=2.0, gt=0, le=100)
    ramp_rate_fraction: float = Field(default=0.5, ge=0)  # of pmax, per half-hour
    ramp_up_mw: Megawatts | list[Megawatts] | None = None  # for every firm or for each, in place of the fraction
    ramp_down_mw: Megawatts | list[Megawatts] | None = None
    marginal_costs: list[list[float]] | None = None  # per firm: a polynomial in MW, highest power first
    price_cap: float | None = Field(default=None, gt=0, le=1e6)  # by default 1,000, or more if an offer could be
    price_floor: float = Field(default=-100.0, le=0, ge=-1e6)
    lmp_history_len: int = Field(default=4, ge=0, le=48)
    demand_scale: float = Field(default=1.0, gt=0, le=100)
    line_scale: float = Field(default=1.0, gt=0)


def market_network(options: MarketOptions) -> Network:
    """The grid, whose `load_mw` is the highest half-hour's. Units that give no power are held at their maximum."""
    if options.case is None and options.difficulty != "hard":
        pjm = load_case("case5_pjm")
        limit_mw = np.array([400, np.inf, np.inf, np.inf, np.inf, 240])
        network = replace(pjm, load_mw=np.array([0.0, 500, 600, 400, 0]), flow_min_mw=-limit_mw, flow_max_mw=limit_mw)
        network = network.with_unit_limits(pmin_mw=[5, 10, 20, 10, 20])
    else:
        network = load_case(_HARD_CASE if options.case is None else options.case)
    fleet, stress = network.fleet, STRESS[options.difficulty]
    load_mw = network.load_mw - np.bincount(fleet.bus, np.minimum(fleet.pmax_mw, 0), network.n_buses)
    if not (fleet.pmax_mw > 0).any() or load_mw.sum() <= 0:
        raise InputError(f"{network.name} needs a unit that gives power, and a load, to be a market")
    network = replace(network, load_mw=load_mw * stress.peak * options.demand_scale)
    network = network.with_limits_scaled(stress.line_rating * options.line_scale)
    # Segments, ramps, the price cap and the scales of observations all follow from the units' limits.
    return within_reach(network, all_curved=any(any(row[:-1]) for row in options.marginal_costs or []))


@dataclass(frozen=True, eq=False)
class Firms:
    """One for each unit with pmax > 0. True cost is piecewise linear, plus a polynomial in output."""

    bus: Ints
    pmin_mw: Floats
    pmax_mw: Floats
    ramp_up_mw: Floats
    ramp_down_mw: Floats
    piece_mw: Floats  # (firms, pieces), from pmin
    piece_price: Floats
    polynomial: Floats  # (firms, terms), $/h, highest power first

    @classmethod
    def of(cls, network: Network, options: MarketOptions) -> "Firms":
        units = np.flatnonzero(network.fleet.pmax_mw > 0)
        fleet = network.fleet[units]
        square = fleet.quadratic_cost
        pmin_mw, price = fleet.pmin_mw, fleet.segment_price
        polynomial = np.column_stack([square, -2 * square * pmin_mw, square * pmin_mw**2 + fleet.cost_at_pmin])
        if options.marginal_costs is not None:
            if len(options.marginal_costs) != len(units) or not all(
                0 < len(row) <= 8 for row in options.marginal_costs
            ):
                raise InputError(f"marginal_costs must hold 1 to 8 coefficients for each of the {len(units)} firms")
            polynomial = np.array([np.polyint(np.pad(row, (8 - len(row), 0))) for row in options.marginal_costs])
            polynomial, price = polynomial[:, -1 - max(map(len, options.marginal_costs)) :].copy(), 0 * price

        def ramp_mw(name: str) -> Floats:
            given = getattr(options, name)
            if isinstance(given, list) and len(given) != len(units):
                raise InputError(f"{name} has {len(given)} values for {len(units)} firms")
            return options.ramp_rate_fraction * fleet.pmax_mw if given is None else np.ones(len(units)) * given

        ramps_mw = ramp_mw("ramp_up_mw"), ramp_mw("ramp_down_mw")
        return cls(fleet.bus, pmin_mw, fleet.pmax_mw, *ramps_mw, fleet.segment_mw, price, polynomial)

    def __len__(self) -> int:
        return len(self.bus)

    def full_range(self, count: int) -> tuple[Floats, Floats]:
        """(count, firms) each: the least and the most output when no ramp limits it."""
        return np.tile(self.pmin_mw, (count, 1)), np.tile(self.pmax_mw, (count, 1))

    def true_cost(self, output_mw: Floats) -> Floats:
        """(batch, firms) in $/h."""
        return _true_cost(output_mw, self.pmin_mw, self.piece_mw, self.piece_price, self.polynomial)

    def equal_segments(self, count: int) -> tuple[Floats, Floats]:
        """(firms, count) widths, and each one's mean true marginal cost."""
        return self._chords(np.repeat((self.pmax_mw - self.pmin_mw)[:, None] / count, count, axis=1))

    def planner_segments(self) -> tuple[Floats, Floats]:
        """Segments that follow the true cost: exactly where it is piecewise linear, and by fine chords if not."""
        chords = _PLANNER_CHORDS if self.polynomial[:, :-2].any() else 1
        return self._chords(self.piece_mw.repeat(chords, axis=1) / chords)

    def _chords(self, width_mw: Floats) -> tuple[Floats, Floats]:
        start_mw = self.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
        span_mw = np.maximum(width_mw, 1e-3)  # a segment of no width costs what the next kilowatt would
        rise = self.true_cost((start_mw + span_mw).T.copy()) - self.true_cost(start_mw.T.copy())
        price = (rise.T / span_mw).round(7)
        if (np.diff(price) < -1e-5).any():
            raise InputError("marginal_costs must not fall as output rises")
        return width_mw, np.ascontiguousarray(np.maximum.accumulate(price, axis=1))


@compiled
def _true_cost(output_mw: Floats, pmin_mw: Floats, piece_mw: Floats, piece_price: Floats, polynomial: Floats) -> Floats:
    cost = np.empty(output_mw.shape)
    for row in range(len(output_mw)):
        for firm in range(output_mw.shape[1]):
            curved, above_mw = 0.0, output_mw[row, firm] - pmin_mw[firm]
            for term in range(polynomial.shape[1]):
                curved = curved * output_mw[row, firm] + polynomial[firm, term]
            cost[row, firm] = curved + piece_price[firm, 0] * above_mw
            for piece in range(1, piece_mw.shape[1]):
                above_mw -= piece_mw[firm, piece - 1]
                cost[row, firm] += (piece_price[firm, piece] - piece_price[firm, piece - 1]) * max(above_mw, 0.0)
    return cost
