"""Scores: a scenario's own rubric, or the energy served between doing nothing and the reference."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats
from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Info
from gridzoo.tasks.emergency_ops.baselines import played_out
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end, last_refusal, lost_critical_zones, no_orders
from gridzoo.tasks.emergency_ops.orders import encoded
from gridzoo.tasks.emergency_ops.scenario import Scenario
from gridzoo.tasks.emergency_ops.world import World

_TIE_MWH = 1e-6
_EXTRA_LOSS_SHARES = [0.15, 0.4]  # of the weighted demand, past the reference's: free up to the first, then down to 0


@dataclass(frozen=True, eq=False)
class Anchors(Batch):
    """How the emergency ends with no order, and under the reference."""

    nothing_mwh: Floats  # weighted by priority
    reference_mwh: Floats
    reference_lost: Bools  # (batch, zones): critical, and dark at some step

    @classmethod
    def of(cls, start: World, scenario: Scenario | None) -> "Anchors":
        untended, tended = start.copy(), reference_end(start, scenario)
        hold_to_the_end(untended, no_orders(len(start)))
        return cls(untended.total("weighted_mw"), tended.total("weighted_mw"), lost_critical_zones(tended))


def reference_end(start: World, scenario: Scenario | None) -> World:
    if scenario is None or scenario.reference is None:
        return played_out(start)
    world = start[:1].copy()
    for number, order in enumerate(scenario.reference, 1):
        record, fault = encoded(world, order)
        world = advance(world, record)
        if world.status["refusal"][0]:
            raise InputError(f"reference: order {number} is refused: {fault or last_refusal(world)}")
    if world.status["spent"][0] > world.status["budget"][0]:
        raise InputError("reference: its orders overdraw the budget")
    hold_to_the_end(world, no_orders(1))
    return world[np.zeros(len(start), dtype=np.int64)]


def _is_disqualified(end: World, anchors: Anchors) -> dict[str, Bools]:
    is_needless = lost_critical_zones(end) & ~anchors.reference_lost
    return {
        "The budget is overdrawn.": end.status["spent"] > end.status["budget"],
        "A critical zone went dark that could be kept lit.": is_needless.any(axis=1),
    }


def grade(start: World, end: World, scenario: Scenario | None, anchors: Anchors) -> Info:
    if scenario is None or not scenario.rubric:
        served_mwh, span_mwh = end.total("weighted_mw"), anchors.reference_mwh - anchors.nothing_mwh
        between = ((served_mwh - anchors.nothing_mwh) / np.maximum(span_mwh, _TIE_MWH)).clip(0, 1)
        score = np.where(served_mwh >= anchors.reference_mwh - _TIE_MWH, 1.0, between)
        score *= ~np.any(list(_is_disqualified(end, anchors).values()), axis=0)
        return {"score": score, "energy_saved": score.copy()}
    is_met = scenario.goal.value(start, end) == 1
    parts = {name: part.value(start, end) * (is_met | (not part.needs_goal)) for name, part in scenario.rubric.items()}
    extra_share = (anchors.reference_mwh - end.total("weighted_mw")) / end.total("weighted_demand_mw")
    restraint = np.interp(extra_share, _EXTRA_LOSS_SHARES, [1, 0])
    weighted = sum(part.weight * parts[name] for name, part in scenario.rubric.items())
    return {"score": (weighted * restraint).round(9).clip(0, 1), **parts, "restraint": restraint}


def reasons(start: World, end: World, scenario: Scenario | None, anchors: Anchors) -> list[str]:
    """Why a batch of one got its grade."""
    if scenario is None or not scenario.rubric:
        share = (end.total("weighted_mw") / end.total("weighted_demand_mw"))[0]
        faults = [words for words, holds in _is_disqualified(end, anchors).items() if holds[0]]
        return [f"{share:.1%} of the demand was served, weighted by priority.", *faults]
    result, lines = grade(start, end, scenario, anchors), []
    goal = [words for words, value in scenario.goal.each(start, end).items() if value[0] < 1]
    for name, part in scenario.rubric.items():
        checks = (
            f"{words}: {'yes' if value[0] == 1 else f'{value[0]:.0%}' if value[0] else 'no'}"
            for words, value in part.each(start, end).items()
        )
        void = f"; it does not count unless {' and '.join(goal)}" if goal and part.needs_goal else ""
        lines.append(f"{name}, {result[name][0] * part.weight:.2f} of {part.weight:.2f}: {'; '.join(checks)}{void}.")
    if result["restraint"][0] < 1:
        lines.append(
            f"Far more load was lost than need be, so the score is multiplied by {result['restraint'][0]:.2f}."
        )
    return lines
