"""How a policy did over a set of episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.base import Info


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    policy: str
    results: Info  # per episode: "return", and all that `info` holds at its end
    part_names: tuple[str, ...]
    graded_as_reply: bool = False  # a baseline that no action can express

    def __repr__(self) -> str:
        return f"Report({self.summary()})"

    @property
    def scores(self) -> Floats:
        return self.results["score"]

    @property
    def mean_score(self) -> float:
        return float(self.scores.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean score, by the normal approximation."""
        count = len(self.scores)
        margin = 1.96 * float(self.scores.std(ddof=1)) / count**0.5 if count > 1 else 1.0
        return max(self.mean_score - margin, 0.0), min(self.mean_score + margin, 1.0)

    @property
    def feasible_share(self) -> float | None:
        return float(self.results["feasible"].mean()) if "feasible" in self.results else None

    @property
    def mean_gap(self) -> float | None:
        """|C - C*| / C* over the feasible episodes, since an infeasible one's cost means nothing."""
        return float(self._gaps.mean()) if len(self._gaps) else None

    @property
    def worst_gap(self) -> float | None:
        return float(self._gaps.max()) if len(self._gaps) else None

    @property
    def parts(self) -> dict[str, float]:
        """The mean of each part of the rubric, before its weight."""
        return {name: float(self.results[name].mean()) for name in self.part_names}

    @property
    def _gaps(self) -> Floats:
        return self.results["gap"][self.results["feasible"]] if "gap" in self.results else np.empty(0)

    def summary(self) -> dict[str, Any]:
        """Everything but the episodes, ready for JSON."""
        names = ("mean_score", "interval", "feasible_share", "mean_gap", "worst_gap", "parts", "graded_as_reply")
        return {"policy": self.policy, "episodes": len(self.scores)} | {name: getattr(self, name) for name in names}
