"""A case as this task plays it. The simulator and the bound both read this one network, so they cannot disagree."""

from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Bools
from gridzoo.core.errors import InputError
from gridzoo.grid.checks import refuse_any
from gridzoo.grid.commitment import Commitment
from gridzoo.grid.network import Network
from gridzoo.grid.one_period import warn_of
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.reach import within_reach
from gridzoo.grid.storage import Storage
from gridzoo.tasks.network_days import extreme_loads_mw, is_renewable, left_out_of_days

_N_CHORDS = 4  # of a quadratic cost
_SERIES = ("load_mw", "pmax_mw")

# For a case with no commitment data, by the size of a unit. They follow RTS-GMLC's own.
_SIZES_MW = [25, 100, 400]  # the largest of each class but the last
_MINIMUM_HOURS = np.array([1.0, 2.0, 6.0, 12.0])  # up, and down
_STARTUP_HOURS = np.array([0.1, 2.0, 3.0, 5.0])  # a start costs as much as this long at full output
_RAMP_SHARES = np.array([1.0, 1.0, 0.7, 0.5])  # of its maximum, in an hour
_MINIMUM_SHARE = 0.4  # of its maximum, if its minimum is 0


def playable(case: Network) -> Network:
    """With commitment data and piecewise linear costs, and less what an hour's dispatch cannot keep."""
    case = _without_placeholders(case)
    renewable = is_renewable(case)
    may_switch = ~renewable & (case.fleet.pmax_mw > 0) & (case.fleet.pmin_mw >= 0)
    _warn_of_what_is_left_out(case, renewable, may_switch)
    case = case if case.commitment else _with_defaults(case, may_switch)
    assert case.commitment is not None
    commitment = replace(case.commitment, is_committable=case.commitment.is_committable & may_switch)
    if not commitment.is_committable.any():
        raise InputError(f"{case.name} has no unit that can be started and stopped")

    pmin_mw = np.where(renewable, case.fleet.pmin_mw.clip(max=0), case.fleet.pmin_mw)
    pmax_mw = case.fleet.pmax_mw
    series = case.series
    if series is not None:
        kept = ({name: each[name] for name in _SERIES if name in each} for each in (series.actual, series.forecast))
        series = replace(series, actual=next(kept), forecast=next(kept))
        for forecast in (False, True):
            most_mw = case.over("pmax_mw", np.arange(len(series)), forecast).max(axis=0)
            pmax_mw = np.maximum(pmax_mw, most_mw, where=renewable, out=pmax_mw.copy())
    fleet = case.fleet.with_limits(pmin_mw, pmax_mw)
    ramps = case.ramps or Ramps.unlimited(case.n_units)
    return replace(
        case,
        fleet=fleet.in_chords(_N_CHORDS if fleet.is_curved else 1),
        quadratic_cost=np.zeros(case.n_units),
        commitment=commitment,
        ramps=Ramps(
            up_mw=np.where(renewable, np.inf, ramps.up_mw),
            down_mw=np.where(renewable, np.inf, ramps.down_mw),
            start_mw=np.maximum(ramps.start_mw, pmin_mw),
            stop_mw=np.full(case.n_units, np.inf),  # an hour is dispatched before a stop is decided
            initial_mw=ramps.initial_mw.clip(pmin_mw, pmax_mw),
        ),
        storage=_for_one_day(case.storage),
        series=series,
    )


def _without_placeholders(case: Network) -> Network:
    """A limit that stands for none is cut to what its unit can reach when all others are off."""
    pmin_mw = case.fleet.pmin_mw
    may_be_off = case.with_unit_limits(pmin_mw=pmin_mw.clip(max=0))
    cut = within_reach(may_be_off, extreme_loads_mw(case))
    if cut is may_be_off:
        return case
    return case.with_unit_limits(cut.fleet.pmin_mw + pmin_mw.clip(min=0), np.maximum(cut.fleet.pmax_mw, pmin_mw))


def _with_defaults(case: Network, may_switch: Bools) -> Network:
    fleet = case.fleet
    size = np.searchsorted(_SIZES_MW, fleet.pmax_mw)
    pmin_mw = np.where(may_switch & (fleet.pmin_mw == 0), _MINIMUM_SHARE * fleet.pmax_mw, fleet.pmin_mw)
    ramp_mw = np.where(may_switch, _RAMP_SHARES[size] * fleet.pmax_mw, np.inf)
    return replace(
        case,
        fleet=fleet.with_limits(pmin_mw, fleet.pmax_mw),
        ramps=case.ramps or replace(Ramps.unlimited(case.n_units), up_mw=ramp_mw, down_mw=ramp_mw),
        commitment=replace(
            Commitment.always_on(case.n_units),
            is_committable=may_switch,
            startup_cost=_STARTUP_HOURS[size] * fleet.unit_cost(fleet.pmax_mw).clip(min=0),
            min_up_hours=_MINIMUM_HOURS[size],
            min_down_hours=_MINIMUM_HOURS[size],
        ),
    )


def _for_one_day(stores: Storage) -> Storage:
    """A cyclic store begins half full."""
    drains = (stores.inflow_mw < 0) | ((stores.standing_loss > 0) & (stores.min_energy_mwh > 0))
    refuse_any(drains, "storage unit", "would drain below its minimum if left idle, so it cannot be played", stores.ids)
    initial_mwh = np.where(stores.is_cyclic, (stores.min_energy_mwh + stores.energy_mwh) / 2, stores.initial_mwh)
    initial_mwh = initial_mwh.clip(stores.min_energy_mwh, stores.energy_mwh)
    return replace(stores, is_cyclic=np.zeros(len(stores), dtype=bool), initial_mwh=initial_mwh)


def _warn_of_what_is_left_out(case: Network, renewable: Bools, may_switch: Bools) -> None:
    ramps = case.ramps or Ramps.unlimited(case.n_units)
    commitment = case.commitment or Commitment.always_on(case.n_units)
    is_stiff = commitment.is_committable | (case.fleet.pmin_mw > 0)
    is_stiff |= np.minimum(ramps.up_mw, ramps.down_mw) < case.fleet.range_mw
    is_thermal = may_switch & commitment.is_committable if case.commitment else may_switch
    pmin_mw = case.fleet.pmin_mw
    of_units = {
        "the minimum, ramps and commitment of units whose maximum varies": renewable & is_stiff,
        "the commitment of units that can take power": commitment.is_committable & (pmin_mw < 0),
        "the limits on output before a stop": is_thermal & (ramps.stop_mw < case.fleet.pmax_mw),
        "the floors on output after a start": is_thermal & (ramps.start_floor_mw > pmin_mw),
        "the floors on output before a stop": is_thermal & (ramps.stop_floor_mw > pmin_mw),
        "the limits on output after a start that are under the minimum": is_thermal & (ramps.start_mw < pmin_mw),
    }
    varying = case.series.actual | case.series.forecast if case.series else {}
    left_out = [f"the series {name}" for name in varying if name not in _SERIES]
    left_out += [part for part, has_it in of_units.items() if has_it.any()]
    warn_of(left_out + left_out_of_days(case), case, "NetworkCommitment")
