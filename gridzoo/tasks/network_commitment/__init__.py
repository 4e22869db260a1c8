"""NetworkCommitment: start and stop the units of a real grid, hour by hour, before the weather is known."""

from gridzoo.tasks.network_commitment.task import NetworkCommitment

__all__ = ["NetworkCommitment"]
