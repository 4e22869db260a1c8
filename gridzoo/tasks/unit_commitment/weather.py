"""Real days of demand and renewables, each with its day-ahead forecast."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.profiles.loading import load_profile
from gridzoo.data.profiles.profile import Profile
from gridzoo.data.splits import Split
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, RENEWABLES

_LEAST_NET_SHARE = 0.2  # of the peak demand; the fleet is sized by the net load, so there must be one


class Weather(NamedTuple):
    """In any unit of power, since each day is scaled to its fleet."""

    date: np.ndarray  # (days,)
    actual: Floats  # (days, 2, hours)
    day_ahead: Floats


def load_weather(profile: Any, area: str | None, timezone: str | None, split: Split) -> Weather:
    """The days of `split`. The bundled RTS-GMLC year has forecasts of its renewables too."""
    loaded = load_profile(profile, area, timezone)
    if not (isinstance(profile, str) and profile == "rts_gmlc"):
        return _of_profile(loaded, split)
    kept = loaded.in_split(split)[::HOURS]
    with np.load(DATA_FOLDER / "rts_gmlc_weather.npz") as year:
        return Weather(loaded.date[::HOURS][kept], year["actual_mw"][kept] * 1.0, year["day_ahead_mw"][kept] * 1.0)


def _of_profile(profile: Profile, split: Split) -> Weather:
    """What has no forecast is expected to repeat the day before."""
    date, first, count = np.unique(profile.date, return_index=True, return_counts=True)
    per_hour = 60 // profile.period_minutes
    periods = np.minimum(first[:, None] + np.arange(HOURS * per_hour), len(profile.date) - 1)

    def hourly(series: Floats) -> Floats:
        by_day = series[periods].reshape(len(date), HOURS, per_hour).mean(axis=2)
        return np.where((count == HOURS * per_hour)[:, None], by_day, np.nan)

    sources = [series.clip(0) for series in (profile.wind, profile.solar) if series is not None]
    actual = np.stack([hourly(profile.demand), hourly(sum(sources, 0 * profile.demand))], axis=1)
    is_in_split = profile.in_split(split)[first]
    follows = np.append(False, np.diff(date) == np.timedelta64(1, "D"))
    follows_in_split = follows & np.roll(is_in_split, 1)
    follows = follows_in_split if (follows_in_split & is_in_split).any() else follows  # a short profile has none
    day_ahead = np.where(follows[:, None, None], np.roll(actual, 1, axis=0), np.nan)
    if profile.forecast is not None:
        day_ahead[:, DEMAND] = hourly(profile.forecast)
    if not sources:
        day_ahead[:, RENEWABLES] = 0
    needs_yesterday = profile.forecast is None or bool(sources)
    wanted = is_in_split & (follows | (not needs_yesterday))
    net_peak = (day_ahead[:, DEMAND] - day_ahead[:, RENEWABLES]).max(axis=1)
    faults = {
        "a change of the clock": count != HOURS * per_hour,
        "gaps in wind, solar or the forecast": np.isnan(actual + day_ahead).any(axis=(1, 2)),
        "a demand forecast 50% off": (np.abs(day_ahead[:, DEMAND] / actual[:, DEMAND] - 1) >= 0.5).any(axis=1),
        "almost no net load": net_peak < _LEAST_NET_SHARE * day_ahead[:, DEMAND].max(axis=1),
    }
    kept, counts = wanted.copy(), []
    for name, is_faulty in faults.items():
        counts += [f"{np.count_nonzero(kept & is_faulty)} with {name}"] * bool((kept & is_faulty).any())
        kept &= ~is_faulty
    if not kept.any():
        cause = ", ".join(counts) or "where there is no forecast, a day needs the day before it"
        raise InputError(f"the profile's {split} split has no day to commit units for: {cause}")
    if counts:
        message = f"left out {wanted.sum() - kept.sum()} of the {wanted.sum()} {split} days: {', '.join(counts)}"
        warnings.warn(message, DataWarning, stacklevel=2)
    return Weather(date[kept], actual[kept], day_ahead[kept])
