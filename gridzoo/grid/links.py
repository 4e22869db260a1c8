"""DC links: lines whose flow is chosen, and does not follow the angles."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.rows import total_by_group
from gridzoo.grid.checks import refuse_any


@dataclass(frozen=True, eq=False)
class Links(Batch):
    """Arrays are (links,). A link takes its flow at `from_bus`, and gives `efficiency * flow - loss_mw` at `to_bus`.

    The same line holds for a negative flow, as in MATPOWER and PyPSA.
    """

    ids: np.ndarray  # the file's own names
    from_bus: Ints
    to_bus: Ints
    min_mw: Floats
    max_mw: Floats
    efficiency: Floats
    loss_mw: Floats  # whatever the flow
    price: Floats  # $/MWh of the signed flow

    def injection_mw(self, link_mw: Floats, n_buses: int) -> Floats:
        """(batch, buses): what (batch, links) flows give at each bus."""
        at_ends_mw = np.hstack([-link_mw, self.efficiency * link_mw - self.loss_mw])
        return total_by_group(at_ends_mw, np.append(self.from_bus, self.to_bus)[None], n_buses)

    def check(self) -> None:
        numbers = np.stack([self.min_mw, self.max_mw, self.efficiency, self.loss_mw, self.price])
        refuse_any(~np.isfinite(numbers).all(axis=0), "link", "has a value that is not a finite number", self.ids)
        refuse_any(self.min_mw > self.max_mw, "link", "has a minimum flow above its maximum", self.ids)


_NONE = np.empty(0, dtype=np.int64)
NO_LINKS = Links(_NONE, _NONE, _NONE, *np.empty((5, 0)))
