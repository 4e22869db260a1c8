"""The division of days into those for training, validation and test."""

from typing import Literal

import numpy as np

from gridzoo.core.batch import Bools
from gridzoo.core.errors import InputError

Split = Literal["train", "val", "test"]

_SPLIT_CYCLE = np.array(["train"] * 4 + ["val"] + ["train"] * 4 + ["test"])
_MOST_DAYS_PER_BLOCK = 7


def days_in_split(date: np.ndarray, split: Split, subject: str) -> Bools:
    """Blocks of up to seven days take turns, so that each split sees every season and weekday."""
    days, day = np.unique(date, return_inverse=True)
    if len(days) >= len(_SPLIT_CYCLE):
        block = day // min(_MOST_DAYS_PER_BLOCK, len(days) // len(_SPLIT_CYCLE))
        return _SPLIT_CYCLE[block % len(_SPLIT_CYCLE)] == split
    if len(days) < 3 and split != "train":
        raise InputError(f"{subject} has {len(days)} whole days, and needs 3 to have a {split} split")
    held_out = ["val", "test"] if len(days) >= 3 else []
    return np.array(["train"] * (len(days) - len(held_out)) + held_out)[day] == split
