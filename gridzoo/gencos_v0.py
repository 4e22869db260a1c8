"""The GenCo market, in the form that PettingZoo's own environments take."""

from typing import Any

from pettingzoo import AECEnv

from gridzoo.envs.parallel import GameEnv, aec_env
from gridzoo.registry import GAMES
from gridzoo.tasks.market.task import GenCoMarket

_GAME = GAMES["gridzoo/GenCoMarket-v0"]


def parallel_env(**options: Any) -> GameEnv:
    return GameEnv(_GAME, **options)


def env(**options: Any) -> AECEnv[str, Any, Any]:
    return aec_env(_GAME, **options)


def market(**options: Any) -> GenCoMarket:
    """The batched market, with pure `reset(seeds)` and `step(state, actions)`, for loops of your own."""
    return GenCoMarket(**options)
