"""What all episodes share: the network, its days, and what an operator works out from them without a solver."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import total
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.hour import HourlyDispatch
from gridzoo.tasks.network_days import HOURS, NetworkDays, is_renewable

LOAD, WIND, OTHER_RENEWABLES = range(3)
_ERROR_MEMORY = 0.9  # the share of a forecast error that is expected to last another hour
_USUAL_RESERVE = 0.1  # of the thermal capacity, in `usual_cost`


class System:
    """*Thermal* units are those that the agent switches. Arrays by thermal unit list them as the case does."""

    def __init__(
        self,
        days: NetworkDays,
        solver: Solver,
        has_true_forecasts: bool,
        has_trips: bool,
        origin: "System | None" = None,
    ) -> None:
        """A day that the user gives has the `origin` on whose days its baselines are tuned."""
        network = days.network
        assert network.commitment is not None and network.ramps is not None
        self.days = days
        self.network = network
        self.solver = solver
        self.has_true_forecasts = has_true_forecasts or not days.has_forecast
        self.dispatch = HourlyDispatch(network, solver)
        self.has_trips = has_trips
        self.origin: System = origin or self
        self.tuned: dict[str, Any] = origin.tuned if origin else {}  # each baseline's numbers
        self.known: dict[Any, Any] = {}  # each day's bound and plans, once they have been read or worked out

        self.thermal = np.flatnonzero(network.commitment.is_committable)
        self.renewable = np.flatnonzero(is_renewable(network))
        self.ramps = network.ramps
        self.commitment = network.commitment[self.thermal]
        self.fleet = network.fleet[self.thermal]
        self.capacity_mw = float(self.fleet.pmax_mw.sum())
        self.base_mw = self.capacity_mw / 8  # the unit of power in the features
        self.full_price = self.fleet.unit_cost(self.fleet.pmax_mw) / self.fleet.pmax_mw  # $/MWh at full output
        self.priority = self.full_price.argsort(kind="stable")
        self.mean_price = max(float(self.full_price @ self.fleet.pmax_mw) / self.capacity_mw, 1.0)
        self.refill_price = max(float(self.full_price.max()), 0.0)
        size_mw = np.append(0, self.fleet.pmax_mw[self.priority])
        self._merit_curve = size_mw.cumsum(), (size_mw * np.append(0, self.full_price[self.priority])).cumsum()

        self._is_wind = is_renewable(network)
        if network.unit_fuel is not None:
            self._is_wind &= ["wind" in str(fuel).lower() for fuel in network.unit_fuel]
        every = np.arange(len(days.date))
        self.actual_mw = self._totals_mw(every, forecast=False)  # (days, 3, hours)
        self.day_ahead_mw = self._totals_mw(every, forecast=True)
        usual_mw = net(self.day_ahead_mw).clip(min=0) + _USUAL_RESERVE * self.capacity_mw
        self.usual_cost = np.maximum(total(self.merit_cost(usual_mw)), 1.0)  # (days,), $

    def __deepcopy__(self, memo: dict[int, Any]) -> "System":
        return self

    def load_mw(self, day: Any, hour: Any = None, forecast: bool = False) -> Floats:
        return self.days.load_mw(day, hour, forecast and not self.has_true_forecasts)

    def available_mw(self, day: Any, hour: Any = None, forecast: bool = False) -> Floats:
        return self.days.available_mw(day, hour, forecast and not self.has_true_forecasts)

    def merit_cost(self, net_load_mw: Floats) -> Floats:
        """$/h if the thermal units met it in order of priority, each at its price at full output."""
        return np.interp(net_load_mw, *self._merit_curve)

    def outlook_mw(self, day: Ints, hour: Ints) -> Floats:
        """(batch, 3, hours from now): the totals that are expected, with 0 past midnight."""
        outlook_mw = expected(self.day_ahead_mw[day], self.actual_mw[day], hour)
        outlook_mw[:, WIND] = np.minimum(outlook_mw[:, WIND], self.network.fleet.pmax_mw @ self._is_wind)
        return outlook_mw

    def _totals_mw(self, day: Ints, forecast: bool) -> Floats:
        """Units that always run count with the other renewables."""
        is_other = ~self._is_wind & ~np.isin(np.arange(self.network.n_units), self.thermal)
        available_mw = self.available_mw(day, forecast=forecast)
        load_mw = self.load_mw(day, forecast=forecast).sum(axis=2)
        return np.stack([load_mw, available_mw @ self._is_wind, available_mw @ is_other], axis=1)


def net(totals_mw: Floats) -> Floats:
    """(batch, hours): the load that is left for the thermal units."""
    return totals_mw[:, LOAD] - totals_mw[:, WIND] - totals_mw[:, OTHER_RENEWABLES]


def from_now(by_hour: Floats, hour: Ints) -> Floats:
    """(batch, k, hours), with this hour first and 0 past midnight."""
    padded = np.concatenate([by_hour, np.zeros(by_hour.shape)], axis=2)
    return np.lib.stride_tricks.sliding_window_view(padded, HOURS, axis=2)[np.arange(len(hour)), :, hour]


def expected(day_ahead_mw: Floats, actual_mw: Floats, hour: Ints) -> Floats:
    """(batch, k, hours from now): the day-ahead forecast plus the last error seen, which fades."""
    rows = np.arange(len(hour))
    error_mw = (actual_mw[rows, :, hour - 1] - day_ahead_mw[rows, :, hour - 1]) * (hour > 0)[:, None]
    ahead_mw = from_now(day_ahead_mw, hour)
    moved_mw = ahead_mw + error_mw[..., None] * _ERROR_MEMORY ** np.arange(1, HOURS + 1)
    return np.where(ahead_mw > 0, moved_mw.clip(min=0), ahead_mw)  # no error brings sun by night
