"""Finding profiles: bundled ones by name, and a user's own by path or as a data frame."""

import os
from functools import cache
from typing import Any

import numpy as np

from gridzoo.core.errors import InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.profiles.profile import MINUTES_PER_DAY, Profile

BUNDLED_PROFILES = ("gb", "rts_gmlc")


def load_profile(profile: Any, area: str | None = None, timezone: str | None = None) -> Profile:
    """A bundled name, the path of a file, or a data frame. A `Profile` passes through."""
    is_bundled = isinstance(profile, str) and profile in BUNDLED_PROFILES
    if is_bundled or isinstance(profile, Profile):
        if area is not None or timezone is not None:
            raise InputError("area and timezone apply only to a profile of your own")
        return _bundled(profile) if is_bundled else profile
    if isinstance(profile, str | os.PathLike):
        path = user_path(profile)
        if not path.suffix and len(path.parts) == 1 and not path.exists():
            raise unknown_name("profile", str(profile), BUNDLED_PROFILES)
    from gridzoo.data.profiles.reader import own_profile  # pandas is slow to import

    return own_profile(profile, area, timezone)


@cache
def _bundled(name: str) -> Profile:
    with np.load(DATA_FOLDER / f"{name}.npz") as arrays:
        demand = arrays["demand_share"].astype(np.float64)  # (days, periods)
        date = arrays["date"].repeat(demand.shape[1])
    period_minutes = MINUTES_PER_DAY // demand.shape[1]
    minute_of_day = period_minutes * np.arange(demand.size) % MINUTES_PER_DAY
    minute = MINUTES_PER_DAY * date.astype(np.int64) + minute_of_day
    return Profile(period_minutes, minute, date, minute_of_day, demand.ravel())
