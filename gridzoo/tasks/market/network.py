"""The network that a market's options describe."""

from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Floats, concatenate
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.data.cases.loading import load_case
from gridzoo.grid.network import Network
from gridzoo.grid.one_period import warn_of
from gridzoo.grid.reach import within_reach
from gridzoo.grid.series import Varying
from gridzoo.grid.storage import NO_STORAGE, Storage
from gridzoo.tasks.market.options import MarketOptions, StoreOptions
from gridzoo.tasks.single_period.case_instances import STRESS

_HARD_CASE = "case39_epri"
_PLAYED_SERIES = {"load_mw", "pmax_mw", "pmin_mw"}  # no unit of a case has to run, so its minimum binds nothing


def is_default_grid(options: MarketOptions) -> bool:
    return options.case is None and options.difficulty != "hard"


def market_network(options: MarketOptions) -> Network:
    """The grid under its stress, whose `load_mw` is the peak. Units that give no power are held at their maximum."""
    network = _playable(_case(options), options)
    fleet = network.fleet
    stress = STRESS[options.difficulty]
    held_mw = -np.bincount(fleet.bus, np.minimum(fleet.pmax_mw, 0), network.n_buses).astype(float)
    if not (fleet.pmax_mw > 0).any() or (network.load_mw + held_mw).sum() <= 0:
        raise InputError(f"{network.name} needs a unit that gives power, and a load, to be a market")
    network = _with_load(network, held_mw, stress.peak, options.demand_scale)
    network = network.with_limits_scaled(stress.line_rating * options.line_scale)
    if options.storage is not None:
        stores = [_store(network, number, given) for number, given in enumerate(options.storage)]
        network = replace(network, storage=concatenate(stores or [NO_STORAGE]))
    # Segments, ramps and the scales of observations all follow from the units' limits.
    return within_reach(network, all_curved=any(any(row[:-1]) for row in options.marginal_costs or []))


def _case(options: MarketOptions) -> Network:
    if not is_default_grid(options):
        return load_case(_HARD_CASE if options.case is None else options.case)
    limit_mw = np.array([400, np.inf, np.inf, np.inf, np.inf, 240])
    return replace(
        load_case("case5_pjm"),
        load_mw=np.array([0.0, 500, 600, 400, 0]),
        flow_min_mw=-limit_mw,
        flow_max_mw=limit_mw,
    ).with_unit_limits(pmin_mw=[5, 10, 20, 10, 20])


def _playable(network: Network, options: MarketOptions) -> Network:
    """A profile takes the place of the series. Where they are played, a unit's maximum is the most that they give."""
    left_out = ["start-up costs and minimum times"] if network.commitment else []
    if network.series is not None and "profile" in options.model_fields_set:
        left_out.append("series (it takes the peak, and follows the profile)")
        network = network.at(network.peak_period)
    if network.series is not None:
        left_out += [f"the series of {name}" for name in sorted(network.series.actual.keys() - _PLAYED_SERIES)]
        most_mw = network.over("pmax_mw", np.arange(network.n_periods)).max(axis=0)
        network = network.with_unit_limits(pmax_mw=np.maximum(network.fleet.pmax_mw, most_mw))
    warn_of(left_out, network, "the market")
    return network


def _with_load(network: Network, added_mw: Floats, peak_share: float, scale: float) -> Network:
    """With more load at each bus, and then all of it scaled, in its series too."""

    def changed(quantities: dict[str, Varying], forecast: bool) -> dict[str, Varying]:
        if "load_mw" not in quantities:
            return quantities
        load_mw = network.over("load_mw", np.arange(network.n_periods), forecast) + added_mw
        return quantities | {"load_mw": Varying.of_columns(load_mw * peak_share * scale, np.arange(network.n_buses))}

    series = network.series
    if series is not None:
        series = replace(series, actual=changed(series.actual, False), forecast=changed(series.forecast, True))
    return replace(network, load_mw=(network.load_mw + added_mw) * peak_share * scale, series=series)


def _store(network: Network, number: int, given: StoreOptions) -> Storage:
    names = [str(name) for name in network.bus_ids]
    if str(given.bus) not in names:
        raise unknown_name("bus for storage", given.bus, names)
    bus = names.index(str(given.bus))
    if not network.bus_in_service[bus]:
        raise InputError(f"storage cannot stand at bus {given.bus}, which is out of service")
    one_way = given.efficiency**0.5
    return replace(
        NO_STORAGE.map_arrays(lambda empty: np.zeros(1, empty.dtype)),
        ids=np.array([number + 1]),
        bus=np.array([bus]),
        charge_mw=np.array([given.power_mw]),
        discharge_mw=np.array([given.power_mw]),
        energy_mwh=np.array([given.energy_mwh]),
        charge_efficiency=np.array([one_way]),
        discharge_efficiency=np.array([one_way]),
    )
