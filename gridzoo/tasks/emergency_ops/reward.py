"""What a step earns, under each of the two rewards, and what `info` says of it."""

from typing import NamedTuple

import numpy as np

from gridzoo.core.compiled import in_place, inlined
from gridzoo.tasks.emergency_ops.system import CRITICAL, PowerSystem, Records, record


class RewardWeights(NamedTuple):
    """Of the parts of the `operator` reward."""

    served: float = 0.4
    lit: float = 0.3
    thrift: float = 0.2
    alerts: float = 0.1


WEIGHTS = RewardWeights()
INFO_KEYS = ("cost", "shed_mw", "refused", *WEIGHTS._fields)
_OUTCOME = record(reals="operator energy cost shed_mw served lit thrift alerts", flags="refused done")
_THRIFT_SLOPE = 5  # a step that spends a fifth of the budget earns no `thrift`
# Of the `energy` reward, for an overdraft or a dark critical zone, as a share of the whole emergency's weighted demand.
# Either voids the score, and this is about what lies between doing nothing and the reference.
VOID_PENALTY = 0.5


def outcome_of(before: PowerSystem, after: PowerSystem) -> Records:
    """(batch,) records of each reward, of `INFO_KEYS` and of `done`."""
    outcomes = np.zeros(len(after), _OUTCOME)
    _judge(outcomes, after.status, after.hours, before.zones, after.zones)
    return outcomes


@in_place
def _judge(outcomes: Records, statuses: Records, hours: Records, zones_before: Records, zones: Records) -> None:
    for row, outcome in enumerate(outcomes):
        status = statuses[row]
        hour = hours[row, status.step]
        outcome.served = hour.served_mw / hour.demand_mw
        outcome.lit = 1 - status.dark_share
        outcome.thrift = max(0.0, 1 - _THRIFT_SLOPE * status.last_price / status.budget)
        outcome.alerts = status.acknowledged_share
        outcome.operator = (
            WEIGHTS.served * outcome.served
            + WEIGHTS.lit * outcome.lit
            + WEIGHTS.thrift * outcome.thrift
            + WEIGHTS.alerts * outcome.alerts
        )
        outcome.energy = _energy_reward(status, hours[row], zones_before[row], zones[row])
        outcome.shed_mw = max(hour.demand_mw - hour.served_mw, 0.0)
        outcome.cost = outcome.shed_mw + hour.overload_mw
        outcome.refused = status.refusal > 0
        outcome.done = status.step == hours.shape[1] - 1


@inlined
def _energy_reward(status: Records, hours: Records, zones_before: Records, zones: Records) -> float:
    """In mean hours of weighted demand, so that a MWh counts the same whenever it is lost, as it does in the score."""
    now = hours[status.step]
    all_factors = 0.0
    for hour in hours[1:]:
        all_factors += hour.demand_factor
    lost_share = (1 - now.weighted_mw / now.weighted_demand_mw) * now.demand_factor / all_factors
    if status.spent - status.last_price <= status.budget < status.spent:
        lost_share += VOID_PENALTY
    for index, zone in enumerate(zones):
        if zone.weight == CRITICAL and zone.is_dark and zones_before[index].last_dark_at < 1:
            lost_share += VOID_PENALTY
    return -lost_share * (len(hours) - 1)
