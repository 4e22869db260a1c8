"""What the commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from gridzoo.core.errors import InputError
from gridzoo.core.paths import user_path

Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="May be repeated.")]
Env = Annotated[str, typer.Argument(help="An id, or a short name such as DCOPF.")]
Seed = Annotated[int, typer.Option(min=0, max=2**62)]
OnePolicy = Annotated[str | None, typer.Option(help="A baseline or a run folder. Default: the reference.")]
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


@contextmanager
def resumable(how: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"gridzoo: stopped. To go on, {how}", file=sys.stderr)
        raise typer.Exit(130) from None
