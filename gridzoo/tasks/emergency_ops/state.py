"""What is true of an emergency at one step."""

from dataclasses import dataclass
from typing import Any

from gridzoo.core.batch import Batch, Bools, Floats
from gridzoo.tasks.emergency_ops.scenario import Scenario
from gridzoo.tasks.emergency_ops.system import PowerSystem, Records


@dataclass(frozen=True, eq=False)
class BaselineOutcomes(Batch):
    """How the emergency ends with no order, and under the reference."""

    nothing_mwh: Floats  # weighted by priority
    reference_mwh: Floats
    reference_late_mwh: Floats  # in the second half of the steps
    reference_unserved_mwh: Floats  # (batch, zones), not weighted
    reference_lost: Bools  # (batch, zones): critical, and dark at some step


@dataclass(frozen=True, eq=False)
class EmergencyState(Batch):
    system: PowerSystem
    menu: Records  # (batch, choices) of `ORDER`
    start: PowerSystem
    baselines: BaselineOutcomes | None  # None if it is not scored
    scenario: Scenario | None  # None if it was generated
    log: tuple[dict[str, Any], ...] = ()  # the typed orders so far, each with its "refusal"
