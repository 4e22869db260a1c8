"""Instances on a fixed case: a level of load from a real day, noise per bus, and jitter on the offers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.data.cases.loading import BUNDLED_CASES, load_case
from gridzoo.data.profiles.loading import BUNDLED_PROFILES, load_profile
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.grid.one_period import plain_network
from gridzoo.grid.reach import LOAD_HEADROOM, within_reach
from gridzoo.tasks.base import NamesFile, Options
from gridzoo.tasks.single_period import tightening
from gridzoo.tasks.single_period.minimums import MINIMUM_MARGIN, minimum_notes, minimum_scale, with_minimums_scaled
from gridzoo.tasks.single_period.snapshot import Snapshot

CHORDS = 3  # flat segments that stand for a curve where one cannot be shown


class ProfileOptions(Options):
    case: Annotated[Any, NamesFile(BUNDLED_CASES)] = None  # what `load_case` takes, or a list of those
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


def _sampling_units(case: Network) -> Fleet:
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
        self.case = case = plain_network(load_case(options.case))
        stress = STRESS[options.difficulty]
        self._noise = stress.bus_noise
        self._jitter = max(stress.offer_jitter, min_jitter)
        self.network = replace(case.with_limits_scaled(stress.line_rating), reference_bus=0)
        if not case.fleet.range_mw.any():
            raise InputError(f"{case.name} has no unit whose output can vary, so there is nothing to dispatch")
        if case.load_mw.sum() <= 0:
            raise InputError(f"{case.name} has no load to serve")
        self.profile = profile = load_profile(options.profile, options.area, options.timezone)
        self._minimum_scale = minimum_scale(case.fleet.pmin_mw, stress.peak * case.load_mw.sum(), profile)
        self.fleet = units_of(with_minimums_scaled(case, self._minimum_scale))[None]
        self.tightened_lines: list[int] = []
        self.train_levels = stress.peak * profile.demand[profile.in_split("train")]
        self._levels = stress.peak * profile.demand[profile.in_split(options.split)]

    @property
    def fleet_shape(self) -> tuple[int, ...]:
        """Units, and segments of each."""
        return self.fleet.segment_mw.shape[1:]

    def congest(self, limits_of: tightening.LimitsOf, playable: tightening.Playable) -> None:
        """Tighten lines, if need be, until merit order breaks a limit in most of the playable `train` hours."""
        loose = self.network
        self.network = tightening.congested(loose, self.sample(tightening.SAMPLE_HOURS), limits_of, playable)
        self.tightened_lines = tightening.tightened_lines(loose, self.network)

    def notes(self) -> dict[str, Any]:
        """How it departs from the case and the difficulty's `Stress`."""
        tightened = {"tightened_lines": self.tightened_lines} if self.tightened_lines else {}
        return minimum_notes(self._minimum_scale) | tightened

    def draw_offers_and_loads(self, draws: Draws) -> tuple[Fleet, Floats]:
        return self._offers_and_loads(draws, self.fleet, self._levels)

    def draw(self, draws: Draws) -> Snapshot:
        return Snapshot.on(self.network, *self.draw_offers_and_loads(draws))

    def sample(self, count: int) -> Snapshot:
        """The same `train` hours on every call and in every split, feasible or not."""
        return self._sample(count, self.fleet, self.train_levels)

    @classmethod
    def monitoring_sample(cls, case: Network, count: int) -> Snapshot:
        """The hours that choose a case's monitored lines, whatever the options. They fix the size of models' inputs.

        Units keep their minimums, and the levels of load are squeezed towards the peak until they lie above those.
        """
        hard = cls(CaseOptions(case=case, difficulty="hard"))
        fleet = _sampling_units(case)[None]
        peak = STRESS["hard"].peak
        share = hard.profile.demand
        least_share = min(MINIMUM_MARGIN * fleet.pmin_mw.sum() / case.load_mw.sum() / peak, 1.0)
        if least_share > share.min():
            share = 1 - (1 - share) * (1 - least_share) / (1 - share.min())
        return hard._sample(count, fleet, peak * share[hard.profile.in_split("train")])

    def _sample(self, count: int, fleet: Fleet, levels: Floats) -> Snapshot:
        draws = Draws.named("sample", count).branch(np.arange(count))
        return Snapshot.on(self.network, *self._offers_and_loads(draws, fleet, levels))

    def _offers_and_loads(self, draws: Draws, fleet: Fleet, levels: Floats) -> tuple[Fleet, Floats]:
        level = levels[draws.integers(0, len(levels) - 1)]
        load_mw = draws.uniform(1 - self._noise, 1 + self._noise, self.network.n_buses)
        load_mw *= self.network.load_mw
        load_mw *= level[:, None]
        factor = draws.uniform(1 - self._jitter, 1 + self._jitter, self.fleet_shape[0])
        return fleet[np.zeros(len(draws), dtype=np.int64)].with_prices_scaled(factor), load_mw
