"""The weights of the score, and of the reward that follows it."""

RUBRIC = {"format": 0.10, "feasibility": 0.35, "optimality": 0.55}
COST_WEIGHT = 2.75  # what the score loses per unit of gap, near the optimum
FIRST_FAULT_PENALTY = 0.9  # what it loses by being infeasible
