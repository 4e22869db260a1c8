"""Real days of demand and renewables, each with its day-ahead forecast."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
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
        return Weather(
            loaded.date[::HOURS][kept], year["actual_mw"][kept].astype(float), year["day_ahead_mw"][kept].astype(float)
        )


def _of_profile(profile: Profile, split: Split) -> Weather:
    """What has no forecast is expected to repeat the day before."""
    date, first, count = np.unique(profile.date, return_index=True, return_counts=True)
    per_hour = 60 // profile.period_minutes
    is_whole = count == HOURS * per_hour
    periods = np.minimum(first[:, None] + np.arange(HOURS * per_hour), len(profile.date) - 1)

    def hourly(series: Floats) -> Floats:
        by_day = series[periods].reshape(len(date), HOURS, per_hour).mean(axis=2)
        return np.where(is_whole[:, None], by_day, np.nan)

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
    wanted = is_in_split & follows if needs_yesterday else is_in_split
    return _usable_days(Weather(date[wanted], actual[wanted], day_ahead[wanted]), is_whole[wanted], split)


def _usable_days(weather: Weather, is_whole: Bools, split: Split) -> Weather:
    """The others are counted in a warning, each under its first fault."""
    date, actual, day_ahead = weather
    kept = np.ones(len(date), dtype=bool)
    counts = []

    def leave_out(is_faulty: Bools | np.bool_, fault: str) -> None:
        if (kept & is_faulty).any():
            counts.append(f"{np.count_nonzero(kept & is_faulty)} with {fault}")
        kept[is_faulty] = False

    net_peak = (day_ahead[:, DEMAND] - day_ahead[:, RENEWABLES]).max(axis=1)
    leave_out(~is_whole, "a change of the clock")
    leave_out(np.isnan(actual + day_ahead).any(axis=(1, 2)), "gaps in wind, solar or the forecast")
    leave_out((np.abs(day_ahead[:, DEMAND] / actual[:, DEMAND] - 1) >= 0.5).any(axis=1), "a demand forecast 50% off")
    leave_out(net_peak < _LEAST_NET_SHARE * day_ahead[:, DEMAND].max(axis=1), "almost no net load")
    if not kept.any():
        cause = ", ".join(counts) or "where there is no forecast, a day needs the day before it"
        raise InputError(f"the profile's {split} split has no day to commit units for: {cause}")
    if counts:
        message = f"left out {np.count_nonzero(~kept)} of the {len(kept)} {split} days: {', '.join(counts)}"
        warnings.warn(message, DataWarning, stacklevel=2)
    return Weather(date[kept], actual[kept], day_ahead[kept])
