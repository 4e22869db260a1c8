"""What all episodes on one case share: its days, and its units, stores and links as one list of controls."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total_by_group
from gridzoo.data.cases.loading import load_case
from gridzoo.grid.network import Network
from gridzoo.grid.one_period import warn_of
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.reach import within_reach
from gridzoo.grid.series import QUANTITIES
from gridzoo.tasks.multiperiod_dispatch.options import RampOptions
from gridzoo.tasks.network_days import (
    HOURS,
    NetworkDays,
    extreme_loads_mw,
    is_renewable,
    left_out_of_days,
    with_default_ramps,
)
from gridzoo.tasks.single_period.case_instances import STRESS
from gridzoo.tasks.single_period.minimums import scale_for_load, with_minimums_scaled

_CHORDS = 4  # flat offers that stand for each segment of a curve
_SAMPLE_HOURS = 256
_LINE_MARGIN_MW = 0.05
_RARE = 0.01  # the share of days on which a forecast is further off than a rule allows for
_NOISE_MARGIN = 1.5
_HOUR_NOISE = {"easy": 0.0, "medium": 0.01, "hard": 0.02}  # of the true load, which no forecast holds
# The steepest hour of the train days' net load, as a share of the default ramps of all units together.
_STEEPEST_SHARE = {"easy": 0.25, "medium": 0.5, "hard": 0.6}


class System:
    """Controls are the working units, then the stores, then the links. A store's power is positive as it discharges."""

    def __init__(self, options: RampOptions) -> None:
        assert not isinstance(options.case, list | None)
        case = load_case(options.case)
        warn_of(_left_out(case), case, "MultiperiodDispatch")
        self.stress = STRESS[options.difficulty]
        self.days = NetworkDays(case, options.split, options.profile, options.area, options.timezone, self.stress.peak)
        self.hour_noise = _HOUR_NOISE[options.difficulty]
        self.knows_the_day = options.difficulty == "easy"
        train_hours = self.days.periods(self.days.in_split("train"))
        network = self.days.network
        load_mw = self._train_load_mw(forecast=False)
        if load_mw.max() <= 0:
            raise InputError(f"{case.name} has no load to serve")
        net_load_mw = (load_mw - _renewables_mw(network)[train_hours]).clip(min=0)
        self.minimum_scale = scale_for_load(case.fleet.pmin_mw, load_mw.min())
        network = within_reach(with_minimums_scaled(network, self.minimum_scale), extreme_loads_mw(network))
        network = with_default_ramps(network, abs(np.diff(net_load_mw)).max() / _STEEPEST_SHARE[options.difficulty])
        self.network = network = _ready_for_any_day(network.with_limits_scaled(self.stress.line_rating))

        fleet = network.fleet
        self.unit_rows = np.union1d(fleet.working_units(), np.flatnonzero(is_renewable(network) & fleet.present))
        self.is_renewable = is_renewable(network)[self.unit_rows]
        self.fleet = fleet[self.unit_rows]
        if not (self.fleet.range_mw.any() or self.is_renewable.any()):
            raise InputError(f"{case.name} has no unit whose output can vary, so there is nothing to dispatch")
        self.idle_cost = fleet.cost_at_pmin.sum() - self.fleet.cost_at_pmin.sum()  # $/h of the units that give nothing
        self.bus = np.concatenate([self.fleet.bus, network.storage.bus, network.links.to_bus])
        self.units = slice(len(self.unit_rows))
        self.stores = slice(self.units.stop, self.units.stop + len(network.storage))
        self.links = slice(self.stores.stop, len(self.bus))
        self.island = network.island[self.bus]
        self.n_islands = int(network.island.max()) + 1

        offers = self.fleet.in_chords(_CHORDS) if self.fleet.is_curved else self.fleet
        self.offer_price = offers.segment_price  # (units, offers)
        self.offer_ends_mw = offers.pmin_mw[:, None] + offers.segment_mw.cumsum(axis=1)[:, :-1]  # the last has none
        self._varying = {name for source in ("actual", "forecast") for name in getattr(network.series, source)}
        self._steady = {name: self._read(name, np.array(0), False) for name in QUANTITIES}
        sample = train_hours.flat[np.linspace(0, train_hours.size - 1, _SAMPLE_HOURS).astype(int)]
        self.usual_price, self.dearest_price = self._typical_prices(sample)
        self.optima: dict[bytes, Any] = {}  # of the latest days that were solved

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"optima": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> "System":
        return self

    @cached_property
    def cautious_network(self) -> Network:
        """With limits that a rule can aim at, and miss by a little."""
        network = self.network
        margin_mw = np.minimum(_LINE_MARGIN_MW, (network.flow_max_mw - network.flow_min_mw) / 2)
        return replace(
            network, flow_min_mw=network.flow_min_mw + margin_mw, flow_max_mw=network.flow_max_mw - margin_mw
        )

    @cached_property
    def load_surprises(self) -> Floats:
        """(2, hour, hours ahead): how low and how high the load then has come out on train days, with its noise.

        It is a share of what was expected in that hour, from the forecast and its error so far.
        """
        true_mw = self._train_load_mw(forecast=False)
        forecast_mw = self._train_load_mw(forecast=not self.knows_the_day)
        then = np.minimum(np.arange(HOURS)[:, None] + np.arange(HOURS), HOURS - 1)
        expected_mw = forecast_mw[:, then] + (true_mw - forecast_mw)[..., None]
        shares = np.quantile(true_mw[:, then] / np.maximum(expected_mw, 1e-9), [_RARE, 1 - _RARE], axis=0)
        return shares + _NOISE_MARGIN * self.hour_noise * np.array([-1, 1])[:, None, None]

    def _train_load_mw(self, forecast: bool) -> Floats:
        """(days, hours), in all."""
        return np.array([self.days.load_mw(day, forecast=forecast).sum(axis=1) for day in self.days.in_split("train")])

    def periods(self, day: Ints, hour: Ints) -> Ints:
        """Past the day's end, its last hour stands in."""
        return self.days.periods(day, np.minimum(hour, HOURS - 1))

    def over(self, quantity: str, periods: Ints, forecast: bool = False) -> Floats:
        """`Network.over` for the working units. What never varies is a read-only view of one row."""
        if quantity in self._varying:
            return self._read(quantity, periods, forecast and not self.knows_the_day)
        steady = self._steady[quantity]
        return np.broadcast_to(steady, (*periods.shape, len(steady)))

    def _read(self, quantity: str, periods: Ints, forecast: bool) -> Floats:
        values = self.network.over(quantity, periods, forecast)
        return values.take(self.unit_rows, axis=-1) if QUANTITIES[quantity] == "units" else values

    def price_rise(self, periods: Ints, forecast: bool = False) -> Floats:
        """(..., units): by how much each unit's marginal cost is above its `fleet`'s."""
        return self.over("price", periods, forecast) - self.fleet.linear_price

    def by_island(self, by_bus: Floats) -> Floats:
        return total_by_group(by_bus, self.network.island[None], self.n_islands)

    def merit_order(self, low_mw: Floats, high_mw: Floats, rise: Floats, demand_mw: Floats) -> Floats:
        """(batch, units): the cheapest output in a window for each island's demand, or the nearest that it allows."""
        price = self.offer_price + (rise if "price" in self._varying else rise[:1])[..., None]
        order = price.reshape(len(price), -1).argsort(axis=1, kind="stable")
        ends_mw = np.pad(self.offer_ends_mw, ((0, 0), (0, 1)), constant_values=np.inf)
        output_mw, high_mw = (np.array(limit_mw, order="C") for limit_mw in (low_mw, high_mw))
        _raise_in_order(output_mw, high_mw, *np.divmod(order, ends_mw.shape[1]), ends_mw, self.island, demand_mw.copy())
        return output_mw

    def unit_cost(self, output_mw: Floats, rise: Floats) -> Floats:
        """(batch,): $ for an hour of all units."""
        return (self.fleet.unit_cost(output_mw) + rise * output_mw).sum(axis=1) + self.idle_cost

    def _typical_prices(self, periods: Ints) -> tuple[float, float]:
        """The mean cost of a MWh in merit order, and the dearest offer. Each is at least 1 $/MWh."""
        demand_mw = self.by_island(self.over("load_mw", periods) * self.network.bus_in_service)
        rise = self.price_rise(periods)
        output_mw = self.merit_order(self.over("pmin_mw", periods), self.over("pmax_mw", periods), rise, demand_mw)
        usual = abs(self.unit_cost(output_mw, rise).sum() / demand_mw.sum())
        return max(usual, 1.0), max(abs(self.offer_price + rise[..., None]).max(), 1.0)


