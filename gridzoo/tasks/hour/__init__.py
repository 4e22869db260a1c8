"""One hour on a grid: where it comes from, how it is written down, and what an agent sees of it."""
