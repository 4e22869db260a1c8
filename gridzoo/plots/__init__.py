"""Pictures of episodes, and the figures of a report."""
