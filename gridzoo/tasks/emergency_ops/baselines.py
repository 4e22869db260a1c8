"""Play that needs no learning: two rules, and the reference as choices."""

import numpy as np

from gridzoo.core.batch import Ints
from gridzoo.tasks.emergency_ops.actions import MENU
from gridzoo.tasks.emergency_ops.dynamics import no_orders
from gridzoo.tasks.emergency_ops.observation import FEATURES, observation_of
from gridzoo.tasks.emergency_ops.orders import encoded
from gridzoo.tasks.emergency_ops.search import best_choices
from gridzoo.tasks.emergency_ops.state import EmergencyState
from gridzoo.tasks.emergency_ops.system import ORDER, SHED

_KINDS = np.array([kind for kind in MENU.names or () for _ in range(MENU[kind].itemsize // ORDER.itemsize)])
# The rule's weights, here and below, were fitted to the return on training episodes of `medium` and `hard`.
_BONUSES = {"lower_unit": 0.25, "shed": -0.15, "restore": -0.1, "close_tie": 0.15}
_BONUS = np.array([_BONUSES.get(kind, 0.0) for kind in _KINDS])


def best_trade_off(state: EmergencyState) -> Ints:
    """The affordable choice with the most gain, less danger, less price. It reads the observation alone."""
    seen = observation_of(state.system, state.menu).view(FEATURES.dtype)
    choices = seen["choices"][:, 0]
    time_share = (seen["time_left"] + 1) / 2
    merit = choices["gain"] - 1.4 * choices["added_danger"] + _BONUS
    merit += 0.2 * time_share * (_KINDS == "raise_unit") * (seen["surplus_at_peak"] < 0)
    repair_merit = 0.6 * choices["gain"] - 0.4 * choices["added_danger"] + 0.6
    time_after_repair = np.maximum(time_share - 0.25, 0)
    merit = np.where(_KINDS == "repair", repair_merit * time_after_repair, merit)
    merit -= (0.8 + 0.4 * time_share) * choices["price"]
    is_affordable = (choices["is_allowed"] > 0) & (choices["price"] <= 1)
    return np.where(is_affordable, merit, -np.inf).argmax(axis=1)


def shed_the_most(state: EmergencyState) -> Ints:
    """The choice that sheds the most, or nothing once all is shed."""
    sheds = state.menu["is_allowed"] & (state.menu["type"] == SHED)
    before_mw = np.take_along_axis(state.system.zones["shed_mw"], state.menu["target"] * sheds, axis=1)
    return np.where(sheds, state.menu["mw"] - before_mw, 0).argmax(axis=1)


def reference_choices(state: EmergencyState) -> Ints:
    """The search's, or the choice nearest to a scenario's scripted order."""
    if state.scenario is None or state.scenario.reference is None:
        return best_choices(state.system)
    script = np.concatenate([*(encoded(state.start, each).record for each in state.scenario.reference), no_orders(1)])
    wanted = script.take(state.system.status["step"][:, None], mode="clip")
    fits = state.menu["is_allowed"] & (state.menu[["type", "target"]] == wanted[["type", "target"]])
    return np.where(fits, np.abs(state.menu["mw"] - wanted["mw"]), np.inf).argmin(axis=1)
