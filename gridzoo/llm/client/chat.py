"""A session played by a model behind an OpenAI-compatible endpoint.

An episode that the endpoint failed is left out of the score, so nothing that the model does may pass for a failure.
"""

import asyncio
import json
import re
from typing import Any, Literal

from gridzoo.core.errors import InputError, needs_extra, validated
from gridzoo.llm.client.completions import Choice, Completion, Said, control_for, sendable
from gridzoo.llm.session import Message, Session

with needs_extra("llm"):
    import openai

Limit = Literal["tokens", "filter", "context", "time"]  # what cut a reply, or the conversation, short

_LIMIT_OF_FINISH: dict[str | None, Limit] = {
    "length": "tokens",
    "max_tokens": "tokens",
    "model_length": "tokens",
    "content_filter": "filter",
}
_TOO_LONG = re.compile(r"context[ _](length|window|size)|maximum model length|too long|too many tokens", re.IGNORECASE)
_UNREADABLE_CALL = re.compile(r"tool_use_failed|malformed_function_call|pars(e|ing) tool[ _]call", re.IGNORECASE)
_REFUSALS = (400, 413, 422)  # statuses that blame the request
_STOPPED = "rollout stopped"  # by verifiers, at one of its own limits
_GATEWAY_TIMEOUTS = (504, 524)
_SPARE_TOKENS = 16  # a server that decodes several at a time may pass a limit by a few
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 8


class EndpointError(Exception):
    """The endpoint gave no usable reply. That is not the model's answer, and is not scored."""

    def __init__(self, message: str, status: int | None = None, is_timeout: bool = False) -> None:
        super().__init__(message)
        self.is_refusal = status in _REFUSALS and _STOPPED not in message
        self.is_timeout = is_timeout or status in _GATEWAY_TIMEOUTS
        self.is_too_long = status in (*_REFUSALS, 200, 500) and bool(_TOO_LONG.search(message))


class _LimitMet(Exception):
    """The endpoint works, but cannot go on with this conversation."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit


class ChatModel:
    """`client` is an `openai.AsyncOpenAI`. So is `control_client`, for requests that are no part of an episode."""

    def __init__(
        self,
        client: Any,
        control_client: Any = None,
        offers_tools: bool = True,
        max_tokens: int | None = None,
        **request: Any,
    ) -> None:
        self._client = client
        self._control_client = control_client or client
        self._offers_tools = offers_tools
        self._max_tokens = max_tokens
        self._request = request
        # The old name goes first: servers that lack it say so, whereas many ignore the new one.
        self._limit_fields = ["max_tokens", "max_completion_tokens"]

    async def converse(self, session: Session, messages: list[Message]) -> Limit | None:
        """Add to `messages` until the episode ends, or they outgrow the model. Returns the last limit that was met."""
        limit = None
        tools = [tool.definition() for tool in session.tools] if self._offers_tools else []
        request = self._request | ({"tools": tools} if tools else {})
        while not session.done:
            try:
                choice = await self._reply(request | {"messages": sendable(messages)})
            except _LimitMet as met:
                return met.limit
            limit = _LIMIT_OF_FINISH.get(choice.finish_reason, limit)
            messages.append(choice.message.model_dump(exclude_none=True) | {"role": "assistant"})
            messages += await asyncio.to_thread(session.answer, messages[-1])  # a score may take a search
        return limit

    async def _reply(self, request: dict[str, Any]) -> Choice:
        """A refusal or a timeout is the model's doing if it comes again after the endpoint has answered a control."""
        is_confirmed = False
        while True:
            try:
                return await self._limited(self._client, request)
            except EndpointError as error:
                if _has_spoken(request) and error.is_too_long:
                    raise _LimitMet("context") from error
                if not (error.is_timeout or (_has_spoken(request) and error.is_refusal)):
                    raise
                if is_confirmed:
                    raise _LimitMet("time" if error.is_timeout else "context") from error
            await self._limited(self._control_client, request | {"messages": control_for(request["messages"])})
            is_confirmed = True

    async def _limited(self, client: Any, request: dict[str, Any]) -> Choice:
        """With the limit on tokens, under whichever of its names the endpoint obeys."""
        if self._max_tokens is None:
            return (await _ask(client, request)).choices[0]
        refusals = []
        fields = self._limit_fields  # as they are now: another episode may reorder them
        for field in fields:
            try:
                completion = await _ask(client, request | {field: self._max_tokens})
            except EndpointError as error:
                is_name_refused = error.is_refusal and field in str(error) and not error.is_too_long
                if not is_name_refused or (_has_spoken(request) and field == fields[0]):
                    raise
                refusals.append(error)
                continue
            if completion.n_tokens <= self._max_tokens + _SPARE_TOKENS:
                self._limit_fields = fields if field == fields[0] else fields[::-1]
                return completion.choices[0]
        if len(refusals) == len(fields):
            raise refusals[0]
        raise InputError(f"the endpoint ignores --max-tokens: it let a reply run past {self._max_tokens}")


def _has_spoken(request: dict[str, Any]) -> bool:
    return any(message["role"] == "assistant" for message in request["messages"])


async def _ask(client: Any, request: dict[str, Any]) -> Completion:
    try:
        return await _complete(client, request)
    except EndpointError as error:
        if not _UNREADABLE_CALL.search(str(error)):
            raise
    # Some servers read the model's tool calls themselves, and answer a malformed one with an error.
    return Completion(choices=[Choice(message=Said(content="(a malformed tool call)"))])


async def _complete(client: Any, request: dict[str, Any]) -> Completion:
    """The client retries a failure that has an HTTP status. Routers also report them under a status of 200."""
    for attempt in range(client.max_retries + 1):
        await asyncio.sleep(min(_FIRST_WAIT_SECONDS * (2**attempt - 1), _LONGEST_WAIT_SECONDS))
        try:
            body = json.loads((await client.chat.completions.with_raw_response.create(**request)).text)
            fault = isinstance(body, dict) and body.get("error")
            if not fault:
                completion = validated(Completion, body, "it is no chat completion")
                if completion.choices[0].finish_reason != "error":
                    return completion
                fault = f"the reply ended with an error: {completion.choices[0].native_finish_reason}"
        except (openai.APIError, ValueError) as error:
            message = f"{error} {error.__cause__ or ''}".strip()
            status = getattr(error, "status_code", None)
            raise EndpointError(message, status, isinstance(error, openai.APITimeoutError)) from error
        if _UNREADABLE_CALL.search(str(fault)):
            break  # to ask again would give the model a second try
    raise EndpointError(str(fault), 200)
