"""The parts of EmergencyOps."""
