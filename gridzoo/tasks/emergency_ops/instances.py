"""Random emergencies: a calm grid, small and random or a given case, and then the faults that strike it."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.rows import largest, pick, total
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW
from gridzoo.grid.network import Network
from gridzoo.grid.reach import LOAD_HEADROOM
from gridzoo.grid.small_grids import random_buses, random_topologies
from gridzoo.grid.switching import Elimination
from gridzoo.solvers.problems.dcopf import solve_dcopf
from gridzoo.tasks.base import Difficulty
from gridzoo.tasks.emergency_ops.dynamics import begin, hold_to_the_end, no_orders
from gridzoo.tasks.emergency_ops.system import NEVER, PRIORITY_WEIGHTS, Names, PowerSystem, Records, record
from gridzoo.tasks.sampling import Filters

N_STEPS = 12
_PEAK_HOUR = 18
_LEAST_WIND_SHARE = 0.53
_DAILY_CURVE = (1.05 + 0.35 * np.cos(2 * np.pi * (np.arange(24) - _PEAK_HOUR) / 24)).round(3)
_SHORTAGE, _LINE_FAULT, _STORM = range(3)
_WEIGHTS = np.array(list(PRIORITY_WEIGHTS.values()))
_N_TIES = 3
_LINES_PER_FAULT = 150  # a large grid hardly feels one fault
_ZONES_PER_CRITICAL = 50
_TARGET_MARGIN = 1.02  # a case's targets, over its optimal dispatch
_LEAST_LINE_MARGIN = 1.15  # its limits, over its calm flows
_RESERVE_SHARE = 0.1  # of its load
_SAMPLE_SIZE = 128
_LEAST_ACCEPTED = 0.25  # of that sample. A grid so sturdy that fewer are emergencies gets more faults


@dataclass(frozen=True)
class Severity:
    kind_chances: tuple[float, float, float]  # of a shortage, a line fault and a storm
    later_fault_chance: float  # that another line fails without warning
    budget_per_mw: tuple[float, float]  # of the peak demand, counted as 500 MW or more, and at most 1,500 a fault
    n_buses: int  # of a small grid
    line_margin: tuple[float, float]  # a small grid's limits, over its calm flows at the peak
    case_rating: float  # a case's limits, of its ratings


SEVERITIES = {
    "easy": Severity((0.4, 0.6, 0.0), 0.0, (4, 8), 6, (1.4, 2.4), 1.0),
    "medium": Severity((0.25, 0.5, 0.25), 0.2, (3, 7), 8, (1.15, 2.0), 0.9),
    "hard": Severity((0.0, 0.0, 1.0), 0.6, (2, 4), 10, (1.1, 1.6), 0.75),
}


class SmallCalmGrids:
    """Two baseload units, gas at part load, a wind farm and two units on standby; and zones of every priority."""

    least_loss = 0.05  # of the weighted demand, if nothing is done

    def __init__(self, severity: Severity) -> None:
        self._severity = severity
        n_buses = severity.n_buses
        self.names = Names.numbered(n_buses, n_lines=n_buses + 1 + _N_TIES, n_units=6, n_zones=n_buses - 2)
        self._elimination = Elimination(n_buses, combinations(range(n_buses), 2))

    def draw(self, draws: Draws) -> PowerSystem:
        """At peak demand, with no fault."""
        system = PowerSystem.blank(len(draws), self.names, N_STEPS, self._elimination)
        self._draw_zones(draws, system.zones)
        peak_mw = total(system.zones["base_mw"])[:, None]
        self._draw_units(draws, system.units, peak_mw)
        self._draw_lines(draws, system, peak_mw)
        return system

    def _draw_zones(self, draws: Draws, zones: Records) -> None:
        """The first four have one priority each, and the first, which is critical, is small."""
        n_buses = self._severity.n_buses
        zone = np.arange(zones.shape[1])
        zones["bus"] = random_buses(draws, np.full(len(draws), n_buses), n_buses)[:, zone]
        zones["weight"] = _WEIGHTS[np.where(zone < len(_WEIGHTS), zone, draws.integers(1, 3, len(zone)))]
        zones["base_mw"] = (draws.uniform(80, 300, len(zone)) * np.where(zone == 0, 0.4, 1)).round()

    def _draw_units(self, draws: Draws, units: Records, peak_mw: Floats) -> None:
        """The first four run, and cover the peak with up to 10% to spare. The last is the reserve."""
        shares = draws.uniform(0.7, 1.3, 4) * [0.35, 0.3, 0.2, 0.15]
        units["target_mw"][:, :4] = (shares / total(shares)[:, None] * peak_mw * draws.uniform(1.0, 1.1, 1)).round() + 1
        room = np.hstack([draws.uniform(0, 1, 4) * [0.05, 0.1, 0.2, 0], draws.uniform(0.05, 0.25, 3)])
        units["max_mw"] = units["target_mw"] + (room * peak_mw).round()
        units["bus"] = draws.integers(0, self._severity.n_buses - 1, 7)
        units["is_wind"][:, 3] = True
        units["price"][:, :-1] = draws.uniform(2, 12, 6).round(1)

    def _draw_lines(self, draws: Draws, system: PowerSystem, peak_mw: Floats) -> None:
        """A tree and two more lines, and then the ties."""
        n_buses = self._severity.n_buses
        lines = system.lines
        n_lines = lines.shape[1]
        grids = random_topologies(draws, np.full(len(draws), n_buses), np.full(len(draws), 2), n_buses, n_buses + 1)
        tie_zone = draws.integers(0, len(self.names.zones) - 1, _N_TIES)
        tie_bus = pick(system.zones["bus"].astype(np.int64), tie_zone)
        other_bus = (tie_bus + draws.integers(1, n_buses - 1, _N_TIES)) % n_buses
        system.connect(np.hstack([grids.from_bus, other_bus]), np.hstack([grids.to_bus, tie_bus]))
        lines["tie_zone"][:, -_N_TIES:] = tie_zone
        lines["is_closed"] = lines["tie_zone"] < 0
        lines["susceptance"] = 1 / draws.uniform(0.05, 0.4, n_lines).round(3)
        calm_mw = np.abs(begin(system).lines["flow_mw"]) * draws.uniform(*self._severity.line_margin, n_lines)
        least_mw = peak_mw * draws.uniform(0.1, 0.2, n_lines) * np.where(lines["is_closed"], 1, 2)
        lines["limit_mw"] = np.maximum(calm_mw, least_mw).round()


class CalmCase:
    """The case at its own load, near its optimal dispatch. Priorities, prices and the wind farm are drawn."""

    least_loss = 0.01

    def __init__(self, network: Network, severity: Severity) -> None:
        real = np.flatnonzero(np.isfinite(network.reactance_pu) & (network.from_bus != network.to_bus))
        working = np.flatnonzero(network.fleet.pmax_mw > 0)
        loads = np.flatnonzero(network.load_mw > 0)
        sources = np.flatnonzero(network.load_mw < 0)
        if not (len(real) and len(working) and len(loads)):
            raise InputError(f"{network.name} needs a line, a unit and a load to have an emergency")
        optimum = solve_dcopf(network)
        flow_mw = optimum.flow_mw[real] if optimum.feasible else np.ones(len(real))
        ties = _ties(network.from_bus[real], network.to_bus[real], flow_mw, loads)
        from_bus = np.append(network.from_bus[real], ties["from_bus"])
        to_bus = np.append(network.to_bus[real], ties["to_bus"])
        model = np.append(real, real[ties["model"]])  # the case's line that each is like
        self.names = Names.numbered(network.n_buses, len(model), len(working) + len(sources), len(loads))
        elimination = Elimination(network.n_buses, zip(from_bus.tolist(), to_bus.tolist(), strict=True))
        self._system = PowerSystem.blank(1, self.names, N_STEPS, elimination)
        self._system.connect(from_bus, to_bus)

        zones = self._system.zones[0]
        zones["bus"] = loads
        zones["base_mw"] = network.load_mw[loads]

        # Orders raise a unit by shares of its room, so one with no limit gets what the whole load could ask of it.
        reach_mw = np.ceil(LOAD_HEADROOM * network.load_mw[loads].sum())
        pmax_mw = np.where(network.fleet.pmax_mw < UNLIMITED_UNIT_MW, network.fleet.pmax_mw, reach_mw)
        target_mw = _TARGET_MARGIN * (optimum.dispatch_mw.clip(0) if optimum.feasible else pmax_mw)
        units = self._system.units[0]
        units["bus"] = [*network.fleet.bus[working], *sources, loads[zones["base_mw"].argmax()]]
        units["max_mw"] = [*pmax_mw[working], *-network.load_mw[sources], _RESERVE_SHARE * zones["base_mw"].sum()]
        units["target_mw"] = np.minimum([*target_mw[working], *-network.load_mw[sources], 0], units["max_mw"])

        lines = self._system.lines[0]
        lines["tie_zone"][len(real) :] = np.searchsorted(loads, ties["to_bus"])
        lines["is_closed"] = lines["tie_zone"] < 0
        lines["susceptance"] = 1 / network.reactance_pu[model]
        lines["shift_mw"] = network.shift_mw[model] * lines["is_closed"]
        rating_mw = np.minimum(network.flow_max_mw, -network.flow_min_mw)[model]
        calm_mw = np.abs(begin(self._system).lines["flow_mw"][0])
        lines["limit_mw"] = np.maximum(severity.case_rating * rating_mw, _LEAST_LINE_MARGIN * calm_mw + 1).round(1)

    def draw(self, draws: Draws) -> PowerSystem:
        system = self._system[np.zeros(len(draws), dtype=np.int64)]
        units = system.units
        zones = system.zones
        zones["weight"] = _WEIGHTS[draws.integers(1, 3, zones.shape[1])]
        critical = draws.integers(0, zones.shape[1] - 1, min(1 + zones.shape[1] // _ZONES_PER_CRITICAL, 5))
        np.put_along_axis(zones["weight"], critical, PRIORITY_WEIGHTS["critical"], axis=1)
        units["price"][:, :-1] = draws.uniform(2, 12, units.shape[1] - 1).round(1)
        np.put_along_axis(units["is_wind"], _by_size(draws, units["target_mw"][:, :-1], 1), True, axis=1)
        units["max_mw"] = np.where(units["is_wind"], units["target_mw"], units["max_mw"])
        return system


def _ties(from_bus: Ints, to_bus: Ints, flow_mw: Floats, loads: Ints) -> Records:
    """A case lists none, so the busiest lines that feed a load each get one: from a neighbour of the sending bus.

    Each has the reactance and rating of that line, its `model`.
    """
    sending, receiving = np.where(flow_mw > 0, (from_bus, to_bus), (to_bus, from_bus))
    ties = []
    for line in (-np.abs(flow_mw).round(3)).argsort(kind="stable"):
        near = np.append(to_bus[from_bus == sending[line]], from_bus[to_bus == sending[line]])
        if receiving[line] in loads and (near != receiving[line]).any():
            ties.append((near[near != receiving[line]][0], receiving[line], line))
        if len(ties) == _N_TIES:
            break
    return np.array(ties, record(wholes="from_bus to_bus model"))


def _by_size(draws: Draws, size_mw: Floats, count: int) -> Ints:
    """(batch, count) different columns, the larger ones far more often."""
    return largest(np.abs(size_mw) * draws.uniform(0, 1, size_mw.shape[1]), min(count, size_mw.shape[1]))


def _fail(elements: Records, chosen: Ints, happens: Bools, step: Ints | int) -> None:
    np.put_along_axis(elements["fails_at"], chosen, np.where(happens[:, None], step, NEVER), axis=1)


class RandomEmergencies:
    def __init__(self, difficulty: Difficulty, network: Network | None) -> None:
        self._severity = severity = SEVERITIES[difficulty]
        self.calm = SmallCalmGrids(severity) if network is None else CalmCase(network, severity)
        n_lines = len(self.calm.names.lines)
        self._n_faults = 1 + n_lines // _LINES_PER_FAULT
        while network and self._n_faults < n_lines // 4 and self._accepted_share() < _LEAST_ACCEPTED:
            self._n_faults += 1 + self._n_faults // 3

    def _accepted_share(self) -> float:
        _, filters = self.propose(Draws.named("sample", _SAMPLE_SIZE).branch(np.arange(_SAMPLE_SIZE)))
        return float(np.all(list(filters.values()), axis=0).mean())

    def propose(self, draws: Draws) -> tuple[PowerSystem, Filters]:
        """Emergencies that have not begun."""
        system = self.calm.draw(draws)
        self._draw_faults(draws, system)
        self._draw_day(draws, system)
        untended = begin(system)
        is_pressing = untended.status["is_short"] | (untended.hours["overload_mw"][:, 0] > 0)
        hold_to_the_end(untended, no_orders(len(draws)))
        return system, {
            "something is wrong at the start": is_pressing,
            "doing nothing loses load": 1 - untended.served_share() >= self.calm.least_loss,
        }

    def _draw_faults(self, draws: Draws, system: PowerSystem) -> None:
        kind = np.searchsorted(np.cumsum(self._severity.kind_chances), draws.uniform(0, 1), side="right")
        busy_lines = _by_size(draws, begin(system).lines["flow_mw"], self._n_faults + 1)
        fails_later = draws.uniform(0, 1) < self._severity.later_fault_chance
        _fail(system.lines, busy_lines[:, -1:], fails_later, step=draws.integers(2, 8, 1))
        _fail(system.lines, busy_lines[:, : self._n_faults], kind != _SHORTAGE, step=0)
        thermal_mw = (system.units["target_mw"] * ~system.units["is_wind"])[:, :-1]
        _fail(system.units, _by_size(draws, thermal_mw, 1 + self._n_faults // 3), kind != _LINE_FAULT, step=0)
        system.status["is_storm"] = kind == _STORM

    def _draw_day(self, draws: Draws, system: PowerSystem) -> None:
        """The crews, the wind, the budget and the demand."""
        status = system.status
        status["crews"] = draws.integers(1, 2)
        gusts = draws.uniform(_LEAST_WIND_SHARE, 0.9, 1) + draws.uniform(-0.1, 0.1, N_STEPS + 1)
        system.hours["wind_share"] = np.where(status["is_storm"][:, None], gusts.clip(_LEAST_WIND_SHARE, 1).round(3), 1)
        budgeted_mw = total(system.zones["base_mw"]).clip(500, 1500 * self._n_faults)
        status["budget"] = (budgeted_mw * draws.uniform(*self._severity.budget_per_mw)).round(-2)
        status["start_hour"] = draws.integers(0, 23)
        system.hours["demand_factor"] = _DAILY_CURVE[(status["start_hour"][:, None] + np.arange(N_STEPS + 1)) % 24]
        system.zones["base_mw"] /= system.hours["demand_factor"].max(axis=1)[:, None]  # the calm grid was at the peak
