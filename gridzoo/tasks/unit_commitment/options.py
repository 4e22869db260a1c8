"""UnitCommitment's options, which say where its days come from."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from gridzoo.core.errors import InputError
from gridzoo.data.profiles.loading import BUNDLED_PROFILES
from gridzoo.tasks.base import NamesFile, Options


class CommitmentOptions(Options):
    profile: Annotated[Any, NamesFile(BUNDLED_PROFILES)] = "rts_gmlc"  # or a data frame
    area: str | None = Field(default=None, coerce_numbers_to_str=True)
    timezone: str | None = None
    tasks: Annotated[Path | None, NamesFile()] = None  # published rows, in place of drawn days: all, in any split
    split_tasks: Annotated[Path | None, NamesFile()] = None  # the same, divided by date. `tasks` overrides it
    score: bool = False  # plan the reference of a day that has none stored

    @classmethod
    def for_training(cls, options: dict[str, Any]) -> dict[str, Any]:
        if not options.get("tasks"):
            return options
        return {key: value for key, value in options.items() if key != "tasks"} | {"split_tasks": options["tasks"]}

    @property
    def divides_rows(self) -> bool:
        return self.split_tasks is not None and "tasks" not in self.model_fields_set

    @property
    def rows_file(self) -> Path | None:
        return self.split_tasks if self.divides_rows else self.tasks

    @property
    def has_own_profile(self) -> bool:
        return not (isinstance(self.profile, str) and self.profile == "rts_gmlc") or bool(self.area or self.timezone)

    @model_validator(mode="after")
    def _one_source_of_days(self) -> Self:
        if self.rows_file and self.has_own_profile:
            raise InputError("give tasks or a profile, not both")
        return self
