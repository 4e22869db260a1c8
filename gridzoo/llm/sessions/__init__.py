"""The conversations of the tasks that take more than one reply."""
