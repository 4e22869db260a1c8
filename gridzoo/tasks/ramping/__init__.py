"""The parts of MultiperiodDispatch: its days, its rules and its observation."""
