"""A power system in an emergency, as tables of records that compiled code reads by name."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.grid.switching import Elimination

Records = Any  # a structured array, or one of its records
NEVER = 10_000  # a step that does not come
NOT_BEGUN = -1  # the step before the first faults strike
PRIORITY_WEIGHTS = {"critical": 1.0, "high": 0.6, "medium": 0.3, "low": 0.1}
PRIORITIES = {weight: name for name, weight in PRIORITY_WEIGHTS.items()}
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
    "open_line",
    "close_line",
)
NO_OP, DISPATCH, SHED, REROUTE, RESERVE, CREW, ACKNOWLEDGE, NOTICE, OPEN, CLOSE = range(len(ACTION_TYPES))
FLAT_PRICES = (0.0, 50.0, 100.0, 200.0, 0.0, 500.0, 0.0, 50.0, 200.0, 200.0)  # $; a unit also has a price per MW raised
RESERVE_PRICE = 50.0


def record(*, reals: str = "", indices: str = "", wholes: str = "", flags: str = "") -> np.dtype:
    """Indices are unsigned, which spares compiled code the check for a negative one."""
    kinds = {"f8": reals, "u4": indices, "i4": wholes, "?": flags}
    return np.dtype([(name, kind) for kind, names in kinds.items() for name in names.split()], align=True)


# `fails_at`, and `wind_share` of the hours to come, are the hidden future. A tie is a line with a `tie_zone` from 0 up.
# `heat` is 0 when the line is cold, and it trips sooner than pass 1.
LINE = record(
    reals="susceptance shift_mw limit_mw flow_mw heat",
    indices="from_bus to_bus edge",
    wholes="tie_zone fails_at repaired_at",
    flags="is_closed is_broken is_overloaded was_overloaded has_tripped",
)
# The last unit is the emergency reserve. A wind farm's `max_mw` is its forecast.
UNIT = record(
    reals="max_mw target_mw price available_mw output_mw", indices="bus", wholes="fails_at", flags="is_wind has_tripped"
)
# `wanted_mw` is the demand that ordered shedding leaves. `unserved_mwh` is a sum over the steps so far.
ZONE = record(
    reals="base_mw weight shed_mw demand_mw wanted_mw served_mw unserved_mwh",
    indices="bus",
    wholes="last_dark_at",
    flags="is_dark was_shed",
)
ALERT = record(wholes="raised_at acknowledged_at")
# One for the start, and one for each step. Its MW are sums, which are 0 until the hour comes.
HOUR = record(reals="demand_factor wind_share demand_mw wanted_mw served_mw weighted_mw weighted_demand_mw overload_mw")
STATUS = record(
    reals="budget spent last_price dark_share acknowledged_share",
    wholes="step start_hour crews used_types idle_orders refusal",  # `used_types` has a bit for each action type
    flags="is_storm is_short",
)
# An order is a `type`, a `target` and `mw`. The menu adds whether it is allowed, its price, and its predicted effects:
# the weighted MW that it gains, and the lines' highest `stress` after it.
ORDER = record(reals="mw price gain_mw stress", wholes="type target", flags="is_allowed")
NO_TARGET = -1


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
        """The subject and kind of each alert that can be raised, in the order of `PowerSystem.alerts`."""
        subjects = {"outage": self.lines, "trip": self.units, "overload": self.lines, "dark": self.zones}
        return [(name, kind) for kind, names in subjects.items() for name in names] + [("supply", "short")]

    @property
    def n_critical_alerts(self) -> int:
        """Outages, trips and overloads, which come first."""
        return 2 * len(self.lines) + len(self.units)


class Tables(NamedTuple):
    """A `PowerSystem` as compiled code takes it: a batch, or one row of it."""

    status: Records
    lines: Records
    units: Records
    zones: Records
    alerts: Records
    hours: Records


@numba.njit(inline="always")  # a call would return a copy of the status
def row_of(batch: Tables, row: int) -> Tables:
    return Tables(
        batch.status[row], batch.lines[row], batch.units[row], batch.zones[row], batch.alerts[row], batch.hours[row]
    )


@dataclass(frozen=True, eq=False)
class PowerSystem(Batch):
    status: Records  # (batch,)
    lines: Records  # (batch, lines), and so on
    units: Records
    zones: Records
    alerts: Records
    hours: Records
    elimination: Elimination
    names: Names

    @classmethod
    def blank(cls, count: int, names: Names, n_steps: int, elimination: Elimination) -> "PowerSystem":
        """Not begun, with nothing due to fail, and no line or unit set."""
        system = cls(
            status=np.zeros(count, STATUS),
            lines=np.zeros((count, len(names.lines)), LINE),
            units=np.zeros((count, len(names.units) + 1), UNIT),
            zones=np.zeros((count, len(names.zones)), ZONE),
            alerts=np.zeros((count, len(names.alerts())), ALERT),
            hours=np.zeros((count, n_steps + 1), HOUR),
            elimination=elimination,
            names=names,
        )
        system.status["step"] = NOT_BEGUN
        system.lines["fails_at"] = system.lines["repaired_at"] = system.units["fails_at"] = NEVER
        system.alerts["raised_at"] = system.alerts["acknowledged_at"] = NEVER
        system.lines["tie_zone"] = system.zones["last_dark_at"] = -1
        system.hours["demand_factor"] = system.hours["wind_share"] = 1
        system.units["price"][:, -1] = RESERVE_PRICE
        return system

    def __len__(self) -> int:
        return len(self.status)

    @property
    def tables(self) -> Tables:
        return Tables(self.status, self.lines, self.units, self.zones, self.alerts, self.hours)

    @property
    def n_steps(self) -> int:
        return self.hours.shape[1] - 1

    @property
    def budget_left(self) -> Floats:
        return self.status["budget"] - self.status["spent"]

    def copy(self) -> "PowerSystem":
        rows = np.arange(len(self))  # NumPy's `take` moves whole records, and its `copy` goes field by field
        return PowerSystem(*[table.take(rows, 0) for table in self.tables], self.elimination, self.names)  # type: ignore[call-arg]

    def connect(self, from_bus: Ints, to_bus: Ints) -> None:
        self.lines["from_bus"], self.lines["to_bus"] = from_bus, to_bus
        self.lines["edge"] = self.elimination.edges(from_bus, to_bus)

    def total(self, field: str) -> Floats:
        """Of an hourly field, over the steps so far."""
        return self.hours[field][:, 1:].sum(axis=1)

    def served_share(self) -> Floats:
        """Of the demand so far, weighted by priority."""
        return self.total("weighted_mw") / self.total("weighted_demand_mw")

    def lost_critical_zones(self) -> Bools:
        """(batch, zones): the critical ones that were dark after some step."""
        return (self.zones["weight"] == CRITICAL) & (self.zones["last_dark_at"] > 0)

    def foreseen(self) -> "PowerSystem":
        """As the operator can expect it: nothing more fails, and the wind stays as it is."""
        system = self.copy()
        system.lines["fails_at"] = system.units["fails_at"] = NEVER
        system.hours["wind_share"] = np.take_along_axis(self.hours["wind_share"], self.status["step"][:, None], axis=1)
        return system
