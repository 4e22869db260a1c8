"""Which session each task has, which is played by default, and how one begins."""

from pkgutil import resolve_name
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.llm.sampler import EpisodeSampler, sampler_for
from gridzoo.llm.session import AnswerSession, Session
from gridzoo.llm.sessions.bidding import BiddingSession
from gridzoo.llm.sessions.emergency_ops import EmergencySession
from gridzoo.llm.sessions.multiperiod_on_case import RampingSession
from gridzoo.llm.sessions.network_commitment import NetworkCommitmentSession
from gridzoo.llm.sessions.unit_commitment import CommitmentSession
from gridzoo.registry import task_class
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Instance, Task
from gridzoo.tasks.emergency_ops import EmergencyOps
from gridzoo.tasks.game import Game
from gridzoo.tasks.market.bidding import GenCoBidding
from gridzoo.tasks.multiperiod_dispatch.on_case.task import MultiperiodOnCase
from gridzoo.tasks.network_commitment import NetworkCommitment
from gridzoo.tasks.unit_commitment import UnitCommitment

DEFAULT_ENV = "DCOPF"  # of a `verifiers` run that names none
DEFAULT_TASK_ID = "task_easy"  # of an OpenEnv reset that names none
_SESSIONS: dict[type, type[Session]] = {
    AnswerableTask: AnswerSession,
    MultiperiodOnCase: RampingSession,
    UnitCommitment: CommitmentSession,
    NetworkCommitment: NetworkCommitmentSession,
    EmergencyOps: EmergencySession,
    GenCoBidding: BiddingSession,
}


def session_class(task: type[Task[Any]]) -> type[Session] | None:
    """A task from outside the package names its own."""
    if task.session:
        return resolve_name(task.session)
    return next((session for kind, session in _SESSIONS.items() if issubclass(task, kind)), None)


def text_sampler(env_id: str, options: dict[str, Any], is_scored: bool = True) -> EpisodeSampler:
    """For a task that can be played as text."""
    sampler = sampler_for(env_id, task_class(env_id).options_schema.with_score(options) if is_scored else options)
    task = sampler.task
    if isinstance(task, AnswerableTask) and not task.takes_one_reply:
        raise InputError(f"{env_id} cannot be played as text, with these options")
    if session_class(type(task)) is None:
        hint = task.text_hint if isinstance(task, Game) else "its task names no `session`"
        raise InputError(f"{env_id} cannot be played as text: {hint}")
    return sampler


def session_of(task: Task[Any], start: Any) -> Session:
    return (session_class(type(task)) or AnswerSession)(task, start)


def start_session(sampler: EpisodeSampler, seed: int | None, instance: Instance | None = None) -> Session:
    return session_of(sampler.task, sampler.start(seed, instance))


def make_session(
    env_id: str, seed: int | None = None, instance: Instance | None = None, task_id: str | None = None, **options: Any
) -> Session:
    """The episode that the environment plays after `reset(seed=seed)`, or with that `instance` or `task_id`."""
    sampler = text_sampler(env_id, options)
    return start_session(sampler, seed, instance if task_id is None else sampler.task.instance_named(task_id))
