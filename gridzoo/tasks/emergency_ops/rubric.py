"""Scores: a scenario's own rubric, or the energy served between doing nothing and the reference."""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Info
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end, last_refusal, no_orders
from gridzoo.tasks.emergency_ops.orders import encoded
from gridzoo.tasks.emergency_ops.scenario import Scenario
from gridzoo.tasks.emergency_ops.search import played_out
from gridzoo.tasks.emergency_ops.state import BaselineOutcomes, EmergencyState
from gridzoo.tasks.emergency_ops.system import CRITICAL, PowerSystem

_TIE_MWH = 1e-6
# Load lost past the reference's is free up to the first share of demand, and takes the score to 0 at the second.
_EXTRA_LOSS_SHARES = [0.15, 0.4]  # of the weighted demand
_LASTING_LOSS_SHARES = [0.05, 0.3]  # of that in the second half, by when there has been time to act
_CRITICAL_LOSS_SHARES = [0.02, 0.5]  # of a critical zone's own


def baseline_outcomes(start: PowerSystem, scenario: Scenario | None) -> BaselineOutcomes:
    untended = start.copy()
    hold_to_the_end(untended, no_orders(len(start)))
    tended = reference_end(start, scenario)
    return BaselineOutcomes(
        nothing_mwh=untended.total("weighted_mw"),
        reference_mwh=tended.total("weighted_mw"),
        reference_late_mwh=_late_total(tended, "weighted_mw"),
        reference_unserved_mwh=tended.zones["unserved_mwh"].copy(),
        reference_lost=tended.lost_critical_zones(),
    )


def _late_total(end: PowerSystem, field: str) -> Floats:
    """Of an hourly field, over the second half of the steps."""
    return end.hours[field][:, end.n_steps // 2 + 1 :].sum(axis=1)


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


def _loses_a_zone_needlessly(end: PowerSystem, baselines: BaselineOutcomes) -> Bools:
    return np.any(end.lost_critical_zones() & ~baselines.reference_lost, axis=1)


def _energy_grade(end: PowerSystem, baselines: BaselineOutcomes) -> Info:
    served_mwh = end.total("weighted_mw")
    lead_mwh = served_mwh - baselines.reference_mwh
    span_mwh = baselines.reference_mwh - baselines.nothing_mwh
    ratio = (served_mwh - baselines.nothing_mwh) / np.maximum(span_mwh, _TIE_MWH)
    ratio = np.where(span_mwh > _TIE_MWH, ratio, lead_mwh >= -_TIE_MWH)  # with no span, it is met or it is not
    ratio[np.abs(lead_mwh) <= _TIE_MWH] = 1
    is_void = (end.budget_left < 0) | _loses_a_zone_needlessly(end, baselines)
    ratio[is_void] = np.minimum(ratio[is_void], 0)
    return {
        "score": ratio.clip(0, 1),
        "energy_saved": ratio.clip(0, 1),
        "unclipped_score": ratio,
        "beats_reference": (lead_mwh > _TIE_MWH) & ~is_void,
    }


def _restraints(end: PowerSystem, baselines: BaselineOutcomes) -> dict[str, Floats]:
    """Each way to lose load needlessly, in words, and what it leaves of the score."""
    extra_mwh = baselines.reference_mwh - end.total("weighted_mw")
    extra_share = extra_mwh / end.total("weighted_demand_mw")
    lasting_mwh = baselines.reference_late_mwh - _late_total(end, "weighted_mw")
    lasting_share = lasting_mwh / _late_total(end, "weighted_demand_mw")
    zone_demand_mwh = end.zones["base_mw"] * end.total("demand_factor")[:, None]
    zone_shares = (end.zones["unserved_mwh"] - baselines.reference_unserved_mwh) / zone_demand_mwh
    critical_share = (zone_shares * (end.zones["weight"] == CRITICAL)).max(axis=1)
    return {
        "Far more load was lost than need be": np.interp(extra_share, _EXTRA_LOSS_SHARES, [1, 0]),
        "Load was left off for longer than need be": np.interp(lasting_share, _LASTING_LOSS_SHARES, [1, 0]),
        "A critical zone was cut more than need be": np.interp(critical_share, _CRITICAL_LOSS_SHARES, [1, 0]),
    }


def grade(state: EmergencyState) -> Info:
    """The score and its parts, if the emergency is scored."""
    if state.baselines is None:
        return {}
    end = state.system
    if state.scenario is None or not state.scenario.rubric:
        return _energy_grade(end, state.baselines)
    rubric = state.scenario.rubric
    is_met = state.scenario.goal.value(state.start, end) == 1
    parts = {name: part.value(state.start, end) * (is_met | (not part.needs_goal)) for name, part in rubric.items()}
    restraint = np.min(list(_restraints(end, state.baselines).values()), axis=0)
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
        restraints = _restraints(end, state.baselines)
        cause = min(restraints, key=lambda words: restraints[words][0])
        lines.append(f"{cause}, so the score is multiplied by {result['restraint']:.2f}.")
    return lines


def _verdict(value: float) -> str:
    return {0.0: "no", 1.0: "yes"}.get(value, f"{value:.0%}")
