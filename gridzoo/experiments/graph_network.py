"""Message passing on a `graph` observation, in plain torch. No weight depends on the size of a grid.

Power does not hop from bus to bus: every unit moves every line at once. So after one exchange with their buses,
units and lines send each other messages directly, weighted by shift factors.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gridzoo.experiments.graph_physics import Columns, Graph, TrialDispatch, shift_factors

_SMALL_GRID = 24  # lines. All such grids go through together, and larger ones by size, each without its padding
_NEVER = -1e4
_QUIET_LOADING = 0.7  # a line that has stayed below it sends nothing, so that hundreds of idle ones add no noise
_SHARPNESS = (3.0, 30.0, 300.0)  # an overload is shown at each of these scales


class GraphNetwork(nn.Module):
    def __init__(self, sizes: Mapping[str, int], columns: Columns, acts_on: Sequence[str], width: int, rounds: int):
        """`sizes` counts the columns of each table."""
        super().__init__()
        self._columns = columns
        self.encode = nn.ModuleDict({part: nn.Linear(count, width) for part, count in sizes.items()})
        self.from_bus = nn.ModuleDict({part: nn.Linear(sizes["bus"], width) for part in ("unit", "start", "end")})
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))
        is_dispatch = tuple(acts_on) == ("unit",) and "unit_merit_share" in columns
        self.trials: Any = nn.ModuleList(_Trial(width) for _ in range(rounds * is_dispatch))
        self.heads = nn.ModuleDict({part: _dense(width, width, 1) for part in acts_on if not is_dispatch})
        self._acts_on = acts_on
        self.summary_size = 4 * width

    def forward(self, graph: Graph) -> dict[str, Tensor]:
        """A "summary" of the grid, and a number for each line or unit that it acts on, which is 0 for padding."""
        sizes = {part: graph[part].shape[1] for part in self._acts_on} | {"summary": self.summary_size}
        whole = {key: graph["grid"].new_zeros(len(graph["grid"]), size) for key, size in sizes.items()}
        n_lines = graph["line_mask"].sum(dim=1).clamp(min=_SMALL_GRID)
        for size in n_lines.unique():
            (rows,) = (n_lines == size).nonzero(as_tuple=True)
            for key, values in self._pass(_trimmed({key: each[rows] for key, each in graph.items()})).items():
                whole[key][rows, : values.shape[1]] = values
        return whole

    def _pass(self, graph: Graph) -> dict[str, Tensor]:
        grid = self.encode["grid"](graph["grid"])[:, None]
        start, end = graph["line_buses"].unbind(dim=1)
        line = self.encode["line"](graph["line"])
        line = line + self.from_bus["start"](_at(graph["bus"], start)) + self.from_bus["end"](_at(graph["bus"], end))
        unit = self.encode["unit"](graph["unit"]) + self.from_bus["unit"](_at(graph["bus"], graph["unit_bus"]))
        factors = shift_factors(graph, self._columns)
        unit_mask = graph["unit_mask"][..., None]
        outputs = {}
        if self.trials:
            line, unit, outputs["unit"] = self._dispatch(graph, line, unit, factors)
        else:
            unit = unit + grid
            for each in self.rounds:
                line, unit = each(line, unit, factors, unit_mask, graph["line_mask"][..., None])
        tables = {"bus": self.encode["bus"](graph["bus"]).relu(), "line": line, "unit": unit}
        outputs |= {part: head(tables[part])[..., 0] for part, head in self.heads.items()}
        means = [_mean(table, graph[f"{part}_mask"][..., None]) for part, table in tables.items()]
        summary = torch.cat([grid, *means], dim=2)[:, 0]
        return {part: each * graph[f"{part}_mask"] for part, each in outputs.items()} | {"summary": summary}

    def _dispatch(self, graph: Graph, line: Tensor, unit: Tensor, factors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From merit order, each round sees the flows of the set-points so far, and moves them."""
        physics = TrialDispatch(graph, self._columns, factors)
        set_points = physics.merit_set_points
        voice = torch.zeros_like(graph["line_mask"])
        for each, trial in zip(self.rounds, self.trials, strict=True):
            shares = physics.shares(set_points)
            loading, overload = physics.loading_and_overload(shares)
            voice = voice.maximum(((loading.abs() - _QUIET_LOADING) / (1 - _QUIET_LOADING)).clamp(max=1).detach())
            line = line + trial.of_lines(loading, overload)
            unit = unit + trial.of_units(shares, set_points)
            line, unit = each(line, unit, factors, graph["unit_mask"][..., None], voice[..., None])
            set_points = set_points + trial.move(unit)[..., 0]
        return line, unit, set_points


