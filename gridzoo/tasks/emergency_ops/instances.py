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
from gridzoo.tasks.emergency_ops.world import NEVER, PRIORITY_WEIGHTS, Names, Records, World
from gridzoo.tasks.sampling import Filters

N_STEPS = 12
_PEAK_HOUR, _LEAST_WIND_SHARE = 18, 0.53
_DAILY_CURVE = (1.05 + 0.35 * np.cos(2 * np.pi * (np.arange(24) - _PEAK_HOUR) / 24)).round(3)
_SHORTAGE, _LINE_FAULT, _STORM = range(3)
_WEIGHTS = np.array(list(PRIORITY_WEIGHTS.values()))
_N_TIES = 3
_SAMPLE_SIZE, _LEAST_ACCEPTED = 128, 0.25


@dataclass(frozen=True)
class Severity:
    kind_chances: tuple[float, float, float]  # of a shortage, a line fault and a storm
    later_fault_chance: float  # that another line fails without warning
    budget_per_mw: tuple[float, float]  # of the peak demand, up to 1,500 MW of it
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
        self._severity, n_buses = severity, severity.n_buses
        self._n_lines = n_buses + 1
        self.names = Names.numbered(n_buses, self._n_lines + _N_TIES, 6, n_buses - 2)
        self._elimination = Elimination(n_buses, combinations(range(n_buses), 2))

    def draw(self, draws: Draws) -> World:
        """At peak demand, with no fault."""
        count, size, n_zones, n_lines = len(draws), self._severity.n_buses, len(self.names.zones), self._n_lines
        world, n_buses = World.blank(count, self.names, N_STEPS, self._elimination), np.full(count, size)
        lines, units, zones = world.lines, world.units, world.zones
        zones["bus"] = random_buses(draws, n_buses, size)[:, :n_zones]
        zones["weight"] = _WEIGHTS[np.where(np.arange(n_zones) < 4, np.arange(n_zones), draws.integers(1, 3, n_zones))]
        zones["base_mw"] = (draws.uniform(80, 300, n_zones) * np.where(np.arange(n_zones), 1, 0.4)).round()
        peak_mw = total(zones["base_mw"])[:, None]

        shares = draws.uniform(0.7, 1.3, 4) * [0.35, 0.3, 0.2, 0.15]
        running_mw = (shares / total(shares)[:, None] * peak_mw * draws.uniform(1.0, 1.1, 1)).round() + 1
        room = np.hstack([draws.uniform(0, 1, 4) * [0.05, 0.1, 0.2, 0], draws.uniform(0.05, 0.25, 3)])
        units["target_mw"][:, :4] = running_mw
        units["max_mw"] = units["target_mw"] + (room * peak_mw).round()
        units["bus"], units["is_wind"][:, 3] = draws.integers(0, size - 1, 7), True
        units["price"][:, :-1] = draws.uniform(2, 12, 6).round(1)

        grids = random_topologies(draws, n_buses, np.full(count, n_lines - size + 1), size, n_lines)
        tie_zone = draws.integers(0, n_zones - 1, _N_TIES)
        tie_bus = pick(zones["bus"].astype(np.int64), tie_zone)
        other_bus = (tie_bus + draws.integers(1, size - 1, _N_TIES)) % size
        world.connect(np.hstack([grids.from_bus, other_bus]), np.hstack([grids.to_bus, tie_bus]))
        lines["tie_zone"][:, n_lines:], lines["is_closed"][:, :n_lines] = tie_zone, True
        lines["susceptance"], lines["limit_mw"] = 1 / draws.uniform(0.05, 0.4, n_lines + _N_TIES).round(3), np.inf
        calm_mw = np.abs(begin(world).lines["flow_mw"]) * draws.uniform(*self._severity.line_margin, n_lines + _N_TIES)
        least_mw = peak_mw * draws.uniform(0.1, 0.2, n_lines + _N_TIES) * np.where(lines["is_closed"], 1, 2)
        lines["limit_mw"] = np.maximum(calm_mw, least_mw).round()
        return world


