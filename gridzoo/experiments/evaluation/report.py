"""How a policy did over a set of episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from gridzoo.core.batch import Bools, Floats
from gridzoo.tasks.base import Info, Metric
from gridzoo.tasks.game import Table


class Versus(NamedTuple):
    """A policy beside the best baseline, on the same episodes."""

    baseline: str
    baseline_mean: float
    difference: float
    margin: float | None  # half of the paired difference's 95% interval; None after one episode

    def in_words(self) -> str:
        return difference_in_words(self.difference, self.margin)


def difference_in_words(difference: float, margin: float | None) -> str:
    return f"{difference:+z.3f}" + ("" if margin is None else f" ± {margin:.3f}")


def _margin(values: Floats) -> float | None:
    """Half of the 95% interval of their mean, by Student's t."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * values.std(ddof=1)) / count**0.5 if count > 1 else None


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    policy: str
    results: Info  # per episode: "return", "constraint_cost", and all that `info` holds at its end
    part_names: tuple[str, ...]
    classes: Mapping[str, Bools]  # the episodes of each kind that the task tells apart
    notes: Mapping[str, Any]  # what the task worked out from its options
    graded_as_reply: bool = False  # a baseline that no action can express
    measure_labels: Mapping[str, str] = field(default_factory=dict)
    versus: Versus | None = None

    def __repr__(self) -> str:
        return f"Report({self.summary()})"

    def of_episodes(self, is_kept: Bools) -> "Report":
        results, classes = (
            {key: values[is_kept] for key, values in each.items()} for each in (self.results, self.classes)
        )
        return replace(self, results=results, classes=classes)

    def beside(self, baselines: "Sequence[Report]") -> "Report":
        """With its `versus` the best of `baselines`, which played the same episodes."""
        best = max(baselines, key=lambda baseline: baseline.merit)
        differences = self.merits - best.merits
        return replace(self, versus=Versus(best.policy, best.merit, float(differences.mean()), _margin(differences)))

    @property
    def scores(self) -> Floats:
        return self.results["score"]

    @property
    def mean_score(self) -> float:
        return float(self.scores.mean())

    @property
    def median_score(self) -> float:
        return float(np.median(self.scores))

    @property
    def by_class(self) -> dict[str, dict[str, float]]:
        """The share, mean score and median score of each class that occurs."""
        return {
            name: {"share": float(is_in.mean()), "mean": float(scores.mean()), "median": float(np.median(scores))}
            for name, is_in in self.classes.items()
            if len(scores := self.scores[is_in])
        }

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean score."""
        margin = _margin(self.scores)
        margin = 1.0 if margin is None else margin
        return max(self.mean_score - margin, 0.0), min(self.mean_score + margin, 1.0)

    @property
    def feasible_share(self) -> float | None:
        return self._mean_of("feasible")

    @property
    def mean_return(self) -> float | None:
        """None for a reply or for orders, which are not played through `step`."""
        return self._mean_of("return")

    @property
    def mean_constraint_cost(self) -> float | None:
        """Of an episode's sum of `info["cost"]`. None where `mean_return` is."""
        return self._mean_of("constraint_cost")

    def _mean_of(self, key: str) -> float | None:
        return float(self.results[key].mean()) if key in self.results else None

    @property
    def constraint_cost_bound(self) -> float:
        """The top of that mean's 95% interval."""
        costs = self.results["constraint_cost"]
        return float(costs.mean()) + (_margin(costs) or 0.0)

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
    def measures(self) -> dict[str, float]:
        """The mean of each quantity that the task reports beside its score."""
        return {name: float(self.results[name].mean()) for name in self.measure_labels if name in self.results}

    @property
    def _gaps(self) -> Floats:
        return (
            self.results["gap"][self.results["feasible"] > 0]
            if self.results.keys() >= {"gap", "feasible"}
            else np.empty(0)
        )

    @property
    def merits(self) -> Floats:
        """Each episode's score, or its return if it has none."""
        return self.results["score" if "score" in self.results else "return"]

    @property
    def merit(self) -> float:
        """What a trainer selects by. More is better."""
        return float(self.merits.mean())

    def headline(self) -> str:
        return f"{'score' if 'score' in self.results else 'return'} {self.merit:.4f}"

    def curve_point(self) -> dict[str, float | None]:
        point = {name: self._mean_of(name) for name in ("return", "score")}
        point |= {"feasible_share": self.feasible_share, "mean_gap": self.mean_gap, **self.measures}
        point["mean_constraint_cost"] = self.mean_constraint_cost
        if self.versus:
            _, point["baseline"], point["difference"], point["margin"] = self.versus
        return point

    def summary(self) -> dict[str, Any]:
        """Everything but the episodes, ready for JSON."""
        names = ["mean_score", "median_score", "interval", "feasible_share", "mean_gap", "worst_gap", "parts"]
        names += ["mean_return", "mean_constraint_cost", "measures", "by_class", "notes", "graded_as_reply"]
        about = {"policy": self.policy, "episodes": len(self.scores), "versus": self.versus and self.versus._asdict()}
        return about | {name: getattr(self, name) for name in names}


@dataclass(frozen=True, eq=False)
class GameReport:
    """A game has metrics in place of a score. Each is also an attribute."""

    policy: str
    episodes: int
    metrics: Mapping[str, Any]  # a number, None where it is undefined, or a dict by agent
    ranked_by: Metric
    notes: Mapping[str, Any]
    footnote: str
    tables: Mapping[str, Table] = field(default_factory=dict, repr=False)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("metrics", ()):
            raise AttributeError(f"a game's report has no {name!r}: see its metrics")
        return self.metrics[name]

    def to_frames(self) -> dict[str, Any]:
        """The results of every step, as pandas data frames by name."""
        import pandas as pd  # slow to import

        return {
            name: pd.DataFrame(dict(zip(table, map(np.ravel, np.broadcast_arrays(*table.values())), strict=True)))
            for name, table in self.tables.items()
        }

    @property
    def merit(self) -> float:
        value = self.metrics[self.ranked_by.key]
        return -np.inf if value is None else self.ranked_by.sign * value

    def headline(self) -> str:
        return f"{self.ranked_by.key} {self.ranked_by.sign * self.merit:.4f}"

    def curve_point(self) -> dict[str, float | None]:
        point: dict[str, float | None] = {}
        for name, value in self.metrics.items():
            point |= (
                {f"{name}_{agent}": each for agent, each in value.items()} if isinstance(value, dict) else {name: value}
            )
        return point

    def summary(self) -> dict[str, Any]:
        return {"policy": self.policy, "episodes": self.episodes, **self.metrics, "notes": self.notes}


AnyReport = Report | GameReport
