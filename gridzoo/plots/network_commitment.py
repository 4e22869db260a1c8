"""A day of commitment on a network, as far as it has been played."""

from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

from gridzoo.core.batch import concatenate
from gridzoo.plots.schedule import draw_schedule
from gridzoo.tasks.episode import Episode


def network_commitment(figure: Figure, episode: Episode) -> None:
    now = episode.now
    system = now.system
    hours = concatenate([now[:0], *(move.step.state for move in episode.moves)])
    on = np.tile(system.network.fleet.present, (len(episode.moves), 1))
    on[:, system.thermal] = hours.is_on
    horizon = system.days.horizon(int(now.day[0]), forecast=True)
    horizon.load_mw[: len(on)] = system.load_mw(now.day[0])[: len(on)]
    day = SimpleNamespace(
        horizon=horizon, on=on, dispatch_mw=hours.last.output_mw, stored_mwh=hours.stored_mwh, **vars(hours.last)
    )
    draw_schedule(figure, day)
    totals = f"{system.days.date[now.day[0]]}: cost {now.total_cost[0]:,.0f} $, {now.shed_mwh[0]:,.0f} MWh shed"
    figure.text(0.98, 0.97, totals, ha="right", va="top")
