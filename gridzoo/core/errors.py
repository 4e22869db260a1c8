"""Errors that name their cause in one line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

MAX_BATCH_GB = 16


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what and why."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


class DataWarning(UserWarning):
    """Part of the user's data was left out, or is not as they may expect."""


class SolverError(RuntimeError):
    """No engine could prove a problem optimal or infeasible."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name outside `known`, with its nearest match."""
    by_lower_case = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return InputError(f"unknown {kind} {name!r}: did you mean {by_lower_case[nearest[0]]!r}?")
    return InputError(f"unknown {kind} {name!r}: choose from {', '.join(list(by_lower_case.values())[:40])}")


def check_memory(n_bytes: int, subject: str) -> None:
    if n_bytes > MAX_BATCH_GB * 10**9:
        raise InputError(
            f"{subject} would take {n_bytes / 1e9:,.0f} GB, past the limit of {MAX_BATCH_GB} GB: use fewer"
        )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the line that fixes it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{error.name} is not installed: run `pip install 'gridzoo[{extra}]'`") from error


class Schema(BaseModel):
    """User input with known keys and finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys_and_stray_booleans(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise unknown_name("key", key, cls.model_fields)
            if isinstance(given[key], bool) and cls.model_fields[key].annotation is not bool:
                raise InputError(f"{key} cannot be true or false")
        return given


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: object, subject: str) -> Model:
    """`given` as a `model`, or its first fault as an `InputError` about `subject`."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(step) for step in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] != "value_error" and isinstance(fault["input"], str | float | None):
            message += f", not {fault['input']!r:.60}"
        raise InputError(": ".join(filter(None, [subject, place, message]))) from None
