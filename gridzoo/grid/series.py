"""What changes from one period to the next: loads, availability and offers, with their forecasts."""

from dataclasses import dataclass, field

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.errors import InputError

# Each quantity that may vary, and the table whose rows it is about.
QUANTITIES = {
    "load_mw": "buses",
    "pmin_mw": "units",
    "pmax_mw": "units",
    "price": "units",
    "ramp_up_mw": "units",
    "ramp_down_mw": "units",
    "link_min_mw": "links",
    "link_max_mw": "links",
    "inflow_mw": "storage",
}


@dataclass(frozen=True, eq=False)
class Varying(Batch):
    """One quantity of those elements at which it varies. They may share curves, as the buses of a region do."""

    curves: Floats  # (periods, curves)
    elements: Ints  # (k,): positions among the buses, units, links or stores
    curve: Ints  # (k,): which curve each follows
    scale: Floats  # (k,): and by what it is multiplied

    @classmethod
    def of_columns(cls, values: Floats, elements: Ints) -> "Varying":
        return cls(values, elements, np.arange(len(elements)), np.ones(len(elements)))

    def at(self, periods: Ints) -> Floats:
        """(..., k) for periods of any shape."""
        return self.curves[periods][..., self.curve] * self.scale


@dataclass(frozen=True, eq=False)
class Series(Batch):
    """`Network.over` reads it, and fills in the elements that do not vary."""

    time: np.ndarray  # (periods,): when each starts, or the file's own labels
    hours: Floats  # how long each lasts
    weight: Floats  # for how many hours its cost counts
    actual: dict[str, Varying] = field(default_factory=dict)  # by the names in `QUANTITIES`
    forecast: dict[str, Varying] = field(default_factory=dict)  # a day ahead. What has none is known exactly

    def check(self) -> None:
        for name in ("hours", "weight"):
            values = getattr(self, name)
            if values.shape != self.time.shape or not (np.isfinite(values) & (values > 0)).all():
                raise InputError(f"each period needs {name} above 0")
        for name, varying in (*self.actual.items(), *self.forecast.items()):
            if len(varying.curves) != len(self.time):
                raise InputError(f"the series {name} has {len(varying.curves)} periods, not {len(self.time)}")
