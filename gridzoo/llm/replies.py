"""Finding the JSON answer in whatever a model wrote, in time that grows only with its length."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

_OBJECT_START = re.compile(r'\{(?=\s*")')
# A quote opens a string only where JSON could have one, so that stray quotes in prose hide no braces.
_BRACE_OR_STRING = re.compile(r'[{}]|(?<=[{\[,:])\s*+"(?:[^"\\\n]++|\\.)*+"')


def last_json_object(text: str, keys: Collection[str]) -> dict[str, Any] | None:
    """The last valid top-level JSON object that has one of `keys`."""
    could_have_key = _key_pattern(tuple(keys))
    for start, stop in reversed(_outermost_braces(text)):
        if not could_have_key.search(text, start, stop):  # far quicker than parsing it
            continue
        try:
            found = json.loads(text[start:stop])
        except (ValueError, RecursionError):
            continue
        if not found.keys().isdisjoint(keys):
            return found
    return None


@lru_cache(maxsize=64)
def _key_pattern(keys: tuple[str, ...]) -> re.Pattern[str]:
    spellings = {json.dumps(key, ensure_ascii=is_escaped) for key in keys for is_escaped in (False, True)}
    return re.compile(rf"(?:{'|'.join(map(re.escape, sorted(spellings)))})\s*:")


def _outermost_braces(text: str) -> list[tuple[int, int]]:
    """The spans of matched braces that no other matched pair holds. A brace that is never closed holds nothing."""
    spans: list[tuple[int, int]] = []
    position = 0
    while first := _OBJECT_START.search(text, position):
        opened, position = [], len(text)
        for token in _BRACE_OR_STRING.finditer(text, first.start()):
            if token[0] == "{":
                opened.append(token.start())
            elif token[0] == "}":
                start = opened.pop()
                while spans and spans[-1][0] > start:
                    spans.pop()
                if _OBJECT_START.match(text, start):
                    spans.append((start, token.end()))
                if not opened:
                    position = token.end()
                    break
    return spans
