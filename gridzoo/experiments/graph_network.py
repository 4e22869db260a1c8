"""Message passing on a `graph` observation, in plain torch. No weight depends on the size of a grid.

Power does not hop from bus to bus: every unit moves every line at once. So after one exchange with their buses,
units and lines send each other messages directly, weighted by shift factors that follow from the reactances.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gridzoo.tasks.views import unbent

Graph = Mapping[str, Tensor]

_SMALL_GRID = 24  # lines. All such grids go through together, and larger ones by size, each without its padding
_GROUNDING = 1e-6  # a path from each bus to earth, so that islands and padding leave the Laplacian invertible
_NEVER = -1e4


class GraphNetwork(nn.Module):
    def __init__(self, n_columns: Mapping[str, int], reactance_column: int, width: int, rounds: int) -> None:
        super().__init__()
        self._reactance_column = reactance_column
        self.encode = nn.ModuleDict({part: nn.Linear(count, width) for part, count in n_columns.items()})
        self.from_bus = nn.ModuleDict({part: nn.Linear(n_columns["bus"], width) for part in ("unit", "start", "end")})
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))
        self.heads = nn.ModuleDict({part: _dense(width, width, 1) for part in ("line", "unit")})
        self.summary_size = 4 * width

    def forward(self, graph: Graph) -> dict[str, Tensor]:
        """A number for each "line" and each "unit", 0 for padding, and a "summary" of the grid."""
        count = len(graph["grid"])
        sizes = {"line": graph["line"].shape[1], "unit": graph["unit"].shape[1], "summary": self.summary_size}
        whole = {key: graph["grid"].new_zeros(count, size) for key, size in sizes.items()}
        n_lines = graph["line_mask"].sum(dim=1).clamp(min=_SMALL_GRID)
        for size in n_lines.unique():
            (rows,) = (n_lines == size).nonzero(as_tuple=True)
            for key, values in self._pass(_trimmed({key: each[rows] for key, each in graph.items()})).items():
                whole[key][rows, : values.shape[1]] = values
        return whole

    def _pass(self, graph: Graph) -> dict[str, Tensor]:
        masks = {part: graph[f"{part}_mask"][..., None] for part in ("bus", "line", "unit")}
        grid = self.encode["grid"](graph["grid"])[:, None]
        start, end = graph["line_buses"].unbind(dim=1)
        line = self.encode["line"](graph["line"])
        line = line + self.from_bus["start"](_at(graph["bus"], start)) + self.from_bus["end"](_at(graph["bus"], end))
        unit = self.encode["unit"](graph["unit"]) + self.from_bus["unit"](_at(graph["bus"], graph["unit_bus"])) + grid
        factors = shift_factors(graph, unbent(graph["line"][..., self._reactance_column]))
        for each in self.rounds:
            line, unit = each(line, unit, factors, masks["unit"])
        bus = self.encode["bus"](graph["bus"]).relu()
        means = [_mean(each, masks[part]) for part, each in (("bus", bus), ("line", line), ("unit", unit))]
        return {
            "line": (self.heads["line"](line) * masks["line"])[..., 0],
            "unit": (self.heads["unit"](unit) * masks["unit"])[..., 0],
            "summary": torch.cat([grid, *means], dim=2)[:, 0],
        }


class _Round(nn.Module):
    """Lines send something like shadow prices to the units, which send back something like changes of output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.slack = nn.Linear(width, 1)
        self.line_update = _dense(width, width, width)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_all = nn.Linear(2 * width, width, bias=False)
        self.unit_update = nn.Sequential(nn.LayerNorm(width), _dense(width, 2 * width, width))
        self.to_lines = nn.Linear(width, width)

    def forward(self, line: Tensor, unit: Tensor, factors: Tensor, unit_mask: Tensor) -> tuple[Tensor, Tensor]:
        # What one unit adds, others must give up. The network chooses which.
        slack = (self.slack(unit) + _NEVER * (1 - unit_mask)).softmax(dim=1)
        factors = (factors - slack.mT @ factors) * unit_mask  # (batch, units, lines)
        change = self.line_update(line)
        prices = _weighted(factors, change)
        unit = unit + self.from_lines(prices)
        unit = unit + self.from_all(torch.cat([slack.mT @ unit, _mean(unit, unit_mask)], dim=2))
        unit = unit + self.unit_update(unit)
        return line + change + _weighted(factors.mT, self.to_lines(unit)), unit


def shift_factors(graph: Graph, reactance: Tensor) -> Tensor:
    """(batch or 1, units, lines): the flow per MW that a unit gives and all units take back in equal shares."""
    structure = reactance, graph["line_buses"], graph["unit_bus"], graph["line_mask"], graph["unit_mask"]
    if all((each == each[:1]).all() for each in structure):  # one case
        structure = tuple(each[:1] for each in structure)  # type: ignore[assignment]
    reactance, line_buses, unit_bus, line_mask, unit_mask = structure
    identity = torch.eye(graph["bus"].shape[1], dtype=torch.float64, device=reactance.device)
    incidence = identity[line_buses[:, 0].long()] - identity[line_buses[:, 1].long()]
    flow_per_angle = incidence * torch.where(line_mask > 0, 1 / reactance, 0)[..., None]
    injection = identity[unit_bus.long()]
    injection = injection - _mean(injection, unit_mask[..., None])
    angles = torch.linalg.solve(incidence.mT @ flow_per_angle + _GROUNDING * identity, injection.mT)
    return (flow_per_angle @ angles).mT.float()


def _weighted(factors: Tensor, messages: Tensor) -> Tensor:
    """Half of each message by the factor, which has a direction, and half by its square, which has none."""
    directed, undirected = messages.chunk(2, dim=2)
    return torch.cat([factors @ directed, factors.square() @ undirected], dim=2)


def _trimmed(graph: Graph) -> Graph:
    """Without the padding that every row has."""
    bus, line, unit = (
        slice(int(graph[f"{part}_mask"].any(dim=0).nonzero().max()) + 1) for part in ("bus", "line", "unit")
    )
    kept = {"bus": bus, "line": line, "unit": unit}
    tables = {key: graph[key][:, rows] for part, rows in kept.items() for key in (part, f"{part}_mask")}
    last_bus = bus.stop - 1  # a bus that is out of service may be past it
    ends = {"line_buses": graph["line_buses"][..., line], "unit_bus": graph["unit_bus"][:, unit]}
    return {"grid": graph["grid"], **tables, **{key: each.clamp(max=last_bus) for key, each in ends.items()}}


def _at(by_bus: Tensor, buses: Tensor) -> Tensor:
    return by_bus.take_along_dim(buses.long()[..., None], dim=1)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)


def _dense(n_inputs: int, width: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, width), nn.SiLU(), nn.Linear(width, n_outputs))
