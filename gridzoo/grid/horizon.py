"""Some periods of a network, as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.commitment import Commitment
from gridzoo.grid.links import Links
from gridzoo.grid.network import Network
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.storage import Storage


@dataclass(frozen=True, eq=False)
class Horizon:
    """`dataclasses.replace` gives it another load, other weather or another start.

    The state before the first period is `ramps.initial_mw`, `commitment.initial_hours` and `storage.initial_mwh`.
    """

    network: Network  # for its lines, and its units' buses and cost curves
    time: np.ndarray  # (periods,)
    hours: Floats
    weight: Floats
    load_mw: Floats  # (periods, buses)
    pmin_mw: Floats  # (periods, units), of a unit that is on
    pmax_mw: Floats
    price: Floats  # (periods, units): see `Fleet.with_linear_price`
    ramps: Ramps  # in each part, what may vary can have a row for each period
    commitment: Commitment
    links: Links
    storage: Storage

    @property
    def times(self) -> list[str]:
        return [str(each) for each in (self.time.astype("datetime64[m]") if self.time.dtype.kind == "M" else self.time)]

    @classmethod
    def of(cls, network: Network, periods: Ints, forecast: bool = False) -> "Horizon":
        """As they are, or as they were forecast. With no series, each is an hour of the network as it stands."""

        def over(quantity: str) -> Floats:
            return network.over(quantity, periods, forecast)

        series = network.series
        ramps = network.ramps or Ramps.unlimited(network.n_units)
        return cls(
            network=network,
            time=periods if series is None else series.time[periods],
            hours=np.ones(len(periods)) if series is None else series.hours[periods],
            weight=np.ones(len(periods)) if series is None else series.weight[periods],
            load_mw=over("load_mw") * network.bus_in_service,
            pmin_mw=over("pmin_mw"),
            pmax_mw=over("pmax_mw"),
            price=over("price"),
            ramps=replace(ramps, up_mw=over("ramp_up_mw"), down_mw=over("ramp_down_mw")),
            commitment=network.commitment or Commitment.always_on(network.n_units),
            links=replace(network.links, min_mw=over("link_min_mw"), max_mw=over("link_max_mw")),
            storage=replace(network.storage, inflow_mw=over("inflow_mw")),
        )
