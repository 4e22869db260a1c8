"""The DC model of one grid, with its loads and units."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Bools, Floats, Ints, map_arrays
from gridzoo.core.errors import InputError
from gridzoo.core.rows import used_columns
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import PLAIN_FACTOR_BOUND, line_arrays
from gridzoo.grid.outages import find_bridges, outage_factors, rank_outages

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
    bus_ids: Ints  # the file's own labels
    load_mw: Floats  # shunts included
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

    def __post_init__(self) -> None:
        self._check_shapes()
        object.__setattr__(self, "fleet", self.fleet.with_quadratic_cost(self.quadratic_cost))
        # An open line carries nothing, whatever its phase shifter or its angle limits.
        is_open = np.isinf(self.reactance_pu)
        object.__setattr__(self, "shift_mw", np.where(is_open, 0.0, self.shift_mw))
        object.__setattr__(self, "flow_min_mw", np.where(is_open & (self.flow_min_mw > 0), -np.inf, self.flow_min_mw))
        object.__setattr__(self, "flow_max_mw", np.where(is_open & (self.flow_max_mw < 0), np.inf, self.flow_max_mw))
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray | Fleet):
                object.__setattr__(self, name, map_arrays(_read_only, value))
        self._check_numbers()

    def __repr__(self) -> str:
        return f"Network({self.name!r}: {self.n_buses} buses, {self.n_lines} lines, {self.n_units} units)"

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
        return loads_mw if self.bus_in_service.all() else loads_mw * self.bus_in_service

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

    def with_limits_scaled(self, factor: float) -> "Network":
        return replace(self, flow_min_mw=factor * self.flow_min_mw, flow_max_mw=factor * self.flow_max_mw)

    def with_unit_limits(self, pmin_mw: ArrayLike | None = None, pmax_mw: ArrayLike | None = None) -> "Network":
        """The same cost curves between new limits. Limits of 0 and 0 take a unit out of service."""
        old = self.fleet
        low_mw, high_mw = (
            own if given is None else checked_vectors("a unit's limit", given, self.n_units) * old.present
            for own, given in ((old.pmin_mw, pmin_mw), (old.pmax_mw, pmax_mw))
        )
        inner_mw = old.pmin_mw[:, None] + old.segment_mw.cumsum(axis=1)[:, :-1]
        edges_mw = np.column_stack([low_mw, inner_mw.clip(low_mw[:, None], high_mw[:, None]), high_mw])
        present = old.present & ((low_mw != 0) | (high_mw != 0) | (old.pmax_mw == 0))
        cost = old.unit_cost(low_mw) * present
        price = old.segment_price + (2 * self.quadratic_cost * (low_mw - old.pmin_mw))[:, None]
        return replace(self, fleet=Fleet(old.bus, present, low_mw, high_mw, cost, np.diff(edges_mw), price))

    @cached_property
    def _loop_flow_mw(self) -> Floats | None:
        """What phase shifters drive around the network when nothing is injected, if there are any."""
        if not self.shift_mw.any():
            return None
        return self.shift_mw - self.power_flow.flow_mw(self.power_flow.incidence.T @ self.shift_mw)

    def _check_shapes(self) -> None:
        lengths = {
            **dict.fromkeys(["load_mw", "bus_in_service"], self.n_buses),
            **dict.fromkeys(["to_bus", "reactance_pu", "shift_mw", "flow_min_mw", "flow_max_mw"], self.n_lines),
            "quadratic_cost": self.n_units,
        }
        for name, length in lengths.items():
            if not isinstance(getattr(self, name), np.ndarray) or getattr(self, name).shape != (length,):
                raise InputError(f"{name} must be a NumPy array of shape ({length},)")

    def _check_numbers(self) -> None:
        fleet = self.fleet
        costs = np.column_stack([fleet.cost_at_pmin, fleet.segment_price, self.quadratic_cost])
        line_values = np.stack([self.reactance_pu, self.flow_min_mw, self.flow_max_mw])
        _refuse_any(~np.isfinite(self.load_mw), "bus", "has a load that is not a finite number")
        _refuse_any(self.reactance_pu == 0, "branch", "has zero reactance, which a DC model cannot hold")
        _refuse_any(
            np.isnan(line_values).any(axis=0) | ~np.isfinite(self.shift_mw),
            "branch",
            "has a value that is not a number",
        )
        _refuse_any(~np.isfinite(fleet.range_mw), "unit", "has a limit that is not a finite number")
        _refuse_any(fleet.range_mw < 0, "unit", "has a minimum output above its maximum")
        _refuse_any(~np.isfinite(costs).all(axis=1), "unit", "has a cost that is not a finite number")
        _refuse_any(
            (self.quadratic_cost < 0) | (np.diff(fleet.segment_price) < 0).any(axis=1), "unit", "has a concave cost"
        )
        _refuse_any(
            ~np.isclose(fleet.segment_mw.sum(axis=1), fleet.range_mw),
            "unit",
            "has segments that do not span its range: use `with_unit_limits`",
        )
        _refuse_any(
            ~fleet.present & ((fleet.pmin_mw != 0) | (fleet.pmax_mw != 0)),
            "unit",
            "is not present, yet has a range: use `with_unit_limits`",
        )


def _refuse_any(is_faulty: Bools, kind: str, fault: str) -> None:
    if is_faulty.any():
        raise InputError(f"{kind} {is_faulty.argmax() + 1} of {len(is_faulty)} {fault}")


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
    frozen = array.copy()
    frozen.flags.writeable = False
    return frozen
