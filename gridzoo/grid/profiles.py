"""Real days of demand, and their division into training, validation and test days."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.cases import DATA_FOLDER

Split = Literal["train", "val", "test"]
BundledProfile = Literal["gb", "rts_gmlc"]

_SPLIT_CYCLE = np.array(["train"] * 4 + ["val"] + ["train"] * 4 + ["test"])
_DAYS_PER_BLOCK = 7


@dataclass(frozen=True, eq=False)
class Profile:
    """Whole days, in order of date."""

    date: np.ndarray  # (days,) datetime64[D]
    demand_share: Floats  # (days, periods), of the highest period of all

    def days(self, split: Split) -> Ints:
        """Blocks of seven days take turns, so that each split sees every season and weekday."""
        block = np.arange(len(self.date)) // _DAYS_PER_BLOCK
        return np.flatnonzero(_SPLIT_CYCLE[block % len(_SPLIT_CYCLE)] == split)


@cache
def load_profile(name: BundledProfile) -> Profile:
    with np.load(DATA_FOLDER / f"{name}.npz") as arrays:
        return Profile(arrays["date"], arrays["demand_share"].astype(np.float64))