class _Round(nn.Module):
    """Lines send something like shadow prices to the units, which send back something like changes of output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.slack = nn.Linear(width, 1)
        self.to_lines = nn.Linear(width, width)
        self.line_update = _dense(width, width, width)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_all = nn.Linear(2 * width, width, bias=False)
        self.unit_update = _dense(width, 2 * width, width)

    def forward(
        self, line: Tensor, unit: Tensor, factors: Tensor, mask: Tensor, voice: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`mask` is the units', and `voice` is how much each line is heard."""
        # What one unit adds, others must give up. The network chooses which.
        slack = (self.slack(unit) + _NEVER * (1 - mask)).softmax(dim=1)
        has_others = mask.sum(dim=1, keepdim=True) > 1
        factors = (factors - has_others * slack.mT @ factors) * mask  # (batch, units, lines)
        change = self.line_update(line + _weighted(factors.mT, self.to_lines(unit)))
        unit = unit + self.from_lines(_weighted(factors, change * voice))
        unit = unit + self.from_all(torch.cat([slack.mT @ unit, _mean(unit, mask)], dim=2))
        return line + change, unit + self.unit_update(unit)


class _Trial(nn.Module):
    """What one round makes of a trial dispatch, and how it moves the set-points."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lines = nn.Linear(2 * len(_SHARPNESS) + 1, width)
        self.units = nn.Linear(4, width)
        self.move = nn.Linear(width, 1)
        nn.init.zeros_(self.move.weight)
        nn.init.zeros_(self.move.bias)

    def of_lines(self, loading: Tensor, overload: Tensor) -> Tensor:
        sizes = (overload[..., None].detach() * overload.new_tensor(_SHARPNESS)).tanh() + 1
        direction = loading.clamp(-2, 2)[..., None]
        return self.lines(torch.cat([sizes, sizes * direction.sign(), direction], dim=2))

    def of_units(self, shares: Tensor, set_points: Tensor) -> Tensor:
        return self.units(torch.stack([shares, set_points, shares <= 0, shares >= 1], dim=2))


def _weighted(factors: Tensor, messages: Tensor) -> Tensor:
    """Half of each message by the factor, which has a direction, and half by its square, which has none."""
    directed, undirected = messages.chunk(2, dim=2)
    return torch.cat([factors @ directed, factors.square() @ undirected], dim=2)


def _trimmed(graph: Graph) -> Graph:
    """Without the padding that every row has."""
    counts = {part: _last_real(graph[f"{part}_mask"]) + 1 for part in ("bus", "line", "unit")}
    tables = {key: graph[key][:, :count] for part, count in counts.items() for key in (part, f"{part}_mask")}
    ends = {
        "line_buses": graph["line_buses"][..., : counts["line"]],
        "unit_bus": graph["unit_bus"][:, : counts["unit"]],
    }
    last_bus = counts["bus"] - 1  # a bus that is out of service may be past it
    return {"grid": graph["grid"], **tables, **{key: each.clamp(max=last_bus) for key, each in ends.items()}}


def _last_real(mask: Tensor) -> int:
    return int((mask * torch.arange(mask.shape[1], device=mask.device)).max())


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)


def _at(by_bus: Tensor, buses: Tensor) -> Tensor:
    return by_bus.take_along_dim(buses.long()[..., None], dim=1)


def _dense(n_inputs: int, width: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(n_inputs), nn.Linear(n_inputs, width), nn.SiLU(), nn.Linear(width, n_outputs))
