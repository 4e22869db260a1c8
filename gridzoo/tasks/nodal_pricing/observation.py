"""What NodalPricing's agent sees: the view of generated DC-OPF, then every line's loading at merit order."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.nodal_pricing.instances import PricingState
from gridzoo.tasks.observation import Features, as_observation
from gridzoo.tasks.single_period.observation import SHARE_SCALE, TightestLinesView

_LINES_SHOWN = 6


class PricingView:
    def __init__(self, n_units: int, n_lines: int) -> None:
        self._tightest = TightestLinesView(n_units, _LINES_SHOWN)
        self.features = Features(tightest_lines=self._tightest.features.dtype, loading=n_lines)

    def observe(self, state: PricingState) -> Floats:
        snapshot = state.priced.snapshot
        tightest_lines = self._tightest.shown(snapshot, LineLimits(snapshot.grid), state.unit_order, state.line_order)
        return as_observation(*tightest_lines, SHARE_SCALE * (state.by_entry(np.abs(state.merit_loading)) - 1))
