"""Finding the JSON answer in whatever a model wrote, in time that grows only with its length."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

_OBJECT_START = re.compile(r'\{(?=\s*")')
# A quote opens a string only where JSON could have one, so that stray quotes in prose hide no braces.
_BRACE_OR_STRING = re.compile(r'[{}]|(?<=[{\[,:])\s*+"(?:[^"\\\n]++|\\.)*+"')


# Where an object starts and stops, and the objects directly inside it, which count if it is no JSON after all.
_Span = tuple[int, int, list[tuple[int, int]]]


def last_json_object(text: str, keys: Collection[str]) -> dict[str, Any] | None:
    """The last valid top-level JSON object that has one of `keys`."""
    could_have_key = _key_pattern(tuple(keys))
    if not could_have_key.search(text):
        return None
    for start, stop, inner in reversed(_outermost_objects(text)):
        if could_have_key.search(text, start, stop):  # far quicker than parsing it
            whole = _parsed(text[start:stop])
            parts = (_parsed(text[first:end]) for first, end in reversed(inner))
            for found in parts if whole is None else [whole]:
                if found and not found.keys().isdisjoint(keys):
                    return found
    return None


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=64)
def _key_pattern(keys: tuple[str, ...]) -> re.Pattern[str]:
    spellings = {json.dumps(key, ensure_ascii=is_escaped) for key in keys for is_escaped in (False, True)}
    return re.compile(rf"(?:{'|'.join(map(re.escape, sorted(spellings)))})\s*:")


def _outermost_objects(text: str) -> list[_Span]:
    """Matched braces that open as an object does, and lie in no other such pair. An unclosed brace holds nothing."""
    spans: list[_Span] = []
    opened: list[int] = []
    position = 0
    while first := _OBJECT_START.search(text, position):
        position = len(text)
        for token in _BRACE_OR_STRING.finditer(text, first.start()):
            if token[0] == "{":
                opened.append(token.start())
            elif token[0] == "}":
                start = opened.pop()
                if _OBJECT_START.match(text, start):
                    inner = []
                    while spans and spans[-1][0] > start:
                        inner.append(spans.pop()[:2])
                    spans.append((start, token.end(), inner[::-1]))
                if not opened:
                    position = token.end()
                    break
    return spans