class CalmCase:
    """The case at its own load, near its optimal dispatch. Priorities, prices and the wind farm are drawn."""

    least_loss = 0.01

    def __init__(self, network: Network, severity: Severity) -> None:
        real = np.flatnonzero(np.isfinite(network.reactance_pu) & (network.from_bus != network.to_bus))
        working, loads, sources = (
            np.flatnonzero(each) for each in (network.fleet.pmax_mw > 0, network.load_mw > 0, network.load_mw < 0)
        )
        if not (len(real) and len(working) and len(loads)):
            raise InputError(f"{network.name} needs a line, a unit and a load to have an emergency")
        optimum, fleet = solve_dcopf(network), network.fleet
        # Orders raise a unit by shares of its room, so one with no limit gets what the whole load could ask of it.
        reach_mw = np.ceil(LOAD_HEADROOM * network.load_mw[loads].sum())
        pmax_mw = np.where(fleet.pmax_mw < UNLIMITED_UNIT_MW, fleet.pmax_mw, reach_mw)
        planned_mw = optimum.dispatch_mw.clip(0) if optimum.feasible else pmax_mw
        from_bus, to_bus = network.from_bus[real], network.to_bus[real]
        ties = _ties(from_bus, to_bus, optimum.flow_mw[real] if optimum.feasible else np.ones(len(real)), loads)
        tie_from, tie_to, model = np.array(ties, dtype=np.int64).reshape(-1, 3).T
        from_bus, to_bus, model = np.append(from_bus, tie_from), np.append(to_bus, tie_to), np.append(real, real[model])
        self.names = Names.numbered(network.n_buses, len(model), len(working) + len(sources), len(loads))
        elimination = Elimination(network.n_buses, zip(from_bus.tolist(), to_bus.tolist(), strict=True))
        self._world = world = World.blank(1, self.names, N_STEPS, elimination)
        lines, units, zones, is_real = world.lines[0], world.units[0], world.zones[0], np.arange(len(model)) < len(real)
        world.connect(from_bus, to_bus)
        zones["bus"], zones["base_mw"], zones["weight"] = loads, network.load_mw[loads], 1
        units["bus"] = [*fleet.bus[working], *sources, loads[zones["base_mw"].argmax()]]
        units["max_mw"] = [*pmax_mw[working], *-network.load_mw[sources], 0.1 * zones["base_mw"].sum()]
        units["target_mw"] = np.minimum([*1.02 * planned_mw[working], *-network.load_mw[sources], 0], units["max_mw"])
        lines["susceptance"], lines["shift_mw"] = 1 / network.reactance_pu[model], network.shift_mw[model] * is_real
        lines["is_closed"], lines["tie_zone"][~is_real] = is_real, np.searchsorted(loads, tie_to)
        lines["limit_mw"], rating_mw = np.inf, np.minimum(network.flow_max_mw, -network.flow_min_mw)[model]
        calm_mw = np.abs(begin(world).lines["flow_mw"][0])
        lines["limit_mw"] = np.maximum(severity.case_rating * rating_mw, 1.15 * calm_mw + 1).round(1)

    def draw(self, draws: Draws) -> World:
        world = self._world[np.zeros(len(draws), dtype=np.int64)]
        units, zones = world.units, world.zones
        zones["weight"] = _WEIGHTS[draws.integers(1, 3, zones.shape[1])]
        critical = draws.integers(0, zones.shape[1] - 1, min(1 + zones.shape[1] // 50, 5))
        np.put_along_axis(zones["weight"], critical, PRIORITY_WEIGHTS["critical"], axis=1)
        units["price"][:, :-1] = draws.uniform(2, 12, units.shape[1] - 1).round(1)
        wind = _by_size(draws, units["target_mw"][:, :-1], 1)
        np.put_along_axis(units["is_wind"], wind, True, axis=1)
        units["max_mw"] = np.where(units["is_wind"], units["target_mw"], units["max_mw"])
        return world


def _ties(from_bus: Ints, to_bus: Ints, flow_mw: Floats, loads: Ints) -> list[tuple[int, int, int]]:
    """A case lists none, so the busiest lines that feed a load each get one: from a neighbour of the sending bus.

    Each is its two buses, and the line whose reactance and rating it has.
    """
    sending, receiving, ties = np.where(flow_mw > 0, from_bus, to_bus), np.where(flow_mw > 0, to_bus, from_bus), []
    for line in (-np.abs(flow_mw).round(3)).argsort(kind="stable"):
        near = np.append(to_bus[from_bus == sending[line]], from_bus[to_bus == sending[line]])
        if receiving[line] in loads and (near != receiving[line]).any():
            ties.append((near[near != receiving[line]][0], receiving[line], line))
        if len(ties) == _N_TIES:
            break
    return ties


def _by_size(draws: Draws, size_mw: Floats, count: int) -> Ints:
    """(batch, count) different columns, the larger ones far more often."""
    return largest(np.abs(size_mw) * draws.uniform(0, 1, size_mw.shape[1]), min(count, size_mw.shape[1]))


def _fail(elements: Records, chosen: Ints, happens: Bools, step: Ints | int) -> None:
    np.put_along_axis(elements["fails_at"], chosen, np.where(happens[:, None], step, NEVER), axis=1)


class RandomEmergencies:
    def __init__(self, difficulty: Difficulty, network: Network | None) -> None:
        self._severity = severity = SEVERITIES[difficulty]
        self.calm = SmallCalmGrids(severity) if network is None else CalmCase(network, severity)
        self._n_faults = 1 + len(self.calm.names.lines) // 150  # a large grid hardly feels one
        while network and self._n_faults < len(self.calm.names.lines) // 4 and self._accepted_share() < _LEAST_ACCEPTED:
            self._n_faults += 1 + self._n_faults // 3  # nor does a sturdy one

    def _accepted_share(self) -> float:
        filters = self.propose(Draws.named("sample", _SAMPLE_SIZE).branch(np.arange(_SAMPLE_SIZE)))[1]
        return float(np.all(list(filters.values()), axis=0).mean())

    def propose(self, draws: Draws) -> tuple[World, Filters]:
        """Worlds that have not begun."""
        world, severity, n_faults = self.calm.draw(draws), self._severity, self._n_faults
        status, lines, units, zones, _, hours = world.records
        kind = np.searchsorted(np.cumsum(severity.kind_chances), draws.uniform(0, 1), side="right")
        busy_lines = _by_size(draws, begin(world).lines["flow_mw"], n_faults + 1)
        _fail(lines, busy_lines[:, -1:], draws.uniform(0, 1) < severity.later_fault_chance, draws.integers(2, 8, 1))
        _fail(lines, busy_lines[:, :n_faults], kind != _SHORTAGE, 0)
        _fail(
            units,
            _by_size(draws, (units["target_mw"] * ~units["is_wind"])[:, :-1], 1 + n_faults // 3),
            kind != _LINE_FAULT,
            0,
        )
        status["is_storm"], status["crews"] = kind == _STORM, draws.integers(1, 2)
        gusts = draws.uniform(_LEAST_WIND_SHARE, 0.9, 1) + draws.uniform(-0.1, 0.1, N_STEPS + 1)
        hours["wind_share"] = np.where(status["is_storm"][:, None], gusts.clip(_LEAST_WIND_SHARE, 1).round(3), 1)
        scale_mw = np.minimum(total(zones["base_mw"]), 1500 * n_faults)
        status["budget"] = (np.maximum(scale_mw, 500) * draws.uniform(*severity.budget_per_mw)).round(-2)

        status["start_hour"] = draws.integers(0, 23)
        clock = status["start_hour"][:, None] + np.arange(N_STEPS + 1)
        hours["demand_factor"] = _DAILY_CURVE[clock % 24]
        zones["base_mw"] /= hours["demand_factor"].max(axis=1)[:, None]  # the calm grid was sized for the peak

        untended = begin(world)
        is_pressing = untended.status["is_short"] | (untended.hours["overload_mw"][:, 0] > 0)
        hold_to_the_end(untended, no_orders(len(draws)))
        loss = 1 - untended.total("weighted_mw") / untended.total("weighted_demand_mw")
        return world, {
            "something is wrong at the start": is_pressing,
            "doing nothing loses load": loss >= self.calm.least_loss,
        }
