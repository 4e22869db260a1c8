"""Chat completions as servers really write them, and messages as the strictest of them takes them back."""

import json
import re
import secrets
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from gridzoo.llm.session import Message

_NOT_IN_A_NAME = re.compile(r"[^\w-]", re.ASCII)
_LONGEST_NAME = 64


def _arguments_as_text(given: Any) -> str:
    return given if isinstance(given, str) else json.dumps(given or {})


def _content_as_text(content: Any) -> Any:
    """Some servers send a list of parts, of which those of type text are the reply."""
    if not isinstance(content, list):
        return content or ""
    return "".join(
        str(part.get("text", "")) for part in content if isinstance(part, dict) and part.get("type") == "text"
    )


class _Open(BaseModel, extra="allow"):
    """Other keys, such as a model's signed reasoning, go back to it as they came."""


class _Function(_Open):
    name: Annotated[str, BeforeValidator(lambda given: str(given or ""))] = ""
    arguments: Annotated[str, BeforeValidator(_arguments_as_text)] = "{}"


class _Call(_Open):
    id: Annotated[str, BeforeValidator(lambda given: given or secrets.token_hex(8))] = Field("", validate_default=True)
    type: str = "function"
    function: _Function = _Function()


class Said(_Open):
    content: Annotated[str, BeforeValidator(_content_as_text)] = ""
    tool_calls: Annotated[list[_Call] | None, BeforeValidator(lambda given: given or None)] = None


class Choice(_Open):
    message: Said = Said()
    finish_reason: str | None = None
    native_finish_reason: Any = None  # the provider's own, from a router


class _Usage(BaseModel):
    completion_tokens: float | None = None


class Completion(_Open):
    choices: list[Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def n_tokens(self) -> float:
        return (self.usage and self.usage.completion_tokens) or 0


def sendable(messages: list[Message]) -> list[Message]:
    """Servers refuse a history that holds an empty reply, a malformed tool call or broken Unicode."""
    mended = [_mended(message) if message["role"] == "assistant" else message for message in messages]
    return json.loads(json.dumps(mended, ensure_ascii=False).encode(errors="replace"))


def _mended(said: Message) -> Message:
    if calls := said.get("tool_calls"):
        return said | {"tool_calls": [call | {"function": _mended_function(call["function"])} for call in calls]}
    return said if said["content"].strip() else said | {"content": "(no reply)"}


def _mended_function(function: dict[str, Any]) -> dict[str, Any]:
    name = _NOT_IN_A_NAME.sub("_", function["name"])[:_LONGEST_NAME] or "_"
    arguments = function["arguments"] if _is_strict_object(function["arguments"]) else "{}"
    return function | {"name": name, "arguments": arguments}


def _is_strict_object(text: str) -> bool:
    """Python's own parser also takes NaN, 1e999 and half of a surrogate pair."""
    try:
        parsed = json.loads(text)
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return False
    return isinstance(parsed, dict)


def control_for(messages: list[Message]) -> list[Message]:
    """A short conversation in the form of the last exchange, with none of the model's words."""
    question = {"role": "user", "content": "Reply with OK."}
    said = next((message for message in reversed(messages) if message["role"] == "assistant"), None)
    if said is None:
        return [question]
    plain = said | dict.fromkeys(said.keys() & {"content", "reasoning", "reasoning_content"}, "OK")
    if not said.get("tool_calls"):
        return [question, plain, question]
    call = said["tool_calls"][0] | {"function": {"name": "ok", "arguments": "{}"}}
    return [question, plain | {"tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": "OK"}]
