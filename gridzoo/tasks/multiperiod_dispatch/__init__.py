"""MultiperiodDispatch: follow a day's load under ramp limits."""

from gridzoo.tasks.multiperiod_dispatch.task import MultiperiodDispatch

__all__ = ["MultiperiodDispatch"]
