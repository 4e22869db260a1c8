"""Graded power-grid environments on one exact DC-OPF kernel. Importing this registers them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridzoo.core.plugins import PLUGINS
from gridzoo.core.version import __version__ as __version__
from gridzoo.registry import ALGORITHMS, register, register_algorithm

if TYPE_CHECKING:
    from gridzoo.core.draws import hash_to_seed
    from gridzoo.core.errors import InputError, Schema
    from gridzoo.data.cases.loading import load_case
    from gridzoo.data.profiles.reader import read_profile
    from gridzoo.envs.factory import make_sb3_vec
    from gridzoo.experiments.algorithms.stock import Sb3Learner
    from gridzoo.experiments.evaluation.evaluate import evaluate
    from gridzoo.experiments.training.learner import Learner
    from gridzoo.grid.network import Network
    from gridzoo.llm.problem import make_problem
    from gridzoo.llm.sessions.starting import make_session
    from gridzoo.solvers.problems.dcopf import solve_dcopf
    from gridzoo.solvers.problems.schedule import solve_schedule
    from gridzoo.solvers.screen import screen_n1

__all__ = [
    "InputError",
    "Learner",
    "Network",
    "Sb3Learner",
    "Schema",
    "evaluate",
    "hash_to_seed",
    "load_case",
    "make_problem",
    "make_sb3_vec",
    "make_session",
    "read_profile",
    "register",
    "register_algorithm",
    "screen_n1",
    "solve_dcopf",
    "solve_schedule",
]

# Each is imported on first use, so that `import gridzoo` loads neither numba nor torch.
_HOMES = {
    "InputError": "core.errors",
    "Learner": "experiments.training.learner",
    "Network": "grid.network",
    "Sb3Learner": "experiments.algorithms.stock",
    "Schema": "core.errors",
    "evaluate": "experiments.evaluation.evaluate",
    "hash_to_seed": "core.draws",
    "load_case": "data.cases.loading",
    "make_problem": "llm.problem",
    "make_sb3_vec": "envs.factory",
    "make_session": "llm.sessions.starting",
    "read_profile": "data.profiles.reader",
    "screen_n1": "solvers.screen",
    "solve_dcopf": "solvers.problems.dcopf",
    "solve_schedule": "solvers.problems.schedule",
}
PLUGINS["draw_frame"] = "gridzoo.plots.frames:frame_of"
PLUGINS["show_frame"] = "gridzoo.plots.frames:show"
PLUGINS["load_policy"] = "gridzoo.experiments.evaluation.policies:load_policy"
ALGORITHMS.update(dict.fromkeys(["ppo", "lstm", "maskable"], "gridzoo.experiments.algorithms.ppo:Ppo"))
ALGORITHMS["sac"] = "gridzoo.experiments.algorithms.sac:Sac"
ALGORITHMS["lagrangian"] = "gridzoo.experiments.algorithms.lagrangian:Lagrangian"
ALGORITHMS["fictitious"] = "gridzoo.experiments.algorithms.fictitious:FictitiousPlay"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridzoo' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gridzoo.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
