"""One episode of any task as a conversation. It needs no framework, and every server and client is built on it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from gridzoo.core.errors import InputError, unknown_name
from gridzoo.llm.problem import Problem, Verdict
from gridzoo.llm.replies import last_json_object
from gridzoo.tasks.base import Transition

Action = dict[str, Any]  # its "action_type" names a tool, and the rest are that tool's arguments
Message = dict[str, Any]  # as OpenAI's chat API has them
_MOST_CALLS = 100  # in one message


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any] = {}  # the JSON schema of each
    required: tuple[str, ...] = ()

    def definition(self) -> dict[str, Any]:
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": self.description,
                "parameters": {"type": "object", "properties": dict(self.parameters), "required": list(self.required)},
            },
        }


@dataclass(frozen=True)
class Turn:
    text: str  # what the player is told
    reward: Verdict  # of this turn alone; `Session.grade` gives the episode's
    done: bool
    info: dict[str, Any]


class Session(ABC):
    tools: ClassVar[tuple[Tool, ...]] = ()
    reply_keys: ClassVar[tuple[str, ...]] = ("action_type",)  # an object in a reply counts if it has one of these
    max_turns = 1  # after which the rest is played idle

    def __init__(self, task: Any, state: Any) -> None:
        self._task = task
        self._state = state
        self.turns = 0
        self.prompt = self._opening()
        self.result: dict[str, Any] | None = None  # what Gymnasium's `info` adds at the end

    @property
    def done(self) -> bool:
        return self.result is not None

    @property
    def may_end_next_turn(self) -> bool:
        return True

    @property
    def has_slow_grade(self) -> bool:
        """Whether the last turn would take a long search, which `prepare_grade` can do ahead of it."""
        return False

    def prepare_grade(self) -> None:  # noqa: B027
        """It may run in another thread, while the episode goes on."""

    @abstractmethod
    def _opening(self) -> str: ...

    @abstractmethod
    def _act(self, action: Action) -> Turn:
        """Raises `InputError` only before anything has changed."""

    @abstractmethod
    def _idle(self) -> None:
        """One step with no action."""

    @abstractmethod
    def _reason(self) -> str: ...

    @abstractmethod
    def reference_action(self) -> Action:
        """What the reference would do now. No server gives this out."""

    def snapshot(self) -> dict[str, Any]:
        """What the player can see now, ready for JSON."""
        return {"text": self._task.situation(self._state)}

    def act(self, action: Any) -> Turn:
        """A malformed action raises `InputError`, and changes nothing."""
        self._check_is_running()
        if not isinstance(action, Mapping):
            raise InputError("an action must be a JSON object")
        return self._counted(self._act(dict(action)))

    def send(self, reply: str | None) -> Turn:
        """Play the last valid top-level JSON object of a reply. One that cannot be played uses up a turn."""
        fault = f"there is no valid JSON object with {' or '.join(self.reply_keys)}"
        return self._try(last_json_object(reply or "", self.reply_keys), fault)

    def answer(self, message: Message) -> list[Message]:
        """Play an assistant's message: its tool calls in turn, or else its text. Returns what is said back."""
        calls = (message.get("tool_calls") or []) if self.tools else []
        if not calls:
            return [{"role": "user", "content": self.send(message.get("content")).text}]
        fault = "the arguments are no valid JSON object"
        texts = [
            "The episode is over." if self.done else self._try(_called(call["function"]), fault).text
            for call in calls[:_MOST_CALLS]
        ]
        texts += ["Not played: too many calls."] * (len(calls) - len(texts))  # servers want an answer to each
        return [
            {"role": "tool", "tool_call_id": call["id"], "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]

    def grade(self) -> Verdict:
        """The episode's score. One that is still running is first played to its end with no action."""
        while self.result is None:
            self._idle()
        parts = {name: self.result[name] for name in self._part_names()}
        return Verdict(self.result["score"], parts, self._reason())

    def _tools_in_words(self) -> str:
        return "\n".join(f"- {tool.name}({', '.join(tool.parameters)}): {tool.description}" for tool in self.tools)

    def _part_names(self) -> list[str]:
        return list(self._task.rubric)

    def _check_is_running(self) -> None:
        if self.done:
            raise InputError("the episode is over")

    def _try(self, action: Action | None, fault: str) -> Turn:
        """`fault` is what the player is told if there is no action."""
        self._check_is_running()
        try:
            if action is None:
                raise InputError(fault)
            return self.act(action)
        except InputError as error:
            return self._counted(self._said(f"Not understood: {error}."))

    def _counted(self, turn: Turn) -> Turn:
        self.turns += 1
        if self.turns < self.max_turns or self.done:
            return turn
        text = f"{turn.text}\nThat was the last of {self.max_turns} turns, so the rest was played with no action."
        return Turn(text, turn.reward, True, turn.info | {"score": self.grade().score})

    def _said(self, text: str, **info: Any) -> Turn:
        """A turn in which no time passes."""
        return Turn(text, Verdict(0.0, {}, "No time has passed."), False, info)

    def _follow(self, step: Transition[Any]) -> tuple[float, dict[str, Any]]:
        """Move on. Returns the reward and the info, as Gymnasium would."""
        self._state = step.state
        info = {key: values.tolist()[0] for key, values in step.info.items()}
        if step.done[0]:
            self.result = {key: values.tolist()[0] for key, values in step.result.items()}
        return step.reward.item(), info | (self.result or {})

    def _tool_of(self, action: Action) -> str:
        names = [tool.name for tool in self.tools]
        name = action.get("action_type", names[0] if len(names) == 1 else None)
        if name not in names:
            raise unknown_name("action_type", str(name)[:60], names)
        return name


def _called(function: Mapping[str, Any]) -> Action | None:
    try:
        arguments = json.loads(function.get("arguments") or "{}")
    except (ValueError, TypeError, RecursionError):
        return None
    return arguments | {"action_type": function.get("name")} if isinstance(arguments, dict) else None


class AnswerSession(Session):
    """One reply. An action is the answer's own object, or {"reply": text}."""

    def _opening(self) -> str:
        self._problem = Problem(self._task, self._state)
        return self._problem.prompt

    def snapshot(self) -> dict[str, Any]:
        return {"text": self.prompt, "instance": self._problem.instance}

    def send(self, reply: str | None) -> Turn:
        return self.act({"reply": reply or ""})

    def _act(self, action: Action) -> Turn:
        reply = action.get("reply")
        self._verdict, self.result = (
            self._problem.judge(reply) if isinstance(reply, str) else self._problem.judge_answer(action)
        )
        shown: dict[str, Any] = {key: self.result[key] for key in ("score", "feasible") if key in self.result}
        return Turn(self._verdict.reason, self._verdict, True, shown)

    def _idle(self) -> None:
        self._act({"reply": ""})

    def _reason(self) -> str:
        return self._verdict.reason

    def reference_action(self) -> Action:
        return json.loads(self._problem.reference_reply)
