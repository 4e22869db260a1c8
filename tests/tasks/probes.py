"""What the shared tests must be told of a task. One that is registered and is missing here fails them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridzoo.registry import short_name


def with_loads_scaled(instance, factor=50):
    return {
        key: (np.array(value) * factor).tolist() if key.startswith(("load", "demand")) else value
        for key, value in instance.items()
    }


class Probe(NamedTuple):
    # Gives an instance with another future, and how many steps pass before that may show. None if all is shown at once.
    other_future: Callable | None = None
    has_infeasible_actions: bool = True
    most_random_score: float = 0.75
    scored_options: dict | None = None  # under which it has a score, if not `score=True`
    is_scored_by_a_bound: bool = False  # which no play need reach
    has_few_instances: bool = False  # as it plays real days, whole
    variants: list[dict] | None = None  # in place of the usual ones, where those would be slow


def _repeated(key, periods, steps):
    return lambda instance: (instance | {key: instance[key][:periods] * 2}, steps)


def _units_fail(instance):
    return instance | {"generators": [{"fails_at": 6} | unit for unit in instance["generators"]]}, 5


_PROBES = {
    "EconomicDispatch": Probe(has_infeasible_actions=False, most_random_score=0.96),
    "DCOPF": Probe(),
    "N1Security": Probe(),
    "NodalPricing": Probe(has_infeasible_actions=False),
    "MultiperiodDispatch": Probe(_repeated("load_scale_by_hour", 12, steps=11)),  # on a case
    "UnitCommitment": Probe(_repeated("demand", 12, steps=3), scored_options={"split": "test"}),
    "NetworkCommitment": Probe(
        _repeated("load_mw", 12, steps=12),
        scored_options={"split": "test", "score": True},
        is_scored_by_a_bound=True,
        has_few_instances=True,
        variants=[{"difficulty": "hard"}, {"observation": "graph", "case": "case5_pjm"}],
    ),
    "EmergencyOps": Probe(_units_fail),
    "GenCoBidding": Probe(_repeated("load_mw", 24, steps=23), has_infeasible_actions=False, most_random_score=0.9),
}


def probe(env_id):
    assert short_name(env_id) in _PROBES, f"describe {env_id} in tests/tasks/probes.py"
    return _PROBES[short_name(env_id)]
