"""EconomicDispatch's baselines. With no lines, merit order is the rule, and costs what the reference does."""

from gridzoo.tasks.single_period.baselines import merit_order, proportional, reference

BASELINES = {"proportional": proportional, "rule": merit_order, "reference": reference}
