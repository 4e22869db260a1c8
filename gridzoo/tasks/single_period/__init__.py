"""What the tasks on one hour of a grid share: its instances, its observation and its text."""
