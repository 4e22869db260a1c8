"""The DC model of one grid, with its loads and units, and whatever links, storage and series it has."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Batch, Bools, Floats, Ints, map_arrays
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.core.rows import used_columns
from gridzoo.grid.commitment import Commitment
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import PLAIN_FACTOR_BOUND, line_arrays
from gridzoo.grid.links import NO_LINKS, Links
from gridzoo.grid.network_checks import check_numbers, check_parts, check_shapes
from gridzoo.grid.outages import find_bridges, outage_factors, rank_outages
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.series import QUANTITIES, Series
from gridzoo.grid.storage import NO_STORAGE, Storage

if TYPE_CHECKING:
    from gridzoo.grid.power_flow import PowerFlow

MAX_N1_LINES = 10_000  # the LODFs of that many take 0.8 GB
_MAX_PTDF_ENTRIES = 5_000_000  # at once: 40 MB


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Buses, lines and units are in the file's order, and a bus is named by its position.

    A line carries `(angle[from_bus] - angle[to_bus]) / reactance_pu + shift_mw`, positive from -> to.
    The arrays are read-only: make a variant with `dataclasses.replace`.
    """

    is_shared: ClassVar[bool] = True
    name: str
    bus_ids: np.ndarray  # the file's own labels: numbers or text
    load_mw: Floats  # shunts included. Where there are series, that of the peak
    bus_in_service: Bools  # load at any other bus is ignored
    reference_bus: int
    from_bus: Ints
    to_bus: Ints
    reactance_pu: Floats  # tap ratio included; infinite for a line out of service
    shift_mw: Floats  # what a phase shifter drives between equal angles
    flow_min_mw: Floats  # rating and angle limits together; infinite if there are none
    flow_max_mw: Floats
    fleet: Fleet
    quadratic_cost: Floats  # per unit. `fleet` takes it from here
    line_ids: np.ndarray | None = None  # the file's own names. With none, `ids` counts from 1
    unit_ids: np.ndarray | None = None
    unit_fuel: np.ndarray | None = None
    links: Links = NO_LINKS
    storage: Storage = NO_STORAGE
    ramps: Ramps | None = None
    commitment: Commitment | None = None
    series: Series | None = None

    @staticmethod
    def from_tables(
        *,
        buses: Any,
        units: Any,
        lines: Any = None,
        links: Any = None,
        storage: Any = None,
        periods: Any = None,
        series: Mapping[str, Any] | None = None,
        forecasts: Mapping[str, Any] | None = None,
        name: str = "network",
    ) -> "Network":
        """A network from data frames, or lists of dicts.

        A row is called by its `name`, or else by the frame's index: text or a whole number. Any row may have
        `in_service=False`. Defaults are in brackets, and fill empty cells too. A limit may be infinite.

        buses: `load_mw` (0); `is_reference` (the first bus).
        lines: `from_bus`; `to_bus`; `reactance_pu`, on any one base; `rating_mw` (no limit, and 0 means no flow);
            `min_mw`, `max_mw` (no limit), on the signed flow; `shift_mw` (0), the flow between equal angles.
        units: `bus`; `pmax_mw`; `pmin_mw` (0); `fuel` ("").
            The cost in $/h is `no_load_cost` (0) + `price` (0) x MW + `quadratic_cost` (0) x MW^2, plus any
            `cost_curve`: a list of (MW, $/h) points, convex, whose end segments go on to the limits.
            `ramp_up_mw`, `ramp_down_mw` (no limit), per hour; `initial_mw` (unknown), before the first period;
            `start_ramp_mw`, `stop_ramp_mw` (no limit), the most in the first and the last period of a run;
            `start_floor_mw`, `stop_floor_mw` (no limit), the least in those periods.
            `startup_cost`, `shutdown_cost` (0), in $; `min_up_hours`, `min_down_hours` (0); `committable` (if it
            has any of those four); `initial_hours` (on for ever), how long it has been on or, if negative, off.
        links: `from_bus`; `to_bus`; `max_mw`; `min_mw` (-`max_mw`, or 0 if `efficiency` is not 1); `efficiency` (1);
            `loss_mw` (0); `price` (0), in $/MWh of the signed flow. A link takes its flow at `from_bus`, and gives
            `efficiency` x flow - `loss_mw` at `to_bus`.
        storage: `bus`; `discharge_mw`; `charge_mw` (`discharge_mw`); `energy_mwh`; `min_energy_mwh` (0);
            `charge_efficiency`, `discharge_efficiency` (1); `standing_loss` (0), a share per hour; `inflow_mw` (0),
            which may be spilled; `initial_mwh` (its minimum); `cyclic` (False), to start with what it ends with;
            `price`, `charge_price` (0), in $/MWh discharged and charged.
        periods: `time` (the series' index, in UTC if it has a zone); `hours` (the step between times, or 1);
            `weight` (`hours`), for how many hours the period's cost counts.
        series, forecasts: a dict of frames, each with a row for each period, and a column for each element at which
            the table's value is overridden. `load_mw` is by bus; `pmin_mw`, `pmax_mw`, `price`, `ramp_up_mw` and
            `ramp_down_mw` by unit; `link_min_mw` and `link_max_mw` by link; `inflow_mw` by storage unit.
        """
        from gridzoo.grid.from_tables import network_fields  # pandas is slow to import

        tables = dict(buses=buses, lines=lines, units=units, links=links, storage=storage, periods=periods)  # noqa: C408
        given, over_time = network_fields(tables, series, forecasts)
        network = Network(name=name, **given)
        return network if over_time is None else network.with_series(over_time)

    def __post_init__(self) -> None:
        check_shapes(self)
        object.__setattr__(self, "fleet", self.fleet.with_quadratic_cost(self.quadratic_cost))
        # An open line carries nothing, whatever its phase shifter or its angle limits.
        is_open = np.isinf(self.reactance_pu)
        object.__setattr__(self, "shift_mw", np.where(is_open, 0.0, self.shift_mw))
        object.__setattr__(self, "flow_min_mw", np.where(is_open & (self.flow_min_mw > 0), -np.inf, self.flow_min_mw))
        object.__setattr__(self, "flow_max_mw", np.where(is_open & (self.flow_max_mw < 0), np.inf, self.flow_max_mw))
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray | Batch) and value is not NO_LINKS and value is not NO_STORAGE:
                object.__setattr__(self, name, map_arrays(_read_only, value))
        check_numbers(self)
        check_parts(self)

    def __repr__(self) -> str:
        return f"Network({self.name!r}: {self.size_in_words})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves out the factorisation, which cannot be pickled.
        return Network, tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Network":
        return self

    @property
    def n_buses(self) -> int:
        return len(self.bus_ids)

    @property
    def n_lines(self) -> int:
        return len(self.from_bus)

    @property
    def n_units(self) -> int:
        return len(self.fleet.bus)

    @property
    def n_periods(self) -> int:
        return 1 if self.series is None else len(self.series)

    @property
    def size_in_words(self) -> str:
        words = f"{self.n_buses} buses, {self.n_lines} lines, {self.n_units} units"
        others = {"link": len(self.links), "storage unit": len(self.storage), "period": len(self.series or ())}
        return words + "".join(f", {count:,} {kind}{'s' * (count > 1)}" for kind, count in others.items() if count)

    def ids(self, table: str) -> np.ndarray:
        """The names of the "buses", "lines", "units", "links" or "storage"."""
        names = {
            "buses": self.bus_ids,
            "lines": 1 + np.arange(self.n_lines) if self.line_ids is None else self.line_ids,
            "units": 1 + np.arange(self.n_units) if self.unit_ids is None else self.unit_ids,
            "links": self.links.ids,
            "storage": self.storage.ids,
        }
        if table not in names:
            raise unknown_name("table", table, names)
        return names[table]

    def over(self, quantity: str, periods: ArrayLike, forecast: bool = False) -> Floats:
        """(..., elements): a quantity that may vary, in periods of any shape, as it is or as it was forecast."""
        if quantity not in QUANTITIES:
            raise unknown_name("series", quantity, QUANTITIES)
        ramps = self.ramps or Ramps.unlimited(self.n_units)
        own = {
            "load_mw": self.load_mw,
            "pmin_mw": self.fleet.pmin_mw,
            "pmax_mw": self.fleet.pmax_mw,
            "price": self.fleet.linear_price,
            "ramp_up_mw": ramps.up_mw,
            "ramp_down_mw": ramps.down_mw,
            "link_min_mw": self.links.min_mw,
            "link_max_mw": self.links.max_mw,
            "inflow_mw": self.storage.inflow_mw,
        }[quantity]
        values = np.tile(own.astype(float), (*np.shape(periods), 1))
        if self.series is not None:
            for source in (self.series.actual, self.series.forecast)[: 1 + forecast]:
                if quantity in source:
                    values[..., source[quantity].elements] = source[quantity].at(np.asarray(periods))
        return values * self.fleet.present if quantity in ("pmin_mw", "pmax_mw") else values

    @cached_property
    def peak_period(self) -> int:
        """The period of the highest load."""
        load = self.series.actual.get("load_mw") if self.series else None
        return (
            0
            if load is None
            else int((load.curves @ np.bincount(load.curve, load.scale, load.curves.shape[1])).argmax())
        )

    def at(self, period: int) -> "Network":
        """The network as it stands in one period, with no series."""
        if not (isinstance(period, int | np.integer) and 0 <= period < self.n_periods):
            raise InputError(f"period must be a whole number from 0 to {self.n_periods - 1}, not {period!r}")
        now = {quantity: self.over(quantity, period) for quantity in QUANTITIES}
        fleet = self.fleet.with_linear_price(now["price"]).with_limits(now["pmin_mw"], now["pmax_mw"])
        if self.commitment is not None:
            fleet = fleet.without(self.commitment.is_committable & (fleet.range_mw < 0))
        ramps = self.ramps or Ramps.unlimited(self.n_units)
        has_ramps = self.ramps is not None or np.isfinite([now["ramp_up_mw"], now["ramp_down_mw"]]).any()
        return replace(
            self,
            load_mw=now["load_mw"],
            fleet=fleet,
            links=replace(self.links, min_mw=now["link_min_mw"], max_mw=now["link_max_mw"]),
            storage=replace(self.storage, inflow_mw=now["inflow_mw"]),
            ramps=replace(ramps, up_mw=now["ramp_up_mw"], down_mw=now["ramp_down_mw"]) if has_ramps else None,
            series=None,
        )

    @property
    def real_size(self) -> tuple[int, int]:
        return self.n_buses, self.n_lines

    @property
    def is_large(self) -> bool:
        return self.n_lines * self.n_buses > _MAX_PTDF_ENTRIES

    @cached_property
    def power_flow(self) -> "PowerFlow":
        from gridzoo.grid.power_flow import PowerFlow  # scipy.sparse is slow to import

        return PowerFlow(self.n_buses, self.from_bus, self.to_bus, 1 / self.reactance_pu, self.reference_bus)

    @property
    def island(self) -> Ints:
        """(buses,): each bus's island, counted from 0."""
        return self.power_flow.island

    @property
    def ptdf(self) -> Floats:
        """(lines, buses): the flow per MW injected at a bus and taken out at its island's reference."""
        return self.power_flow.ptdf

    @property
    def bus_factors(self) -> Floats:
        return self.ptdf.T[None]

    @cached_property
    def factor_bound(self) -> float:
        """No shift factor is larger than this.

        Lines of positive reactance carry no loop flow, and so no more than is put into them: the MW that is injected,
        and what the lines of negative reactance bring.
        """
        blocks = self.line_blocks(np.flatnonzero(self.reactance_pu < 0))
        brought = sum(np.abs(self.power_flow.ptdf_rows(lines)).sum(axis=0) for lines in blocks)
        return PLAIN_FACTOR_BOUND + float(np.max(brought))

    @cached_property
    def bridges(self) -> Ints:
        """The lines whose loss splits an island."""
        closed = np.isfinite(self.reactance_pu)
        return np.flatnonzero(find_bridges(self.n_buses, self.from_bus[None], self.to_bus[None], closed[None]))

    @cached_property
    def outages(self) -> Ints:
        """The lines in service that are not bridges."""
        return np.setdiff1d(np.flatnonzero(np.isfinite(self.reactance_pu)), self.bridges)

    @cached_property
    def lodf(self) -> Floats:
        """Entry k, i is the share of line k's flow that line i takes when k is lost. 0 unless k is in `outages`."""
        if self.n_lines > MAX_N1_LINES:
            raise InputError(f"{self.name} has {self.n_lines:,} lines, and N-1 has a limit of {MAX_N1_LINES:,}")
        can_fail = np.isin(np.arange(self.n_lines), self.outages)
        lodf = outage_factors(self.ptdf.T.copy()[None], self.from_bus[None], self.to_bus[None], can_fail[None])[0]
        if not (np.abs(lodf) < 1e9).all():
            raise InputError(f"{self.name} has no DC power flow after some outage: its reactances then cancel")
        lodf.flags.writeable = False
        return lodf

    @cached_property
    def ranked_outages(self) -> Ints:
        """(lines, outages): `outages`, with those that move each line most first."""
        return rank_outages(self.lodf, self.outages)

    def checked_loads(self, load_mw: ArrayLike | None) -> Floats:
        """The case's own load, or the given (buses,) or (batch, buses) one with isolated buses at 0."""
        if load_mw is None:
            return self.load_mw
        loads_mw = checked_vectors("load_mw", load_mw, self.n_buses)
        return loads_mw * self.bus_in_service if self._has_isolated_buses else loads_mw

    @cached_property
    def _has_isolated_buses(self) -> bool:
        return not self.bus_in_service.all()

    def flow_mw(self, injection_mw: Floats) -> Floats:
        """The DC power flow for (buses,) or (batch, buses) net injections."""
        flow_mw = self.power_flow.flow_mw(injection_mw)
        if self._loop_flow_mw is not None:
            flow_mw += self._loop_flow_mw
        return flow_mw

    def shift_factors(self, lines: Ints | slice, buses: Ints) -> Floats:
        if not self.is_large:
            return self.power_flow.ptdf_rows(lines).T[buses]
        blocks = self.line_blocks(np.arange(self.n_lines)[lines])
        return np.concatenate([self.power_flow.ptdf_rows(block).T[buses] for block in blocks], axis=-1)

    def line_blocks(self, lines: Ints) -> list[Ints]:
        return np.array_split(lines, 1 + len(lines) * self.n_buses // _MAX_PTDF_ENTRIES)

    def line_factors(self, lines: Ints, buses: Ints) -> Floats:
        distinct, position = np.unique(lines, return_inverse=True)
        return self.power_flow.ptdf_rows(distinct)[position[:, None, :], buses[..., None]]

    def congestion_price(self, mu: Floats) -> Floats:
        binding = used_columns(mu)
        if self.is_large and len(binding) > len(mu):  # a solve for each row of the batch, or for each priced line
            return -self.power_flow.weighted_ptdf(mu)
        return mu[:, binding] @ -self.power_flow.ptdf_rows(binding)

    def arrays(self) -> dict[str, np.ndarray]:
        return line_arrays(self) | {"line_shift_mw": self.shift_mw}

    def with_series(self, series: Series) -> "Network":
        """Its own load is then that of its peak. Of a single period, so is all else."""
        network = replace(self, series=series)
        if len(series) == 1:
            return replace(network.at(0), series=replace(series, actual={}))
        return replace(network, load_mw=network.over("load_mw", network.peak_period))

    def with_limits_scaled(self, factor: float) -> "Network":
        return replace(self, flow_min_mw=factor * self.flow_min_mw, flow_max_mw=factor * self.flow_max_mw)

    def with_unit_limits(self, pmin_mw: ArrayLike | None = None, pmax_mw: ArrayLike | None = None) -> "Network":
        """The same cost curves between new limits. Limits of 0 and 0 take a unit out of service."""
        old = self.fleet
        low_mw, high_mw = (
            own if given is None else checked_vectors("a unit's limit", given, self.n_units) * old.present
            for own, given in ((old.pmin_mw, pmin_mw), (old.pmax_mw, pmax_mw))
        )
        is_out = (low_mw == 0) & (high_mw == 0) & (old.pmax_mw != 0)
        return replace(self, fleet=old.with_limits(low_mw, high_mw).without(is_out))

    @cached_property
    def _loop_flow_mw(self) -> Floats | None:
        """What phase shifters drive around the network when nothing is injected, if there are any."""
        if not self.shift_mw.any():
            return None
        return self.shift_mw - self.power_flow.flow_mw(self.power_flow.incidence.T @ self.shift_mw)


def checked_vectors(name: str, values: ArrayLike, length: int) -> Floats:
    """One vector of finite numbers, or a batch of them."""
    try:
        array = np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    if array.ndim not in (1, 2) or array.shape[-1] != length or array.size == 0:
        raise InputError(f"{name} must have shape ({length},) or (batch, {length}), not {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name} holds NaN or infinity")
    return array


def _read_only(array: np.ndarray) -> np.ndarray:
    if not array.flags.writeable and array.flags.owndata:  # so that variants share a year of series
        return array
    frozen = array.copy()
    frozen.flags.writeable = False
    return frozen
