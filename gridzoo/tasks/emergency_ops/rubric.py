"""Scores: a scenario's own rubric, or the energy served between doing nothing and the reference."""

import numpy as np

from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Info
from gridzoo.tasks.emergency_ops.baselines import played_out
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end, last_refusal, no_orders
from gridzoo.tasks.emergency_ops.orders import encoded
from gridzoo.tasks.emergency_ops.scenario import Scenario
from gridzoo.tasks.emergency_ops.state import BaselineOutcomes, EmergencyState
from gridzoo.tasks.emergency_ops.system import PowerSystem

_TIE_MWH = 1e-6
_EXTRA_LOSS_SHARES = [0.15, 0.4]  # of the weighted demand, past the reference's: free up to the first, then down to 0


def baseline_outcomes(start: PowerSystem, scenario: Scenario | None) -> BaselineOutcomes:
    untended = start.copy()
    hold_to_the_end(untended, no_orders(len(start)))
    tended = reference_end(start, scenario)
    return BaselineOutcomes(untended.total("weighted_mw"), tended.total("weighted_mw"), tended.lost_critical_zones())


def reference_end(start: PowerSystem, scenario: Scenario | None) -> PowerSystem:
    if scenario is None or scenario.reference is None:
        return played_out(start)
    system = start[:1].copy()
    for number, order in enumerate(scenario.reference, 1):
        given = encoded(system, order)
        system = advance(system, given.record)
        if last_refusal(system):
            raise InputError(f"reference: order {number} is refused: {given.fault or last_refusal(system)}")
    if system.budget_left[0] < 0:
        raise InputError("reference: its orders overdraw the budget")
    hold_to_the_end(system, no_orders(1))
    return system[np.zeros(len(start), dtype=np.int64)]


def _loses_a_zone_needlessly(end: PowerSystem, baselines: BaselineOutcomes) -> np.ndarray:
    return np.any(end.lost_critical_zones() & ~baselines.reference_lost, axis=1)


def grade(state: EmergencyState) -> Info:
    """The score and its parts, if the emergency is scored."""
    if state.baselines is None:
        return {}
    end = state.system
    served_mwh = end.total("weighted_mw")
    if state.scenario is None or not state.scenario.rubric:
        span_mwh = np.maximum(state.baselines.reference_mwh - state.baselines.nothing_mwh, _TIE_MWH)
        between = ((served_mwh - state.baselines.nothing_mwh) / span_mwh).clip(0, 1)
        score = np.where(served_mwh >= state.baselines.reference_mwh - _TIE_MWH, 1.0, between)
        score[(end.budget_left < 0) | _loses_a_zone_needlessly(end, state.baselines)] = 0
        return {"score": score, "energy_saved": score.copy()}
    rubric = state.scenario.rubric
    is_met = state.scenario.goal.value(state.start, end) == 1
    parts = {name: part.value(state.start, end) * (is_met | (not part.needs_goal)) for name, part in rubric.items()}
    extra_share = (state.baselines.reference_mwh - served_mwh) / end.total("weighted_demand_mw")
    restraint = np.interp(extra_share, _EXTRA_LOSS_SHARES, [1, 0])
    weighted = sum(part.weight * parts[name] for name, part in rubric.items())
    return {"score": (weighted * restraint).round(9).clip(0, 1), **parts, "restraint": restraint}


def reasons(state: EmergencyState) -> list[str]:
    """Why a finished batch of one got its score."""
    if state.baselines is None:
        return []
    end = state.system
    if state.scenario is None or not state.scenario.rubric:
        lines = [f"{end.served_share()[0]:.1%} of the demand was served, weighted by priority."]
        if end.budget_left[0] < 0:
            lines.append("The budget is overdrawn.")
        if _loses_a_zone_needlessly(end, state.baselines)[0]:
            lines.append("A critical zone went dark that could be kept lit.")
        return lines
    result = {name: values[0] for name, values in grade(state).items()}
    unmet = " and ".join(words for words, value in state.scenario.goal.each(state.start, end).items() if value[0] < 1)
    lines = []
    for name, part in state.scenario.rubric.items():
        checks = "; ".join(f"{words}: {_verdict(value[0])}" for words, value in part.each(state.start, end).items())
        void = f"; it does not count unless {unmet}" if unmet and part.needs_goal else ""
        lines.append(f"{name}, {result[name] * part.weight:.2f} of {part.weight:.2f}: {checks}{void}.")
    if result["restraint"] < 1:
        lines.append(f"Far more load was lost than need be, so the score is multiplied by {result['restraint']:.2f}.")
    return lines


def _verdict(value: float) -> str:
    return {0.0: "no", 1.0: "yes"}.get(value, f"{value:.0%}")
