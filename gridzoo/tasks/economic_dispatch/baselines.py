"""EconomicDispatch's baselines. With no lines, merit order is the reference."""

from gridzoo.tasks.single_period.baselines import proportional, reference

BASELINES = {"proportional": proportional, "reference": reference}
