"""The lists of tasks and of algorithms. Nothing here imports one until it is asked for."""

import os
import re
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

if TYPE_CHECKING:
    from gridzoo.tasks.base import Task

TASKS: dict[str, str] = {}  # environment id -> "module:Class"
GAMES: dict[str, str] = {}  # the same, for those with several agents
ALGORITHMS: dict[str, str] = {}  # name -> "module:Class" of its `Learner`


def register(env_id: str, task: "str | type[Task[Any]]", env: str = "gridzoo.envs.single:TaskEnv") -> None:
    """Make a `Task`, or the one at "module:Class", an environment of Gymnasium, the trainer and the command line.

    `env` may name a subclass of the single environment, with more methods.
    """
    task = _path_of(task)
    TASKS[env_id] = task
    gymnasium.register(
        env_id,
        entry_point=env,
        vector_entry_point="gridzoo.envs.vector:TaskVectorEnv",
        kwargs={"task": task},
    )


def register_game(env_id: str, game: str) -> None:
    """Make the `Game` at "module:Class" an environment of PettingZoo, the trainer and the command line."""
    GAMES[env_id] = game
    pettingzoo.register("parallel", env_id, "gridzoo.envs.parallel:GameEnv", kwargs={"game": game})
    pettingzoo.register("aec", env_id, "gridzoo.envs.parallel:aec_env", kwargs={"game": game})


def register_algorithm(name: str, learner: str | type) -> None:
    """Make a `Learner`, or the one at "module:Class", an `algo` of training, sweeps and reports."""
    from gridzoo.core.errors import InputError

    if not re.fullmatch(r"[A-Za-z][\w-]{0,39}", name, re.ASCII):  # it becomes part of folders' names
        raise InputError(f"an algorithm's name is a letter and up to 39 more letters, digits, _ or -, not {name!r}")
    if ALGORITHMS.get(name, "").startswith("gridzoo."):
        raise InputError(f"the algorithm {name} comes with gridzoo: choose another name")
    ALGORITHMS[name] = _path_of(learner)


def _path_of(given: str | type) -> str:
    """As "module:Class"."""
    return given if isinstance(given, str) else f"{given.__module__}:{given.__qualname__}"


def import_own_tasks() -> None:
    """Import the modules that GRIDZOO_TASKS lists, which register tasks and algorithms. No config can name one."""
    for module in os.environ.get("GRIDZOO_TASKS", "").replace(",", " ").split():
        own_module(module, "GRIDZOO_TASKS")


def own_module(name: str, subject: str) -> ModuleType:
    """A user's, from an installed package or the current folder."""
    from gridzoo.core.errors import InputError

    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(name.removesuffix(".py"))
    except ModuleNotFoundError as error:
        raise InputError(f"{subject}: {error}") from None


def short_name(env_id: str) -> str:
    return gymnasium.envs.registration.parse_env_id(env_id)[1]


def full_id(env: str) -> str:
    """The id for "gridzoo/DCOPF-v0", "DCOPF-v0" or "DCOPF", in any letter case."""
    from gridzoo.core.errors import InputError, unknown_name

    import_own_tasks()
    known = TASKS | GAMES
    for env_id in known:
        if str(env).lower() in (env_id.lower(), env_id.lower().rpartition("/")[2], short_name(env_id).lower()):
            return env_id
    error = unknown_name("environment", env, known if "/" in str(env) else map(short_name, known))
    raise InputError(f"{error} (for a task of your own, name its module in GRIDZOO_TASKS)")


def task_class(env: str) -> "type[Task[Any]]":
    env_id = full_id(env)  # which may register it
    return resolve_name((TASKS | GAMES)[env_id])


def learner_class(algo: str) -> Any:
    from gridzoo.core.errors import InputError, unknown_name

    import_own_tasks()
    if not (isinstance(algo, str) and algo in ALGORITHMS):
        error = unknown_name("algo", algo, ALGORITHMS)
        raise InputError(f"{error} (for an algorithm of your own, name its module in GRIDZOO_TASKS)")
    learner = resolve_name(ALGORITHMS[algo])
    if not hasattr(learner, "hyperparameters_schema"):
        raise InputError(f"the algorithm {algo} is {ALGORITHMS[algo]}, which is no gridzoo.Learner or Sb3Learner")
    return learner


def make_task(env: str, /, **options: Any) -> "Task[Any]":
    from gridzoo.tasks.many_grids import new_task

    return new_task(task_class(env), **options)


register("gridzoo/EconomicDispatch-v0", "gridzoo.tasks.economic_dispatch:EconomicDispatch")
register("gridzoo/DCOPF-v0", "gridzoo.tasks.dcopf:DCOPF")
register("gridzoo/N1Security-v0", "gridzoo.tasks.n1_security:N1Security")
register("gridzoo/MultiperiodDispatch-v0", "gridzoo.tasks.multiperiod_dispatch:MultiperiodDispatch")
register("gridzoo/NodalPricing-v0", "gridzoo.tasks.nodal_pricing:NodalPricing")
register(
    "gridzoo/UnitCommitment-v0", "gridzoo.tasks.unit_commitment:UnitCommitment", "gridzoo.envs.operators:CommitmentEnv"
)
register("gridzoo/NetworkCommitment-v0", "gridzoo.tasks.network_commitment:NetworkCommitment")
register("gridzoo/EmergencyOps-v0", "gridzoo.tasks.emergency_ops:EmergencyOps", "gridzoo.envs.operators:EmergencyEnv")
register("gridzoo/GenCoBidding-v0", "gridzoo.tasks.market.bidding:GenCoBidding")
register_game("gridzoo/GenCoMarket-v0", "gridzoo.tasks.market.task:GenCoMarket")
