"""What a network can work out from a `graph` observation by physics alone, in torch. Power is in its base MW."""

from collections.abc import Mapping

import torch
from torch import Tensor

from gridzoo.tasks.set_points import REACH
from gridzoo.tasks.views import unbent

Graph = Mapping[str, Tensor]
Columns = Mapping[str, int]  # where each quantity starts in its table

_GROUNDING = 1e-6  # a path from each bus to earth, through which it takes its share
_BISECTIONS = 10


def column(graph: Graph, columns: Columns, name: str) -> Tensor:
    return unbent(graph[name.partition("_")[0]][..., columns[name]])


def shift_factors(graph: Graph, columns: Columns) -> Tensor:
    """(batch or 1, units, lines): the flow per MW that a unit gives, and its island's buses take in equal shares."""
    is_closed = column(graph, columns, "line_is_closed") if "line_is_closed" in columns else graph["line_mask"]
    layout = column(graph, columns, "line_reactance_pu"), is_closed, graph["line_buses"], graph["unit_bus"]
    is_one_case = all((each == each[:1]).all() for each in layout)
    reactance, is_closed, line_buses, unit_bus = (each[:1] if is_one_case else each for each in layout)
    identity = torch.eye(graph["bus"].shape[1], dtype=torch.float64, device=reactance.device)
    incidence = identity[line_buses[:, 0].long()] - identity[line_buses[:, 1].long()]
    flow_per_angle = incidence * torch.where(is_closed > 0, 1 / reactance, 0)[..., None]
    injection = identity[unit_bus.long()]
    angles = torch.linalg.solve(incidence.mT @ flow_per_angle + _GROUNDING * identity, injection.mT)
    return (flow_per_angle @ angles).mT.float()


class TrialDispatch:
    """The flows that some set-points would cause, as a change from those at merit order."""

    def __init__(self, graph: Graph, columns: Columns, factors: Tensor) -> None:
        self._factors = factors
        ends = (
            ("low", "high") if "unit_low_mw" in columns else ("pmin", "pmax")
        )  # under ramps, an action spans a window
        low, high = (column(graph, columns, f"unit_{end}_mw") for end in ends)
        self._range = high - low
        if "unit_link_efficiency" in columns:  # a link takes no part in the balance
            self._range = self._range * (column(graph, columns, "unit_link_efficiency") == 0)
        self._merit_share = column(graph, columns, "unit_merit_share")
        self._merit_flow = column(graph, columns, "line_merit_flow_mw")
        self._limits = [column(graph, columns, f"line_flow_{end}_mw") for end in ("min", "max")]
        self.merit_set_points = (self._merit_share - 0.5) / REACH * graph["unit_mask"]

    def shares(self, set_points: Tensor) -> Tensor:
        """Of each unit's range, balanced by one common shift, as the environment does it."""
        wanted = 0.5 + REACH * set_points.clamp(-1, 1)
        shift = wanted.new_zeros(len(wanted), 1)
        with torch.no_grad():
            for halvings in range(_BISECTIONS):
                shift -= self._surplus(wanted + shift).sign() * REACH / 2**halvings
        share = wanted + shift
        free_range = (self._range * (share > 0) * (share < 1)).sum(dim=1, keepdim=True)
        return (share - self._surplus(share) / free_range.clamp(min=0.1)).clamp(0, 1)

    def _surplus(self, share: Tensor) -> Tensor:
        return ((share.clamp(0, 1) - self._merit_share) * self._range).sum(dim=1, keepdim=True)

    def loading_and_overload(self, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Each line's flow over its limit, signed; and how far it is past that, which is negative if it has room."""
        flow = self._merit_flow + (((shares - self._merit_share) * self._range)[:, None] @ self._factors)[:, 0]
        limit = torch.where(flow > 0, self._limits[1], -self._limits[0]).clamp(min=1e-3)
        return flow / limit, flow.abs() - limit
