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
from gridzoo.tasks.unit_commitment.day import DEMAND, Day
from gridzoo.tasks.unit_commitment.instances import RandomDays
from gridzoo.tasks.unit_commitment.planners import PLANNERS, Play, better_of, lower_bound, play_day, replaying
from gridzoo.tasks.unit_commitment.rows import FIXED_DAYS_FILE, World, day_of, world_of
from gridzoo.tasks.unit_commitment.rubric import grade_day
from gridzoo.tasks.unit_commitment.weather import load_weather

N_DAYS, _ROUNDS = 30, 5
MOST_NAIVE_SCORE, MOST_SHED_SHARE = 0.6, 0.01


def candidates() -> list[Day]:
    """Every test date in a shuffled order, and then each again with other fleets and trips."""
    days = RandomDays(load_weather("rts_gmlc", None, None, "test"), "RTS-GMLC", "medium")
    dates = np.tile(Draws.named("order of test dates", 1).uniform(0, 1, days.n_dates)[0].argsort(), _ROUNDS)
    return days.draw(Draws.named("fixed days", len(dates)).branch(np.arange(len(dates))), dates).split()


def hard_row(number: int, drawn: Day) -> dict[str, Any] | None:
    """The day with its references, if it is hard. Cheap tests come first."""
    world = world_of(drawn)
    day = day_of(World(**world))
    demand_mwh, plays = day.actual_mw[0, DEMAND].sum(), dict[str, Play]()
    plays["hindsight"] = play_day(day, PLANNERS["hindsight"])
    if plays["hindsight"]["shed_mwh"] > MOST_SHED_SHARE * demand_mwh:
        return None
    for name in ("nothing", "static"):
        plays[name] = play_day(day, PLANNERS[name])
        if plays[name]["shed_mwh"] < -np.log(MOST_NAIVE_SCORE) * 0.005 * demand_mwh:
            return None
    first_step = replaying(plays["static"]["actions"])  # the same MILP
    plays["rolling"] = play_day(day, lambda *now: (PLANNERS["rolling"] if now[1].hour[0] else first_step)(*now))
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
    return {"format": 1, "id": f"RTS-{world['date']}-c{number}", "world": world, "reference": reference}


def rebuild() -> None:
    warnings.filterwarnings("ignore", module="joblib")  # about the candidates that were not needed
    rows = in_parallel(hard_row, list(enumerate(candidates())), "candidate days")
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in islice(filter(None, rows), N_DAYS)]
    with replacing(FIXED_DAYS_FILE) as draft:
        draft.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    rebuild()
