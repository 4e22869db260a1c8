"""YAML as people expect it to be read."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from gridzoo.core.errors import InputError

MAX_CONFIG_BYTES = 1_000_000
MAX_DEPTH = 50
_TOO_DEEP = f"values are nested past the limit of {MAX_DEPTH} levels"


class _Extent(NamedTuple):
    """Of a value with its aliases written out."""

    characters: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Builds plain data only. Reads 3e-4 and 010 as decimal numbers and 1:30 as text. Refuses a repeated key."""

    def construct_document(self, node: yaml.Node) -> Any:
        _checked_extent(node, {})
        return super().construct_document(node)


def _checked_extent(node: yaml.Node, known: dict[yaml.Node, _Extent | None]) -> _Extent:
    """An alias, merged or not, is the node that it names, so each node is measured once."""
    if isinstance(node, yaml.ScalarNode):
        return _Extent(max(len(node.value), 1), 0)
    if node in known:
        extent = known[node]
        if extent is None:
            raise _fault("this value holds an alias of itself", node)
        return extent
    known[node] = None
    is_mapping = isinstance(node, yaml.MappingNode)
    children = [each for pair in node.value for each in pair] if is_mapping else node.value
    parts = [_checked_extent(child, known) for child in children]
    characters = 1 + sum(part.characters for part in parts)
    depth = 1 + max((part.depth for part in parts), default=0)
    if characters > MAX_CONFIG_BYTES:
        raise _fault(f"with its aliases written out, this is past the limit of {MAX_CONFIG_BYTES:,} characters", node)
    if depth > MAX_DEPTH:
        raise _fault(_TOO_DEEP, node)
    if is_mapping:
        _refuse_repeated(children[::2])
    extent = known[node] = _Extent(characters, depth)
    return extent


def _refuse_repeated(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise _fault(f"{key.value!r} is given twice", key)
            seen.add(key.value)


def _fault(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _whole_number(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    digits = node.value.replace("_", "")
    return int(digits) if digits.lstrip("+-").isdecimal() else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def parse_yaml(text: str | bytes, subject: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{subject}{line}: {error.problem}") from None
    except RecursionError:
        raise InputError(f"{subject}: {_TOO_DEEP}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{subject}: not readable as YAML: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: the file may hold at most {MAX_CONFIG_BYTES:,} bytes")
        content = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: the file must be a mapping of keys to values")
    return content
