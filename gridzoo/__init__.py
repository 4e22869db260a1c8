"""Graded power-grid environments on one exact DC-OPF kernel. Importing this registers them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridzoo.registry import register

if TYPE_CHECKING:
    from gridzoo.core.draws import hash_to_seed
    from gridzoo.core.errors import InputError
    from gridzoo.envs.factory import make_sb3_vec
    from gridzoo.experiments.evaluation import evaluate
    from gridzoo.grid.cases import load_case
    from gridzoo.grid.network import Network
    from gridzoo.grid.screen import screen_n1
    from gridzoo.llm.problem import make_problem
    from gridzoo.llm.session import make_session
    from gridzoo.solvers.dcopf import solve_dcopf

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "Network",
    "evaluate",
    "hash_to_seed",
    "load_case",
    "make_problem",
    "make_sb3_vec",
    "make_session",
    "register",
    "screen_n1",
    "solve_dcopf",
]

# Each is imported on first use, so that `import gridzoo` loads neither numba nor torch.
_HOMES = {
    "InputError": "core.errors",
    "Network": "grid.network",
    "evaluate": "experiments.evaluation",
    "hash_to_seed": "core.draws",
    "load_case": "grid.cases",
    "make_problem": "llm.problem",
    "make_sb3_vec": "envs.factory",
    "make_session": "llm.session",
    "screen_n1": "grid.screen",
    "solve_dcopf": "solvers.dcopf",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridzoo' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gridzoo.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
