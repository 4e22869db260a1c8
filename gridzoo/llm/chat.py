"""A session played by a model behind an OpenAI-compatible endpoint."""

import asyncio
import json
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from gridzoo.core.errors import needs_extra, validated
from gridzoo.llm.session import Message, Session

with needs_extra("llm"):
    import openai


class _Open(BaseModel, extra="allow"):
    """Other keys, such as a model's signed reasoning, go back to it as they came."""


class _Function(_Open):
    name: str
    arguments: str = ""


class _Call(_Open):
    id: str
    function: _Function


class _Said(_Open):
    content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(_Open):
    message: _Said
    finish_reason: str | None = None


class _Completion(_Open):
    choices: list[_Choice] = Field(min_length=1)


class EndpointError(Exception):
    """The endpoint gave no usable reply. That is not the model's answer, and is not scored."""


class Conversation(NamedTuple):
    messages: list[Message]
    is_truncated: bool  # some reply reached the limit on tokens


async def converse(
    client: Any, session: Session, opening: list[Message], offers_tools: bool = True, **request: Any
) -> Conversation:
    """Until the episode ends. `client` is an `openai.AsyncOpenAI`."""
    messages, is_truncated = list(opening), False
    tools = {"tools": [tool.definition() for tool in session.tools]} if offers_tools and session.tools else {}
    while not session.done:
        try:
            response = await client.chat.completions.with_raw_response.create(messages=messages, **tools, **request)
            choice = validated(_Completion, json.loads(response.text), "it is no chat completion").choices[0]
        except (openai.APIError, ValueError) as error:
            raise EndpointError(f"{error} {error.__cause__ or ''}".strip()) from error
        is_truncated |= choice.finish_reason == "length"
        said = choice.message.model_dump(
            exclude_none=True, exclude=None if choice.message.tool_calls else {"tool_calls"}
        )
        messages.append({"content": ""} | said | {"role": "assistant"})
        messages += await asyncio.to_thread(session.answer, messages[-1])  # a score may take a search
    return Conversation(messages, is_truncated)
