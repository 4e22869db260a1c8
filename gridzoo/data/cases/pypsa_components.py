"""One kind of a PyPSA network's components, read an attribute at a time."""

from typing import Any

import numpy as np
import pandas as pd

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError
from gridzoo.grid.checks import refuse_any


class Components:
    """The active ones. An attribute's values are (periods, components), or one row if it has no series."""

    def __init__(self, network: Any, kind: str) -> None:
        self.kind = kind
        self._source = network.components[kind]
        self._snapshots = network.snapshots
        self.static = self._source.static[self._source.static["active"].astype(bool)]
        for attribute, series in self._source.dynamic.items():
            strays = series.columns.difference(self._source.static.index)
            if len(strays) and attribute in self._inputs():
                raise InputError(f"the series {attribute} names {strays[0]!r}, which is no {kind}")

    def __getitem__(self, attribute: str) -> Floats:
        values = self.static[attribute].to_numpy(dtype=float)[None]
        series = self._source.dynamic.get(attribute, pd.DataFrame())
        varies = self.static.index.isin(series.columns)
        if varies.any():
            values = values.repeat(len(self._snapshots), axis=0)
            values[:, varies] = series.loc[self._snapshots, self.static.index[varies]].to_numpy(dtype=float)
        return values

    def limit(self, per_unit: str, nominal: str) -> Floats:
        """A share of 0 gives 0 even of an infinite size."""
        share = self[per_unit]
        limit = np.where(share == 0, 0, share * self[nominal])
        self.refuse(np.isnan(limit), f"has no number for {per_unit} or {nominal}")
        return limit

    def constant(self, values: Floats, attribute: str) -> Floats:
        """(components,), of values that gridzoo cannot vary."""
        self.refuse(np.isnan(values), f"has no number for {attribute}")
        self.refuse(values != values[0], f"has a {attribute} that varies in time, which is not modelled")
        return values[0]

    def steady(self, attribute: str) -> Floats:
        return self.constant(self[attribute], attribute)

    def refuse_unless_default(self, *attributes: str, among: Any = True) -> None:
        for attribute in attributes:
            values = self[attribute]
            default = float(self._source.defaults.at[attribute, "default"])
            is_set = ~np.isnan(values) & (values != default)
            self.refuse(is_set & among, f"has {attribute} set, which is not modelled")

    def refuse(self, is_faulty: Bools, fault: str) -> None:
        is_ever_faulty = np.asarray(np.atleast_2d(is_faulty).any(axis=0))
        refuse_any(is_ever_faulty, self.kind, fault, self.static.index.to_numpy())

    def table(self, buses: dict[str, str], columns: dict[str, Any], required: tuple[str, ...]) -> pd.DataFrame:
        """For `Network.from_tables`. The inactive ones are out of service, with 1 in each required column."""
        everyone = self._source.static
        table = pd.DataFrame(columns, self.static.index).reindex(everyone.index)
        table.loc[~everyone.index.isin(self.static.index), list(required)] = 1.0
        ends = {ours: everyone[theirs] for ours, theirs in buses.items()}
        return table.assign(**ends, in_service=everyone["active"].astype(bool))

    def varying(self, values: Floats) -> pd.DataFrame:
        """The columns that change in time."""
        changes = (values != values[0]).any(axis=0)
        columns = np.broadcast_to(values[:, changes], (len(self._snapshots), changes.sum()))
        return pd.DataFrame(columns, columns=self.static.index[changes])

    def _inputs(self) -> pd.Index:
        defaults = self._source.defaults
        return defaults.index[defaults["status"].str.startswith("Input")]


def output_range(components: Components) -> tuple[Floats, Floats]:
    """Of generators or links. A `p_set` fixes the output."""
    set_mw = components["p_set"]
    low_mw = np.fmax(components.limit("p_min_pu", "p_nom"), set_mw)
    high_mw = np.fmin(components.limit("p_max_pu", "p_nom"), set_mw)
    components.refuse(low_mw > high_mw + 1e-9, "has a p_min_pu above its p_max_pu, or a p_set outside them")
    return np.minimum(low_mw, high_mw), np.maximum(low_mw, high_mw)
