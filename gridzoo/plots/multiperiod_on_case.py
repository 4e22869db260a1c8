"""A day of ramping on a case, so far."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gridzoo.core.batch import Bools, Floats
from gridzoo.grid.horizon import Horizon
from gridzoo.plots.schedule import draw_schedule
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.offers import marginal_cost
from gridzoo.tasks.multiperiod_dispatch.on_case.reference import true_horizon

_ABOVE_FLOOR_MW = 1e-3


class _Played(NamedTuple):
    horizon: Horizon
    on: Bools
    dispatch_mw: Floats
    storage_mw: Floats
    stored_mwh: Floats
    shed_mw: Floats
    flow_mw: Floats
    lmp: Floats


def multiperiod_on_case(figure: Figure, episode: Episode) -> None:
    system = episode.now.system
    network = system.network
    hours = [(move.before, move.step.state) for move in episode.moves]

    def by_hour(rows: list[Floats], width: int) -> Floats:
        return np.reshape(rows, (len(hours), width))

    power_mw = by_hour([after.power_mw for _, after in hours], len(system.bus))
    dispatch_mw = np.zeros((len(hours), network.n_units))
    dispatch_mw[:, system.unit_rows] = power_mw[:, system.units]
    played = _Played(
        horizon=true_horizon(episode.now.day),
        on=np.tile(network.fleet.present, (len(hours), 1)),
        dispatch_mw=dispatch_mw,
        storage_mw=power_mw[:, system.stores],
        stored_mwh=by_hour([after.stored_mwh for _, after in hours], len(network.storage)),
        shed_mw=by_hour([move.step.info["shed_mw"] for move in episode.moves], 1),
        flow_mw=by_hour([before.flow_and_shortage_mw(after.power_mw)[0] for before, after in hours], network.n_lines),
        lmp=by_hour([_dearest_taken(before, after.power_mw) for before, after in hours], network.n_buses),
    )
    draw_schedule(figure, played)


def _dearest_taken(state: CaseState, power_mw: Floats) -> Floats:
    """(buses,): no market clears here, so each island's price is its dearest offer above a unit's floor."""
    system = state.system
    output_mw = power_mw[:, system.units]
    price = marginal_cost(system, output_mw[..., None], system.price_rise(state.periods))[0, :, 0]
    is_taken = (output_mw > state.low_mw[:, system.units] + _ABOVE_FLOOR_MW)[0]
    dearest = np.zeros(system.n_islands)
    np.maximum.at(dearest, system.island[system.units], price * is_taken)
    return dearest[system.network.island]
