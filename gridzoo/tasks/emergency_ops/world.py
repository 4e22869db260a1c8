"""A grid in an emergency, as arrays of records that compiled code reads by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridzoo.core.batch import Batch, Ints
from gridzoo.core.compiled import run_threaded
from gridzoo.grid.switching import Elimination

Records = Any  # a structured array, or one of its records
NEVER = 10_000  # a step that does not come
PRIORITY_WEIGHTS = {"critical": 1.0, "high": 0.6, "medium": 0.3, "low": 0.1}
CRITICAL = PRIORITY_WEIGHTS["critical"]
REPAIR_STEPS = 3

ACTION_TYPES = (
    "no_op",
    "dispatch_generator",
    "shed_load",
    "reroute_line",
    "request_emergency_reserve",
    "send_field_crew",
    "acknowledge_alert",
    "issue_public_notice",
)
NO_OP, DISPATCH, SHED, REROUTE, RESERVE, CREW, ACKNOWLEDGE, NOTICE = range(len(ACTION_TYPES))
FLAT_PRICES = (0.0, 50.0, 100.0, 200.0, 0.0, 500.0, 0.0, 50.0)  # $; raising a unit also costs its price per MW
RESERVE_PRICE = 50.0


def _record(reals: str, wholes: str = "", flags: str = "", indices: str = "") -> np.dtype:
    """Indices are unsigned, which spares compiled code the check for a negative one."""
    kinds = (reals, "f8"), (indices, "u4"), (wholes, "i4"), (flags, "?")
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `fails_at`, and `wind_share` of the hours to come, are the hidden future. A tie is a line with a `tie_zone` from 0 up.
LINE = _record(
    "susceptance shift_mw limit_mw flow_mw",
    "tie_zone fails_at repaired_at",
    "is_closed is_broken is_overloaded was_overloaded has_tripped",
    "from_bus to_bus edge",
)
# The last unit is the emergency reserve. A wind farm's `max_mw` is its forecast.
UNIT = _record("max_mw target_mw price available_mw output_mw", "fails_at", "is_wind has_tripped", "bus")
ZONE = _record("base_mw weight shed_mw demand_mw wanted_mw served_mw", "last_dark_at", "is_dark was_shed", "bus")
ALERT = _record("", "raised_at acknowledged_at")
# One for the start, and one for each step. `wanted_mw` is the demand that ordered shedding leaves.
HOUR = _record("demand_factor wind_share demand_mw wanted_mw served_mw weighted_mw weighted_demand_mw overload_mw")
STATUS = _record(
    "budget spent last_price dark_share acknowledged_share",
    "step start_hour crews used_types idle_orders refusal",  # `used_types` has a bit for each action type
    "is_storm is_short",
)
ORDER = _record("mw", "type target")


@dataclass(frozen=True)
class Names:
    buses: tuple[str, ...]
    lines: tuple[str, ...]
    units: tuple[str, ...]  # without the reserve
    zones: tuple[str, ...]

    @classmethod
    def numbered(cls, n_buses: int, n_lines: int, n_units: int, n_zones: int) -> "Names":
        counts = {"bus": n_buses, "line": n_lines, "gen": n_units, "zone": n_zones}
        return cls(*(tuple(f"{kind}_{number + 1}" for number in range(count)) for kind, count in counts.items()))

    def alerts(self) -> list[tuple[str, str]]:
        """The subject and kind of each alert that can be raised, in the order of `World.alerts`."""
        subjects = {"outage": self.lines, "trip": self.units, "overload": self.lines, "dark": self.zones}
        return [(name, kind) for kind, names in subjects.items() for name in names] + [("supply", "short")]

    @property
    def n_critical_alerts(self) -> int:
        """Outages, trips and overloads, which come first."""
        return 2 * len(self.lines) + len(self.units)


@dataclass(frozen=True, eq=False)
class World(Batch):
    status: Records  # (batch,)
    lines: Records  # (batch, lines), and so on
    units: Records
    zones: Records
    alerts: Records
    hours: Records
    elimination: Elimination
    names: Names

    @classmethod
    def blank(cls, count: int, names: Names, n_steps: int, elimination: Elimination) -> "World":
        """With nothing due to fail, and no line or unit set."""
        sizes = len(names.lines), len(names.units) + 1, len(names.zones), len(names.alerts()), n_steps + 1
        lines, units, zones, alerts, hours = (
            np.zeros((count, size), record) for size, record in zip(sizes, (LINE, UNIT, ZONE, ALERT, HOUR), strict=True)
        )
        lines["fails_at"] = lines["repaired_at"] = units["fails_at"] = NEVER
        alerts["raised_at"] = alerts["acknowledged_at"] = NEVER
        lines["tie_zone"] = zones["last_dark_at"] = -1
        hours["demand_factor"] = hours["wind_share"] = 1
        units["price"][:, -1] = RESERVE_PRICE
        return cls(np.zeros(count, STATUS), lines, units, zones, alerts, hours, elimination, names)

    @property
    def records(self) -> tuple[Records, ...]:
        return self.status, self.lines, self.units, self.zones, self.alerts, self.hours

    def in_shares(self, kernel: Callable[..., None], operations_each: int, *arrays: np.ndarray) -> None:
        """Call `kernel(records, plan, *arrays)` on shares of the rows, each on a core. Operations are per line."""

        def share(start: int, stop: int) -> None:
            rows = slice(start, stop)
            kernel(tuple(each[rows] for each in self.records), self.elimination.plan, *(each[rows] for each in arrays))

        if len(self) == 1:
            return kernel(self.records, self.elimination.plan, *arrays)
        run_threaded(share, len(self), operations_each * self.lines.shape[1])

    @property
    def n_steps(self) -> int:
        return self.hours.shape[1] - 1

    def copy(self) -> "World":
        return self[np.arange(len(self))]  # NumPy's `take` moves whole records, and its `copy` goes field by field

    def connect(self, from_bus: Ints, to_bus: Ints) -> None:
        self.lines["from_bus"], self.lines["to_bus"] = from_bus, to_bus
        self.lines["edge"] = self.elimination.edges(from_bus, to_bus)

    def total(self, field: str) -> np.ndarray:
        """Of an hourly field, over the steps so far."""
        return self.hours[field][:, 1:].sum(axis=1)

    def foreseen(self) -> "World":
        """As the operator can expect it: nothing more fails, and the wind stays as it is."""
        world, step = self.copy(), self.status["step"][:, None]
        world.lines["fails_at"] = world.units["fails_at"] = NEVER
        world.hours["wind_share"] = np.take_along_axis(self.hours["wind_share"], step, axis=1)
        return world
