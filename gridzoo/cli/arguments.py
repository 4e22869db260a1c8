"""What the commands share."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from gridzoo.core.errors import InputError
from gridzoo.core.paths import user_path
from gridzoo.registry import own_module

Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="May be repeated.")]
Env = Annotated[str, typer.Argument(help="An id, or a short name such as DCOPF.")]
Seed = Annotated[int, typer.Option(min=0, max=2**62)]
OnePolicy = Annotated[str | None, typer.Option(help="A baseline, a run or module:attribute. Default: the reference.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def parsed(settings: list[str] | None) -> dict[str, Any]:
    from gridzoo.core.yaml_files import parse_yaml

    values = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {setting!r}")
        is_file = Path(value).suffix and user_path(value).exists()
        values[key.strip()] = value if is_file else parse_yaml(value, f"--set {key}")
    return values


def imported(policy: str | None) -> Any:
    """What "module:attribute" names. Any other policy passes through. Only a command line can ask for this."""
    if not (policy and re.fullmatch(r"\w[\w.]*:\w[\w.]*", policy)) or user_path(policy).exists():
        return policy
    module, _, attribute = policy.partition(":")
    home = own_module(module, "--policy")
    try:
        return attrgetter(attribute)(home)
    except AttributeError as error:
        raise InputError(f"--policy: {error}") from None


@contextmanager
def resumable(how: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"gridzoo: stopped. To go on, {how}", file=sys.stderr)
        raise typer.Exit(130) from None
