"""EconomicDispatch: meet one load at least cost, with no network."""

from gridzoo.tasks.economic_dispatch.task import EconomicDispatch

__all__ = ["EconomicDispatch"]
