"""One model, its named constraints, the problems that list them, and the two engines that solve it."""
