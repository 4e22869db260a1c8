"""One bounded LP, its two engines, and the grid problems that are rows of it."""
