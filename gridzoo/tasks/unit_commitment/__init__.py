"""UnitCommitment: start and stop plants through a day of forecast errors and breakdowns."""

from gridzoo.tasks.unit_commitment.task import UnitCommitment

__all__ = ["UnitCommitment"]
