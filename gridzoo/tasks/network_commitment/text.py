"""What an operator is told, of a batch of one. Nothing here reads an hour that has not passed."""

import numpy as np

from gridzoo.grid.interface import loading
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.network_commitment.dynamics import IDLE, DayState
from gridzoo.tasks.network_commitment.instances import thermal_names
from gridzoo.tasks.network_commitment.system import System, net
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.unit_commitment.text import as_table

_MOST_LISTED = 8
_FULL = 0.999  # of a line's limit

RULES = f"""\
You commit the thermal units of a power grid for one day, hours 0 to 23. Before each hour, and before you see its true \
load and weather, you decide which of them run and what each store does. The units that run are then dispatched at \
least cost, within their ranges and ramps and the lines' limits. Renewables are curtailed for free. Unserved load \
costs {SHED_PRICE:,.0f} $/MWh, and output that cannot be used {DUMP_PRICE:,.0f} $/MWh. A start is immediate. \
Minimum times up and down hold. Forecasts may err, and units may trip without warning, for the rest of the day. Your \
score is a lower bound on the day's cost over what the day costs you."""


def statement(start: DayState) -> str:
    return "\n\n".join([RULES, system_text(start.system), forecast_text(start)])


def system_text(system: System) -> str:
    network = system.network
    fleet = system.fleet
    commitment = system.commitment
    ramps = system.ramps[system.thermal]
    up_mw, down_mw, start_mw = np.minimum([ramps.up_mw, ramps.down_mw, ramps.start_mw], fleet.pmax_mw).round().tolist()
    columns = {
        "unit": thermal_names(system),
        "bus": network.bus_ids[fleet.bus].tolist(),
        "min MW": fleet.pmin_mw.round(1).tolist(),
        "max MW": fleet.pmax_mw.round(1).tolist(),
        "$/h at min": fleet.cost_at_pmin.round().tolist(),
        "$/MWh at max": system.full_price.round(1).tolist(),
        "ramp MW/h": up_mw,
        **({"ramp down MW/h": down_mw} if down_mw != up_mw else {}),
        **({"max MW in its first hour": start_mw} if (ramps.start_mw < fleet.pmax_mw).any() else {}),
        "start $": commitment.startup_cost.round().tolist(),
        "stop $": commitment.shutdown_cost.round().tolist(),
        "min up h": np.ceil(commitment.min_up_hours).tolist(),
        "min down h": np.ceil(commitment.min_down_hours).tolist(),
    }
    rows = list(zip(*columns.values(), strict=True))
    stores = network.storage
    return "\n".join(
        [
            f"The grid has {network.n_buses} buses and {network.n_lines} lines. Its thermal units, cheapest first:",
            as_table(", ".join(columns), (rows[unit] for unit in system.priority)),
            *(
                f"Store {name} at bus {network.bus_ids[stores.bus[store]]} holds {stores.min_energy_mwh[store]:g} to "
                f"{stores.energy_mwh[store]:g} MWh. It charges at up to {stores.charge_mw[store]:g} MW and discharges "
                f"at up to {stores.discharge_mw[store]:g} MW, in {IDLE} equal steps, with efficiencies of "
                f"{stores.charge_efficiency[store]:.2f} and {stores.discharge_efficiency[store]:.2f}. Each MWh that it "
                f"lacks of {stores.initial_mwh[store]:g} at the day's end costs {system.refill_price:.0f} $."
                for store, name in enumerate(stores.ids)
            ),
        ]
    )


def forecast_text(state: DayState) -> str:
    now = int(state.hour[0])
    ahead_mw = state.system.outlook_mw(state.day, state.hour)[..., : HOURS - now]
    known_mw = np.concatenate([state.system.actual_mw[state.day, :, :now], ahead_mw], axis=2)
    rows = np.column_stack([np.arange(HOURS), known_mw[0].T, net(known_mw)[0]]).round().astype(int)
    header = "hour, load MW, wind MW, other supply that needs no commitment MW, net load MW"
    return f"The forecast at hour {now}. Earlier hours are as they were.\n{as_table(header, rows.tolist())}"


def status_text(state: DayState) -> str:
    system = state.system
    names = np.array(thermal_names(system))
    is_on = state.is_on[0]
    has_tripped = state.has_tripped[0]
    free_hour = (state.hour[0] + state.held_hours[0]).astype(int)
    is_held = (state.held_hours[0] > 0) & ~has_tripped
    held = [f"{name} {hour}" for name, hour in zip(names[is_held], free_hour[is_held], strict=True)]
    stored = zip(system.network.storage.ids, state.stored_mwh[0], strict=True)
    return "\n".join(
        [
            f"Hour {state.hour[0]}. Cost so far {state.total_cost[0]:,.0f} $, with {state.shed_mwh[0]:.1f} MWh shed.",
            f"Running, {is_on @ system.fleet.pmax_mw:,.0f} MW in all: {', '.join(names[is_on]) or 'none'}.",
            f"Held by a minimum time, with the hour when each is free: {', '.join(held) or 'none'}.",
            f"Tripped: {', '.join(names[has_tripped]) or 'none'}.",
            *(f"Store {name} holds {energy_mwh:.0f} MWh." for name, energy_mwh in stored),
            *([last_hour_text(state)] if state.hour[0] else []),
        ]
    )


def last_hour_text(state: DayState) -> str:
    network = state.system.network
    last = state.last
    price = last.lmp[0, network.bus_in_service]
    buses = network.bus_ids[network.bus_in_service]
    full = np.flatnonzero(abs(loading(network, last.flow_mw))[0] >= _FULL)[:_MOST_LISTED]
    ends = [f"{network.bus_ids[network.from_bus[line]]}-{network.bus_ids[network.to_bus[line]]}" for line in full]
    return (
        f"Hour {state.hour[0] - 1}: net load {net(state.system.actual_mw[state.day])[0, state.hour[0] - 1]:,.0f} MW; "
        f"shed {last.shed_mw.sum():.1f} MW, spilled {last.spilled_mw.sum():.1f}, "
        f"curtailed {state.curtailed_mw.sum():.0f}; "
        f"prices from {price.min():,.0f} $/MWh at bus {buses[price.argmin()]} to {price.max():,.0f} at bus "
        f"{buses[price.argmax()]}; full lines: {', '.join(ends) or 'none'}."
    )
