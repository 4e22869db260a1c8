"""EmergencyOps: stop a cascade, and keep the zones that matter lit."""

from gridzoo.tasks.emergency_ops.task import EmergencyOps

__all__ = ["EmergencyOps"]
