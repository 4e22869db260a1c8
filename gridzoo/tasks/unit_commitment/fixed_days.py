"""Rebuilds the fixed test days, with every baseline's orders and a lower bound. It takes about an hour of one core.

python -m gridzoo.tasks.unit_commitment.fixed_days
"""

import gzip
import json
import warnings
from itertools import islice
from typing import Any

import numpy as np

from gridzoo.core.draws import Draws
from gridzoo.core.paths import replacing
from gridzoo.core.progress import in_parallel
from gridzoo.tasks.unit_commitment.day import DEMAND, CommitmentDay
from gridzoo.tasks.unit_commitment.instances import RandomDays
from gridzoo.tasks.unit_commitment.options import CommitmentOptions
from gridzoo.tasks.unit_commitment.planners import PLANNERS, better_of, lower_bound, play_day
from gridzoo.tasks.unit_commitment.rows import FIXED_DAYS_FILE, CommitmentInstance, day_of, instance_of
from gridzoo.tasks.unit_commitment.rubric import SHED_SCALE, grade_day

N_DAYS = 30
_ROUNDS = 5
MOST_NAIVE_SCORE = 0.6
MOST_SHED_SHARE = 0.01


def candidates() -> list[CommitmentDay]:
    """Every test date in a shuffled order, and then each again with other fleets and trips."""
    days = RandomDays(CommitmentOptions(split="test"))
    dates = np.tile(Draws.named("order of test dates", 1).uniform(0, 1, len(days.weather.date))[0].argsort(), _ROUNDS)
    return days.draw(Draws.named("fixed days", len(dates)).branch(np.arange(len(dates))), dates).split()


def hard_row(number: int, drawn: CommitmentDay) -> dict[str, Any] | None:
    """The day with its references, if it is hard. Cheap tests come first."""
    instance = instance_of(drawn)
    day = day_of(CommitmentInstance(**instance))
    demand_mwh = day.actual_mw[0, DEMAND].sum()
    plays = {"hindsight": play_day(day, PLANNERS["hindsight"])}
    if plays["hindsight"]["shed_mwh"] > MOST_SHED_SHARE * demand_mwh:
        return None
    for name in ("nothing", "static"):
        plays[name] = play_day(day, PLANNERS[name])
        if plays[name]["shed_mwh"] < -np.log(MOST_NAIVE_SCORE) * SHED_SCALE * demand_mwh:
            return None
    first_orders = plays["static"]["actions"][0]["actions"]  # from the same MILP as the rolling planner's
    plays["rolling"] = play_day(day, lambda _, now: PLANNERS["rolling"](day, now) if now.hour[0] else first_orders)
    plays["rolling2"] = play_day(day, PLANNERS["rolling2"])
    reference = better_of(plays["rolling"], plays["rolling2"])
    naive_scores = [
        grade_day(plays[name]["cost"], plays[name]["shed_mwh"], reference["cost"], reference["shed_mwh"], demand_mwh)
        for name in ("nothing", "static")
    ]
    if reference["shed_mwh"] > MOST_SHED_SHARE * demand_mwh or any(s["score"] > MOST_NAIVE_SCORE for s in naive_scores):
        return None
    plays["myopic"] = play_day(day, PLANNERS["myopic"])
    reference |= {"demand_mwh": round(demand_mwh, 1), "lower_bound": lower_bound(day), "baselines": plays}
    return {"format": 1, "id": f"RTS-{instance['date']}-c{number}", "world": instance, "reference": reference}


def rebuild() -> None:
    warnings.filterwarnings("ignore", module="joblib")  # about the candidates that were not needed
    rows = in_parallel(hard_row, list(enumerate(candidates())), "candidate days")
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in islice(filter(None, rows), N_DAYS)]
    with replacing(FIXED_DAYS_FILE) as draft:
        draft.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    rebuild()
