"""Instances on a fixed case: a level of load from a real day, noise per bus, and jitter on the offers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.grid.cases import Case, load_case
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.grid.profiles import load_profile
from gridzoo.tasks.base import Options
from gridzoo.tasks.hour.scenario import Scenario

MINIMUM_MARGIN = 1.05  # every unit is on, so the lightest load is lifted to this times their minimums
_CHORDS = 3  # segments that stand for a quadratic cost


class ProfileOptions(Options):
    case: Case | None = None
    profile: Any = "gb"  # a bundled name, a CSV file or a data frame
    area: str | None = Field(default=None, coerce_numbers_to_str=True)
    timezone: str | None = None


class CaseOptions(ProfileOptions):
    @model_validator(mode="after")
    def _profile_needs_a_case(self) -> Self:
        if self.case is None and (
            self.area or self.timezone or not isinstance(self.profile, str) or self.profile != "gb"
        ):
            raise InputError("profile needs a case, since generated instances use no real days")
        return self


@dataclass(frozen=True)
class Stress:
    peak: float  # the profile's highest load, as a share of the case's own
    line_rating: float
    bus_noise: float  # each bus's load is within this share of its level
    offer_jitter: float


STRESS = {
    "easy": Stress(peak=0.85, line_rating=1.0, bus_noise=0.05, offer_jitter=0.0),
    "medium": Stress(peak=1.0, line_rating=1.0, bus_noise=0.10, offer_jitter=0.05),
    "hard": Stress(peak=1.1, line_rating=0.85, bus_noise=0.15, offer_jitter=0.15),
}


class CaseHours:
    """Draws scenarios on `options.case`, from the days of `options.split`."""

    def __init__(self, options: CaseOptions) -> None:
        assert options.case is not None
        case, self.stress = load_case(options.case), STRESS[options.difficulty]
        self.case = case
        self.network = replace(case.with_limits_scaled(self.stress.line_rating), reference_bus=0)
        self.fleet = _offers(case)
        profile = load_profile(options.profile, options.area, options.timezone)
        least_level = MINIMUM_MARGIN * self.fleet.pmin_mw.sum() / case.load_mw.sum()
        self.peak = max(self.stress.peak, min(least_level, 1.0))
        levels = self.peak * profile.lifted(profile.demand, least_level / self.peak)
        self.trough, self._levels = levels.min(), levels[profile.in_split(options.split)]

    @property
    def fleet_shape(self) -> tuple[int, ...]:
        """Units, and segments of each."""
        return self.fleet.segment_mw.shape[1:]

    def draw_offers_and_loads(self, draws: Draws) -> tuple[Fleet, Floats]:
        level = self._levels[draws.integers(0, len(self._levels) - 1)]
        noise, jitter = self.stress.bus_noise, self.stress.offer_jitter
        load_mw = draws.uniform(1 - noise, 1 + noise, self.network.n_buses)
        load_mw *= self.network.load_mw
        load_mw *= level[:, None]
        fleet = self.fleet[np.zeros(len(draws), dtype=np.int64)]
        return fleet.with_prices_scaled(draws.uniform(1 - jitter, 1 + jitter, self.fleet_shape[0])), load_mw

    def draw(self, draws: Draws) -> Scenario:
        return Scenario.on(self.network, *self.draw_offers_and_loads(draws))

    def sample(self, count: int) -> Scenario:
        """The same hours on every call, feasible or not."""
        return self.draw(Draws.named("sample", count).branch(np.arange(count)))


def _offers(case: Network) -> Fleet:
    """A batch of one, of the units that can give or take power, with chords for any quadratic cost."""
    working = case.fleet.working_units()
    fleet, quadratic_cost = case.fleet[working], case.quadratic_cost[working, None]
    if not fleet.range_mw.any():
        raise InputError(f"{case.name} has no unit whose output can vary, so there is nothing to dispatch")
    if case.load_mw.sum() <= 0:
        raise InputError(f"{case.name} has no load to serve")
    if quadratic_cost.any():
        # A curved unit's chords span what the load could ask of it, and the last goes on to its maximum.
        reach_mw = np.where(quadratic_cost > 0, 1.3 * case.load_mw.sum(), np.inf)
        segment_mw = np.minimum(fleet.segment_mw, reach_mw).repeat(_CHORDS, axis=1) / _CHORDS
        middle_mw = segment_mw.cumsum(axis=1) - segment_mw / 2
        price = fleet.segment_price.repeat(_CHORDS, axis=1) + 2 * quadratic_cost * middle_mw
        segment_mw[:, _CHORDS - 1] += np.maximum(fleet.segment_mw - reach_mw, 0)[:, 0]
        price = np.maximum.accumulate(price, axis=1)
        fleet = replace(fleet, segment_mw=segment_mw, segment_price=price)
    return fleet[None]