@in_place
def _raise_in_order(
    output_mw: Floats, high_mw: Floats, units: Ints, offers: Ints, ends_mw: Floats, island: Ints, missing_mw: Floats
) -> None:
    """`units` and `offers` are (batch or 1, all offers), cheapest first."""
    for row in range(len(output_mw)):
        for unit in range(output_mw.shape[1]):
            missing_mw[row, island[unit]] -= output_mw[row, unit]
        order = min(row, len(units) - 1)
        for entry in range(units.shape[1]):
            unit = units[order, entry]
            room_mw = min(high_mw[row, unit], ends_mw[unit, offers[order, entry]]) - output_mw[row, unit]
            added_mw = max(min(room_mw, missing_mw[row, island[unit]]), 0.0)
            output_mw[row, unit] += added_mw
            missing_mw[row, island[unit]] -= added_mw


def _renewables_mw(network: Network) -> Floats:
    """(periods,): what they can all give."""
    most = network.series.actual.get("pmax_mw") if network.series else None
    if most is None:
        return np.zeros(network.n_periods)
    return most.curves @ np.bincount(most.curve, most.scale, most.curves.shape[1])


def _left_out(case: Network) -> list[str]:
    has_initial_output = case.ramps is not None and not np.isnan(case.ramps.initial_mw).all()
    return [
        "commitment data (every unit is on)" if case.commitment else "",
        "initial outputs (the first hour has no ramp limit)" if has_initial_output else "",
        *left_out_of_days(case),
    ]


def _ready_for_any_day(network: Network) -> Network:
    """Units begin where they like, and a cyclic store half full."""
    ramps = replace(network.ramps or Ramps.unlimited(network.n_units), initial_mw=np.full(network.n_units, np.nan))
    stores = network.storage
    initial_mwh = np.where(stores.is_cyclic, (stores.min_energy_mwh + stores.energy_mwh) / 2, stores.initial_mwh)
    stores = replace(stores, initial_mwh=initial_mwh, is_cyclic=np.zeros_like(stores.is_cyclic))
    return replace(network, ramps=ramps, storage=stores, commitment=None)
