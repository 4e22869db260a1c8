"""The features of an hour on a case."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.interface import loading
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.outlook import Outlook
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.observation import Features

HOURS_AHEAD = (1, 3, 6, 11)
_QUIET_LOADING = 0.8  # a line below it shows 0, so that hundreds of idle ones add no noise
_LOADING_GAIN = 5.0
_SWING_GAIN = 5.0
_RAMP_GAIN = 0.5


def features_of(system: System) -> Features:
    n_units = system.units.stop
    return Features(
        day_left=(),
        is_first=(),
        has_failed=(),
        load=(),
        load_error=(),
        net_load_changes=HOURS - 1,
        myopic_set_point=len(system.bus),
        level=n_units,
        ramps_to_merit_order=(n_units, len(HOURS_AHEAD)),
        charge=len(system.network.storage),
        loading=system.network.n_lines,
    )


def observe(state: CaseState) -> Floats:
    seen = Outlook(state)
    system = state.system
    day = state.day
    base_mw = max(abs(system.network.load_mw.sum()), 1.0)
    load_mw = state.load_mw.sum(axis=1)
    net_load_mw = seen.rest_of_day(day.forecast_load_mw - day.forecast_renewables_mw)
    is_today = seen.rest_of_day(np.ones(net_load_mw.shape))
    line_loading = loading(system.network, seen.myopic_flow_mw)
    fleet = system.fleet
    return features_of(system).joined(
        day_left=1 - state.hour / HOURS,
        is_first=state.hour == 0,
        has_failed=state.has_failed,
        load=_SWING_GAIN * (load_mw / base_mw - 0.6),
        load_error=_SWING_GAIN**2 * (load_mw - seen.rest_of_day(day.forecast_load_mw)[:, 0]) / base_mw * is_today[:, 0],
        net_load_changes=(_SWING_GAIN * (net_load_mw - net_load_mw[:, :1]) * is_today / base_mw)[:, 1:],
        myopic_set_point=state.action_for(seen.myopic_mw),
        level=2 * (seen.myopic_mw[:, system.units] - fleet.pmin_mw) / np.maximum(fleet.range_mw, 1.0) - 1,
        ramps_to_merit_order=_RAMP_GAIN * seen.ramps_to_merit_order(HOURS_AHEAD),
        charge=2 * state.stored_mwh / np.maximum(system.network.storage.energy_mwh, 1e-9) - 1,
        loading=_LOADING_GAIN * (line_loading - line_loading.clip(-_QUIET_LOADING, _QUIET_LOADING)),
    )
