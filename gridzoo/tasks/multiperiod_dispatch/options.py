"""The options of generated days and of days on a case."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from gridzoo.core.errors import InputError
from gridzoo.data.profiles.loading import BUNDLED_PROFILES
from gridzoo.tasks.base import NamesFile
from gridzoo.tasks.single_period.case_instances import ProfileOptions


class RampOptions(ProfileOptions):
    profile: Annotated[Any, NamesFile(BUNDLED_PROFILES)] = None  # for a case with no series of its own
    score: bool = False  # solve each day on a case. A generated day always has a score
    # If above 0, the agent sees future loads through forecasts with this relative standard deviation.
    forecast_noise: float = Field(default=0.0, ge=0, le=0.5)

    @model_validator(mode="after")
    def _suit_the_case(self) -> Self:
        if self.case is None and (self.area or self.timezone or self.profile is not None):
            raise InputError("profile needs a case, since generated instances use no real days")
        if self.case is not None and self.forecast_noise:
            raise InputError("forecast_noise is for generated days: a case has the forecasts of its series or profile")
        return self

    @classmethod
    def has_slow_score(cls, options: dict[str, Any]) -> bool:
        return options.get("case") is not None
