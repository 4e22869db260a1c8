"""A meshed grid over a few snapshots. The usual attributes vary freely, and each seed tries some of `FOCUSES` too."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pypsa

import gridzoo
from gridzoo.core.errors import InputError
from gridzoo.data.cases.tools import tool_reading
from tests.random_networks import NOT_CONVERGED, between, judged, one_of, rarely

# What is drawn for about half of the components of a kind, in every network.
USUAL = {
    "Bus": "",
    "Line": "r s_max_pu",
    "Transformer": "r b g tap_ratio model s_max_pu",
    "Generator": "p_min_pu p_max_pu ramp_limit_up ramp_limit_down p_init",
    "Load": "active",
    "Link": "efficiency p_min_pu marginal_cost",
    "StorageUnit": "max_hours efficiency_store efficiency_dispatch standing_loss state_of_charge_initial "
    "cyclic_state_of_charge marginal_cost inflow",
    "Store": "e_initial e_cyclic e_min_pu standing_loss marginal_cost",
    "ShuntImpedance": "g",
}
COMMITMENT = (
    "start_up_cost shut_down_cost stand_by_cost min_up_time min_down_time up_time_before down_time_before "
    "ramp_limit_start_up ramp_limit_shut_down"
)
# By attribute, or by kind and attribute. Any other is drawn by its type: a number from 0.3 to 1, a count, or True.
DRAWS = {
    "active": rarely(False, True),
    "carrier": one_of("DC", "heat"),
    "control": one_of("Slack", "PV"),
    "model": one_of("t", "pi"),
    "Line.type": one_of("243-AL1/39-ST1A 110.0"),
    "Transformer.type": one_of("63 MVA 110/20 kV"),
    "tap_side": one_of(1),
    "v_nom": between(90, 130),
    "Line.x": between(3, 20),
    "Line.r": between(1, 6),
    "Transformer.x": between(0.05, 0.2),
    "Transformer.r": between(0.005, 0.02),
    **dict.fromkeys(["Transformer.b", "Transformer.g", "standing_loss"], between(0, 0.05)),
    "length": between(10, 50),
    "s_nom": between(30, 90),
    "s_max_pu": between(0.6, 1),
    "tap_ratio": between(0.9, 1.1),
    "phase_shift": between(-10, 10),
    **dict.fromkeys(["p_nom", "e_nom"], between(30, 90)),
    **dict.fromkeys(["p_nom_max", "s_nom_max", "e_nom_max"], between(100, 200)),
    **dict.fromkeys(["p_nom_mod", "s_nom_mod", "e_nom_mod"], between(5, 15)),
    **dict.fromkeys(["p_min_pu", "e_min_pu"], between(0, 0.25)),
    **dict.fromkeys(["Link.p_min_pu", "StorageUnit.p_min_pu"], between(-1, 0)),
    "p_set": between(15, 25),
    "Load.p_set": between(10, 60),
    "p_init": between(20, 30),
    "sign": one_of(-1.0, 1.0, 0.5),
    "marginal_cost": between(0, 5),
    "Generator.marginal_cost": between(-5, 80),
    **dict.fromkeys(["ramp_limit_up", "ramp_limit_down"], between(0.15, 0.6)),
    **dict.fromkeys(["ramp_limit_start_up", "ramp_limit_shut_down"], between(0.2, 0.9)),
    **dict.fromkeys(["start_up_cost", "shut_down_cost", "stand_by_cost"], between(0, 400)),
    **dict.fromkeys(["min_up_time", "min_down_time", "up_time_before"], one_of(0, 1, 2, 3)),
    "down_time_before": one_of(0, 1, 3),
    **dict.fromkeys(["state_of_charge_initial", "e_initial"], between(0, 25)),
    "max_hours": between(1, 4),
    "inflow": between(-1, 12),
    **dict.fromkeys(["cyclic_state_of_charge", "e_cyclic"], one_of(True, False)),
}
BY_TYPE = {"float": between(0.3, 1), "int": one_of(1, 2), "boolean": one_of(True), "string": one_of("label")}

with tool_reading("PyPSA network"):
    _DEFAULTS = {kind: pypsa.Network().components[kind].defaults for kind in USUAL}
# Every documented input but names and buses: as one value and, where PyPSA allows it, as a series.
FOCUSES = [
    (kind, attribute, as_series)
    for kind, defaults in _DEFAULTS.items()
    for attribute, about in defaults.iterrows()
    if about["status"].startswith("Input") and attribute not in ("name", "bus", "bus0", "bus1")
    for as_series in (False, True)
    if about["varying" if as_series else "static"]
]
ROUND = 23  # so many seeds in a row try them all


def random_network(seed):
    rng = np.random.default_rng([seed, 2])
    network = pypsa.Network()
    network.set_snapshots(pd.date_range("2030-01-01", periods=rng.choice([1, 4, 5, 6]), freq="h"))
    n_snapshots = len(network.snapshots)
    focuses = FOCUSES[seed % ROUND :: ROUND]
    is_quadratic = any(focus[:2] == ("Generator", "marginal_cost_quadratic") for focus in focuses)
    commits = (seed + seed // ROUND) % 2 == 1 and not is_quadratic  # HiGHS cannot do both
    for column in network.snapshot_weightings:
        are_unequal = rng.random() < 0.4 and not (commits and column == "stores")
        network.snapshot_weightings[column] = rng.choice([0.5, 1, 3], n_snapshots if are_unequal else None)

    def draw(kind, attribute, as_series=False):
        type_name = _DEFAULTS[kind].at[attribute, "type"]
        one = DRAWS.get(f"{kind}.{attribute}", DRAWS.get(attribute, BY_TYPE.get(type_name, BY_TYPE["float"])))
        return pd.Series([one(rng) for _ in network.snapshots], network.snapshots) if as_series else one(rng)

    def add(kind, always="", series="", **given):
        drawn = [each for each in USUAL[kind].split() if rng.random() < 0.5]
        if given.get("committable"):
            drawn += [each for each in COMMITMENT.split() if rng.random() < 0.7]
            always += " p_min_pu"
        for attribute in (*always.split(), *drawn):
            given.setdefault(attribute, draw(kind, attribute, attribute in series.split() and rng.random() < 0.5))
        if given.get("down_time_before"):  # both at once are refused, which `FOCUSES` still meets
            given["up_time_before"] = 0
        network.add(kind, str(len(network.components[kind].static)), **given)

    def ends(first=None, second=None):
        pair = rng.choice(5, 2, replace=False) if first is None else (first, second)
        return {"bus0": str(pair[0]), "bus1": str(pair[1])}

    for _ in range(5):
        add("Bus", "v_nom")
    for line in [*(ends(bus, (bus + 1) % 5) for bus in range(5)), ends()]:
        add("Line", "x r s_nom length", **line)
    add("Transformer", "x r s_nom", **ends())
    add("Link", "p_nom", "p_min_pu", **ends())
    for number in range(4):
        unit = {"bus": str(rng.integers(5)), "committable": commits and (number == 0 or rng.random() < 0.6)}
        add("Generator", "p_nom marginal_cost", "p_max_pu marginal_cost", **unit)
    for kind, always, series in (
        ("StorageUnit", "p_nom", "inflow"),
        ("Store", "e_nom", ""),
        ("ShuntImpedance", "", ""),
    ):
        add(kind, always, series, bus=str(rng.integers(5)))
    for bus in rng.integers(5, size=4):
        add("Load", "p_set", "p_set", bus=str(bus))
    for bus in range(5):  # so that most networks are feasible
        network.add(
            "Generator", f"backup {bus}", bus=str(bus), p_nom=rarely(np.inf, 200.0)(rng), marginal_cost=300 + bus
        )
    for kind, attribute, as_series in focuses:
        _set_unless_refused(
            network, kind, attribute, False if attribute == "active" else draw(kind, attribute, as_series)
        )
    return network


def _set_unless_refused(network, kind, attribute, value):
    """On the first component. What is refused by name is undone, so that one solve judges all the rest."""
    components = network.components[kind]
    static = components.static.copy()
    series = {name: frame.copy() for name, frame in components.dynamic.items() if name == attribute}
    if attribute == "overnight_cost":  # which PyPSA takes only with these
        components.static.loc["0", ["discount_rate", "lifetime"]] = 0.05, 20
    if isinstance(value, pd.Series):
        components.dynamic[attribute]["0"] = value
    else:
        components.static.loc["0", attribute] = value
        if series:
            components.dynamic[attribute] = series[attribute].drop(columns="0", errors="ignore")
    try:
        gridzoo.load_case(network)
    except InputError as error:
        assert re.match(r"[A-Za-z ]+ '\d+' ", str(error)), error
        components.static = static
        components.dynamic.update(series)


def verdict(seed, folder):
    """A third each go as an object, as a CSV folder and as netCDF."""
    with tool_reading("PyPSA network"):
        network = case = random_network(seed)
        if seed % 3:
            case = folder / f"{seed}{'.nc' * (seed % 3 - 1)}"
            (network.export_to_netcdf if case.suffix else network.export_to_csv_folder)(case)
    solve = partial(gridzoo.solve_schedule, commit=bool(network.generators["committable"].any()))
    return judged(case, solve, lambda: _optimum(network))


def _optimum(network):
    for kind in ("Generator", "Link", "Store"):  # PyPSA fails on these when inactive, so it is given them as absent
        network.remove(kind, network.components[kind].inactive_assets)
    _, condition = network.optimize(log_to_console=False, mip_rel_gap=0, time_limit=10)
    return {"optimal": network.objective, "infeasible": None}.get(condition, NOT_CONVERGED)
