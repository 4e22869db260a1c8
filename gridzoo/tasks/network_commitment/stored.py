"""What is stored for the default case: tuned numbers, bounds for `val` and `test`, and the planners' test days.

`tests/benchmarks/network_commitment.py` writes it.
"""

import gzip
import json
from functools import cache
from typing import Any

import numpy as np

from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.tasks.network_commitment.instances import start_of
from gridzoo.tasks.network_commitment.planners import day_key
from gridzoo.tasks.network_commitment.system import System

STORE = DATA_FOLDER / "network_commitment.json.gz"


@cache
def read_store() -> dict[str, Any]:
    """By difficulty: "tuned" numbers by baseline, and by date the "days", each with its "bound" and any plans."""
    return json.loads(gzip.decompress(STORE.read_bytes()))


def recall(system: System, stored: dict[str, Any]) -> None:
    system.tuned.update(stored["tuned"])
    dates = np.array(list(stored["days"]), dtype=system.days.date.dtype)
    start = start_of(system, np.searchsorted(system.days.date, dates))
    for row, day in enumerate(stored["days"].values()):
        for name, value in day.items():
            system.known[day_key(start, row, name)] = value if name == "bound" else np.array(value, dtype=np.int8)
