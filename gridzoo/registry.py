"""The lists of tasks and of algorithms. Nothing here imports one until it is asked for."""

import os
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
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
    task = task if isinstance(task, str) else f"{task.__module__}:{task.__qualname__}"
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


def import_own_tasks() -> None:
    """Import the modules that GRIDZOO_TASKS lists, which register their tasks. No config can name one."""
    from gridzoo.core.errors import InputError

    for module in os.environ.get("GRIDZOO_TASKS", "").replace(",", " ").split():
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            import_module(module.removesuffix(".py"))
        except ModuleNotFoundError as error:
            raise InputError(f"GRIDZOO_TASKS: {error}") from None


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
    from gridzoo.core.errors import unknown_name

    if not (isinstance(algo, str) and algo in ALGORITHMS):
        raise unknown_name("algo", algo, ALGORITHMS)
    return resolve_name(ALGORITHMS[algo])


def make_task(env: str, /, **options: Any) -> "Task[Any]":
    return task_class(env)(**options)


register("gridzoo/EconomicDispatch-v0", "gridzoo.tasks.economic_dispatch:EconomicDispatch")
register("gridzoo/DCOPF-v0", "gridzoo.tasks.dcopf:DCOPF")
register("gridzoo/N1Security-v0", "gridzoo.tasks.n1_security:N1Security")
register("gridzoo/MultiperiodDispatch-v0", "gridzoo.tasks.multiperiod_dispatch:MultiperiodDispatch")
register("gridzoo/NodalPricing-v0", "gridzoo.tasks.nodal_pricing:NodalPricing")
register(
    "gridzoo/UnitCommitment-v0", "gridzoo.tasks.unit_commitment:UnitCommitment", "gridzoo.envs.operators:CommitmentEnv"
)
register("gridzoo/EmergencyOps-v0", "gridzoo.tasks.emergency_ops:EmergencyOps", "gridzoo.envs.operators:EmergencyEnv")
register("gridzoo/GenCoBidding-v0", "gridzoo.tasks.market.bidding:GenCoBidding")
register_game("gridzoo/GenCoMarket-v0", "gridzoo.tasks.market.task:GenCoMarket")
