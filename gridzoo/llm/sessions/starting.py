"""Which session each task has, and how one begins."""

from pkgutil import resolve_name
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.llm.sampler import Dealer, dealer_for
from gridzoo.llm.session import AnswerSession, Session
from gridzoo.llm.sessions.bidding import BiddingSession
from gridzoo.llm.sessions.emergency_ops import EmergencySession
from gridzoo.llm.sessions.unit_commitment import CommitmentSession
from gridzoo.registry import task_class
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Instance, Task
from gridzoo.tasks.emergency_ops import EmergencyOps
from gridzoo.tasks.market.bidding import GenCoBidding
from gridzoo.tasks.unit_commitment import UnitCommitment

_SESSIONS: dict[type, type[Session]] = {
    AnswerableTask: AnswerSession,
    UnitCommitment: CommitmentSession,
    EmergencyOps: EmergencySession,
    GenCoBidding: BiddingSession,
}


def session_class(task: type[Task[Any]]) -> type[Session] | None:
    """A task from outside the package names its own."""
    if task.session:
        return resolve_name(task.session)
    return next((session for kind, session in _SESSIONS.items() if issubclass(task, kind)), None)


def text_dealer(env_id: str, options: dict[str, Any], is_scored: bool = True) -> Dealer:
    """For a task that can be played as text."""
    dealer = dealer_for(env_id, task_class(env_id).options_schema.with_score(options) if is_scored else options)
    task: Task[Any] = dealer.task
    if not (task.takes_one_reply if isinstance(task, AnswerableTask) else session_class(type(task))):
        hint = ", with these options" if isinstance(task, AnswerableTask) else ": its task names no `session`"
        hint = ": GenCoBidding is one of its firms" if task.agent_axis else hint
        raise InputError(f"{env_id} cannot be played as text{hint}")
    return dealer


def session_of(task: Task[Any], start: Any) -> Session:
    return (session_class(type(task)) or AnswerSession)(task, start)


def deal_session(dealer: Dealer, seed: int | None, instance: Instance | None = None) -> Session:
    return session_of(dealer.task, dealer.deal(seed, instance))


def make_session(
    env_id: str, seed: int | None = None, instance: Instance | None = None, task_id: str | None = None, **options: Any
) -> Session:
    """The episode that the environment plays after `reset(seed=seed)`, or with that `instance` or `task_id`."""
    dealer = text_dealer(env_id, options)
    return deal_session(dealer, seed, instance if task_id is None else dealer.task.instance_named(task_id))
