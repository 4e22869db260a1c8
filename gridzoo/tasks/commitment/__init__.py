"""The parts of UnitCommitment."""
