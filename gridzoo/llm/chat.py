"""A session played by a model behind an OpenAI-compatible endpoint."""

import asyncio
import json
import re
import secrets
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from gridzoo.core.errors import needs_extra, validated
from gridzoo.llm.session import Message, Session

with needs_extra("llm"):
    import openai

_TOO_LONG = re.compile(r"context[ _](length|window|size)|too long|too many tokens", re.IGNORECASE)


class _Open(BaseModel, extra="allow"):
    """Other keys, such as a model's signed reasoning, go back to it as they came."""


class _Function(_Open):
    name: str
    arguments: Annotated[
        str, BeforeValidator(lambda given: given if isinstance(given, str) else json.dumps(given or {}))
    ] = "{}"


class _Call(_Open):
    id: Annotated[str, BeforeValidator(lambda given: given or secrets.token_hex(8))] = Field("", validate_default=True)
    type: str = "function"
    function: _Function


def _as_text(content: Any) -> Any:
    """Some servers send a list of parts, of which those of type text are the reply."""
    if not isinstance(content, list):
        return content or ""
    return "".join(
        str(part.get("text", "")) for part in content if isinstance(part, dict) and part.get("type") == "text"
    )


class _Said(_Open):
    content: Annotated[str, BeforeValidator(_as_text)] = ""
    tool_calls: Annotated[list[_Call] | None, BeforeValidator(lambda given: given or None)] = None


class _Choice(_Open):
    message: _Said
    finish_reason: str | None = None


class _Completion(_Open):
    choices: list[_Choice] = Field(min_length=1)


class EndpointError(Exception):
    """The endpoint gave no usable reply. That is not the model's answer, and is not scored."""


async def converse(
    client: Any, session: Session, messages: list[Message], offers_tools: bool = True, **request: Any
) -> bool:
    """Add to `messages` until the episode ends, or they outgrow the model. Returns whether a limit on tokens was met.

    `client` is an `openai.AsyncOpenAI`.
    """
    is_truncated = False
    request |= {"tools": [tool.definition() for tool in session.tools]} if offers_tools and session.tools else {}
    while not session.done:
        try:
            choice = await _ask(client, messages=messages, **request)
        except (openai.APIError, ValueError) as error:
            if session.turns and isinstance(error, openai.BadRequestError) and _TOO_LONG.search(str(error)):
                return True
            raise EndpointError(f"{error} {error.__cause__ or ''}".strip()) from error
        is_truncated |= choice.finish_reason in ("length", "max_tokens", "model_length")
        messages.append(choice.message.model_dump(exclude_none=True) | {"role": "assistant"})
        messages += await asyncio.to_thread(session.answer, messages[-1])  # a score may take a search
    return is_truncated


async def _ask(client: Any, **request: Any) -> _Choice:
    """The client retries a failure that has an HTTP status. Routers also report them under a status of 200."""
    for attempt in range(client.max_retries + 1):
        await asyncio.sleep(0.25 * (2**attempt - 1))
        body = json.loads((await client.chat.completions.with_raw_response.create(**request)).text)
        if not (fault := isinstance(body, dict) and body.get("error")):
            choice = validated(_Completion, body, "it is no chat completion").choices[0]
            if choice.finish_reason not in ("error", "content_filter"):
                return choice
            fault = f"the reply ended with {choice.finish_reason}"
    raise ValueError(fault)
