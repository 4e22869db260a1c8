"""A market's options, and the network that they describe."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gridzoo.core.errors import InputError
from gridzoo.data.cases.loading import load_case
from gridzoo.data.profiles.loading import load_profile
from gridzoo.grid.network import Network
from gridzoo.grid.one_period import plain_network
from gridzoo.grid.reach import within_reach
from gridzoo.tasks.single_period.case_instances import STRESS, ProfileOptions
from gridzoo.tasks.single_period.minimums import minimum_scale, with_minimums_scaled

Megawatts = Annotated[float, Field(ge=0)]
_HARD_CASE = "case39_epri"


class MarketOptions(ProfileOptions):
    n_segments: int = Field(default=3, ge=1, le=20)
    max_markup: float = Field(default=2.0, gt=0, le=100)
    ramp_rate_fraction: float = Field(default=0.5, ge=0)  # of pmax, per half-hour
    ramp_up_mw: Megawatts | list[Megawatts] | None = None  # for every firm or for each, in place of the fraction
    ramp_down_mw: Megawatts | list[Megawatts] | None = None
    marginal_costs: list[list[float]] | None = None  # per firm: a polynomial in MW, highest power first
    price_cap: float | None = Field(default=None, gt=0, le=1e6)  # by default 1,000, or more if an offer could be
    price_floor: float = Field(default=-100.0, le=0, ge=-1e6)
    lmp_history_len: int = Field(default=4, ge=0, le=48)
    demand_scale: float = Field(default=1.0, gt=0, le=100)
    line_scale: float = Field(default=1.0, gt=0)


def market_network(options: MarketOptions) -> Network:
    """The grid, whose `load_mw` is the highest half-hour's. Units that give no power are held at their maximum."""
    network = with_minimums_scaled(*network_and_minimum_scale(options))
    # Segments, ramps, the price cap and the scales of observations all follow from the units' limits.
    return within_reach(network, all_curved=any(any(row[:-1]) for row in options.marginal_costs or []))


def network_and_minimum_scale(options: MarketOptions) -> tuple[Network, float]:
    """The grid under its stress, and the share of their minimums that its firms can keep."""
    if options.case is None and options.difficulty != "hard":
        limit_mw = np.array([400, np.inf, np.inf, np.inf, np.inf, 240])
        network = replace(
            load_case("case5_pjm"),
            load_mw=np.array([0.0, 500, 600, 400, 0]),
            flow_min_mw=-limit_mw,
            flow_max_mw=limit_mw,
        ).with_unit_limits(pmin_mw=[5, 10, 20, 10, 20])
    else:
        network = plain_network(load_case(_HARD_CASE if options.case is None else options.case))
    fleet = network.fleet
    stress = STRESS[options.difficulty]
    load_mw = network.load_mw - np.bincount(fleet.bus, np.minimum(fleet.pmax_mw, 0), network.n_buses)
    if not (fleet.pmax_mw > 0).any() or load_mw.sum() <= 0:
        raise InputError(f"{network.name} needs a unit that gives power, and a load, to be a market")
    network = replace(network, load_mw=load_mw * stress.peak * options.demand_scale)
    network = network.with_limits_scaled(stress.line_rating * options.line_scale)
    profile = load_profile(options.profile, options.area, options.timezone)
    return network, minimum_scale(fleet.pmin_mw[fleet.pmax_mw > 0], network.load_mw.sum(), profile)
