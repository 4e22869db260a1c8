"""Which picture each task has."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from matplotlib.figure import Figure

from gridzoo.plots import commitment, dispatch, emergency, market, network_commitment
from gridzoo.plots.multiperiod_on_case import multiperiod_on_case
from gridzoo.tasks.base import Task
from gridzoo.tasks.economic_dispatch import EconomicDispatch
from gridzoo.tasks.emergency_ops import EmergencyOps
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.market.bidding import GenCoBidding
from gridzoo.tasks.market.task import GenCoMarket
from gridzoo.tasks.multiperiod_dispatch import MultiperiodDispatch
from gridzoo.tasks.multiperiod_dispatch.on_case.task import MultiperiodOnCase
from gridzoo.tasks.network_commitment import NetworkCommitment
from gridzoo.tasks.nodal_pricing import NodalPricing
from gridzoo.tasks.single_period.task import GridDispatch
from gridzoo.tasks.unit_commitment import UnitCommitment

Picture = Callable[[Figure, Episode], None]

_PICTURES: dict[type, Picture] = {
    EconomicDispatch: dispatch.economic_dispatch,
    GridDispatch: dispatch.grid_dispatch,
    MultiperiodDispatch: dispatch.multiperiod_dispatch,
    MultiperiodOnCase: multiperiod_on_case,
    NodalPricing: dispatch.nodal_pricing,
    UnitCommitment: commitment.unit_commitment,
    NetworkCommitment: network_commitment.network_commitment,
    EmergencyOps: emergency.emergency_ops,
    GenCoBidding: market.bidding,
    GenCoMarket: market.market,
}


def picture_of(task: Task[Any]) -> Picture | None:
    """A task from outside the package names its own."""
    if task.picture:
        return resolve_name(task.picture)
    return next((picture for kind, picture in _PICTURES.items() if isinstance(task, kind)), None)
