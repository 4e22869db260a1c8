"""`solve_schedule`: the kernel's public face over time."""

from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from gridzoo.core.batch import Ints
from gridzoo.core.errors import InputError
from gridzoo.data.cases.loading import Case, load_case
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.limits import checked_factor
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.day import DEFAULT_GAP, Rules, optimal_day
from gridzoo.solvers.problems.results import ScheduleResult

if TYPE_CHECKING:
    import pandas as pd

MAX_VARIABLES = 5_000_000  # periods x (cost segments, links and stores)
MAX_SWITCHES = 100_000  # periods x committable units


def solve_schedule(
    network: Case,
    commit: bool = False,
    periods: Any = None,
    *,
    forecast: bool = False,
    gap: float = DEFAULT_GAP,
    emergency_factor: float | None = None,
) -> ScheduleResult:
    """The least-cost schedule of all the network's periods at once, with its lines, ramps, links and storage.

    Every unit is on, unless `commit` lets the committable ones start and stop. Their plan is then proved within `gap`
    of the best, as a share, and the prices are those with that plan fixed.

    `periods` picks some: positions, a slice of positions or of times, or dates such as "2020-07-15". The network's
    initial state holds before the first of them. With `forecast`, the series are those of the day before. With an
    `emergency_factor`, flows stay within that many times their limits after the loss of any one line.
    """
    network = load_case(network)
    if not isinstance(commit, bool | np.bool_):
        raise InputError(f"commit must be True or False, not {commit!r}")
    if not (isinstance(gap, int | float) and 0 <= gap < 1):
        raise InputError(f"gap must be a share from 0 to 1, not {gap!r}")
    if forecast and not (network.series and network.series.forecast):
        raise InputError(f"{network.name} has no forecasts")
    positions = picked_periods(network, periods)
    _check_size(network, len(positions), commit)
    factor = None if emergency_factor is None else checked_factor(emergency_factor)
    rules = Rules("whole" if commit else "all on", float(gap), emergency_factor=factor)
    return optimal_day(Horizon.of(network, positions, forecast), rules)


def picked_periods(network: Network, periods: Any) -> Ints:
    every = np.arange(network.n_periods)
    if periods is None:
        return every
    import pandas as pd  # slow to import

    positions = pd.Series(every, every if network.series is None else network.series.time)
    try:
        picked = _picked(positions, periods)
    except (LookupError, TypeError, ValueError):
        picked = every[:0]
    if len(picked) == 0:
        first, last = positions.index[[0, -1]]
        raise InputError(f"{network.name} has {len(every):,} periods, from {first} to {last}, and not {periods!r:.80}")
    if (np.diff(picked) <= 0).any():
        raise InputError("periods must be in order, with none twice")
    return picked


def _picked(positions: "pd.Series", periods: Any) -> Ints:
    """Whole numbers and masks go by position, and all else by label. A date stands for all of its periods."""
    if isinstance(periods, slice):
        ends = periods.start, periods.stop
        if not all(isinstance(end, int | np.integer | None) for end in ends):
            return positions.loc[_as_label(periods.start) : _as_label(periods.stop) : periods.step].to_numpy()
        if (periods.stop or 0) > len(positions):
            raise IndexError(periods.stop)
        return positions.iloc[periods].to_numpy()
    wanted = np.atleast_1d(periods)
    if wanted.dtype.kind in "iub":
        return positions.iloc[wanted].to_numpy()
    return np.hstack([positions.loc[_as_label(each)] for each in wanted])


def _as_label(period: Any) -> Any:
    """pandas takes a date for its midnight alone, unless it is text."""
    is_date = type(period) is date or (isinstance(period, np.datetime64) and period.dtype == "datetime64[D]")
    return str(period) if is_date or isinstance(period, str) else period


def _check_size(network: Network, n_periods: int, commit: bool) -> None:
    n_variables = int(np.count_nonzero(network.fleet.segment_mw)) + len(network.links) + 3 * len(network.storage)
    most = MAX_VARIABLES // max(n_variables, network.n_buses)
    if commit and network.commitment:
        most = min(most, MAX_SWITCHES // max(int(network.commitment.is_committable.sum()), 1))
    if n_periods > most:
        raise InputError(f"{n_periods:,} periods of {network.name} are past the limit of {most:,}: pick some")
