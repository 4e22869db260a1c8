"""Instances on a fixed case: a level of load from a real day, noise per bus, and jitter on the offers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.data.cases.loading import BUNDLED_CASES, Case, load_case
from gridzoo.data.profiles.loading import BUNDLED_PROFILES, load_profile
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.grid.reach import LOAD_HEADROOM, within_reach
from gridzoo.tasks.base import NamesFile, Options
from gridzoo.tasks.single_period.snapshot import Snapshot

MINIMUM_MARGIN = 1.05  # every unit is on, so the lightest load is lifted to this times their minimums
CHORDS = 3  # flat segments that stand for a curve where one cannot be shown


class ProfileOptions(Options):
    case: Annotated[Case | None, NamesFile(BUNDLED_CASES)] = None
    profile: Annotated[Any, NamesFile(BUNDLED_PROFILES)] = "gb"  # or a data frame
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


def reachable_units(case: Network, with_lines: bool = True) -> Fleet:
    """The units that can give or take power, with their real costs."""
    return within_reach(case, with_lines=with_lines).fleet[case.fleet.working_units()]


def sampling_units(case: Network) -> Fleet:
    """A rough fleet, whose merit order chooses the lines to monitor. It fixes the size of saved models' inputs."""
    fleet = case.fleet[case.fleet.working_units()]
    if not fleet.is_curved:
        return fleet
    reach_mw = np.where(fleet.quadratic_cost > 0, LOAD_HEADROOM * case.load_mw.sum(), np.inf)[:, None]
    chords = replace(fleet, segment_mw=np.minimum(fleet.segment_mw, reach_mw)).in_chords(CHORDS)
    chords.segment_mw[:, CHORDS - 1] += np.maximum(fleet.segment_mw - reach_mw, 0)[:, 0]
    return chords


class CaseSnapshots:
    """Draws snapshots on `options.case`, from the days of `options.split`."""

    def __init__(
        self, options: CaseOptions, units_of: Callable[[Network], Fleet] = reachable_units, min_jitter: float = 0.0
    ) -> None:
        assert options.case is not None
        self.case = case = load_case(options.case)
        stress = STRESS[options.difficulty]
        self._noise = stress.bus_noise
        self._jitter = max(stress.offer_jitter, min_jitter)
        self.network = replace(case.with_limits_scaled(stress.line_rating), reference_bus=0)
        if not case.fleet.range_mw.any():
            raise InputError(f"{case.name} has no unit whose output can vary, so there is nothing to dispatch")
        if case.load_mw.sum() <= 0:
            raise InputError(f"{case.name} has no load to serve")
        self.fleet = units_of(case)[None]
        profile = load_profile(options.profile, options.area, options.timezone)
        least_level = MINIMUM_MARGIN * self.fleet.pmin_mw.sum() / case.load_mw.sum()
        self.peak = max(stress.peak, min(least_level, 1.0))
        levels = self.peak * profile.lifted(profile.demand, least_level / self.peak)
        self.trough = levels.min()
        self._levels = levels[profile.in_split(options.split)]

    @property
    def fleet_shape(self) -> tuple[int, ...]:
        """Units, and segments of each."""
        return self.fleet.segment_mw.shape[1:]

    def draw_offers_and_loads(self, draws: Draws) -> tuple[Fleet, Floats]:
        level = self._levels[draws.integers(0, len(self._levels) - 1)]
        load_mw = draws.uniform(1 - self._noise, 1 + self._noise, self.network.n_buses)
        load_mw *= self.network.load_mw
        load_mw *= level[:, None]
        factor = draws.uniform(1 - self._jitter, 1 + self._jitter, self.fleet_shape[0])
        return self.fleet[np.zeros(len(draws), dtype=np.int64)].with_prices_scaled(factor), load_mw

    def draw(self, draws: Draws) -> Snapshot:
        return Snapshot.on(self.network, *self.draw_offers_and_loads(draws))

    def sample(self, count: int) -> Snapshot:
        """The same snapshots on every call, feasible or not."""
        return self.draw(Draws.named("sample", count).branch(np.arange(count)))
