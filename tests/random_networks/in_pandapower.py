"""A meshed 110 kV grid with a 20 kV side. Any argument of its elements' `create_` functions may be drawn."""

import copy
import inspect

import numpy as np
import pandapower as pp
import pandas as pd

import gridzoo
from gridzoo.data.cases.tools import tool_reading
from tests.random_networks import NOT_CONVERGED, between, judged, one_of, rarely

MAKERS = {
    "line": pp.create_line_from_parameters,
    "trafo": pp.create_transformer_from_parameters,
    "trafo3w": pp.create_transformer3w_from_parameters,
} | {
    kind: getattr(pp, f"create_{kind}")
    for kind in "bus impedance switch ext_grid gen sgen load storage shunt ward xward motor dcline poly_cost".split()  # noqa: SIM905
}
CHANGERS = one_of("Ratio", "Symmetrical", "Ideal")
# By argument, or by kind and argument. Any other is a number from 0.1 to 1.
DRAWS = {
    "name": one_of("a", "b", "Nord-Süd"),
    "zone": one_of("north", "south"),
    "type": one_of("a", "b"),
    "geodata": one_of((1.0, 2.0)),
    "line.geodata": one_of([(1.0, 2.0), (3.0, 4.0)]),
    "in_service": rarely(False, True),
    "closed": one_of(True, False),
    "controllable": one_of(True, False),
    "gen.controllable": rarely(False, True),
    "ext_grid.in_service": lambda rng: rng.random() > 0.03,
    "slack": rarely(True, False),
    **dict.fromkeys(["oltc", "tap_at_star_point", "current_source", "tap_dependency_table"], one_of(True, False)),
    "step_dependency_table": one_of(True, False),
    "reactive_capability_curve": one_of(False),
    "check": one_of(True),
    **dict.fromkeys(["id_characteristic_table", "id_q_capability_characteristic", "power_station_trafo"], one_of(0)),
    "curve_style": one_of("straightLineYValues"),
    "generator_type": one_of("current_source", "async"),
    "vector_group": one_of("Dyn", "YNyn"),
    **dict.fromkeys(["vm_pu", "vm_from_pu", "vm_to_pu"], between(0.99, 1.02)),
    "max_vm_pu": between(1.05, 1.1),
    "min_vm_pu": between(0.85, 0.9),
    "gen.max_vm_pu": one_of(1.04),  # pandapower fails on a gen's band that is wider than its bus's
    "gen.min_vm_pu": one_of(0.95),
    "va_degree": between(-5, 5),
    "vn_kv": between(100, 120),
    "length_km": between(5, 40),
    "max_i_ka": between(0.15, 0.5),
    "df": between(0.7, 1),
    "parallel": one_of(1, 2),
    "max_loading_percent": between(60, 120),
    "z_ohm": one_of(0.0, 4.0),
    **dict.fromkeys(["sn_mva", "sn_hv_mva", "sn_mv_mva", "sn_lv_mva"], between(40, 90)),
    **dict.fromkeys(["vk_percent", "vk_hv_percent", "vk_mv_percent", "vk_lv_percent"], between(9, 13)),
    "vn_hv_kv": between(105, 115),
    **dict.fromkeys(["vn_mv_kv", "vn_lv_kv"], between(19, 21)),
    "pfe_kw": between(0, 60),
    **dict.fromkeys(["shift_degree", "shift_mv_degree", "shift_lv_degree"], between(-2, 2)),
    **dict.fromkeys(["tap_side", "tap2_side"], one_of("hv", "lv")),
    **dict.fromkeys(["tap_changer_type", "tap2_changer_type"], CHANGERS),
    **dict.fromkeys(["tap_pos", "tap2_pos", "tap_neutral", "tap2_neutral"], one_of(-1, 0, 1)),
    **dict.fromkeys(["tap_max", "tap2_max", "max_step"], one_of(2, 3)),
    **dict.fromkeys(["tap_min", "tap2_min"], one_of(-2, -3)),
    "step": one_of(1, 2),
    "p_mw": between(3, 25),
    "shunt.p_mw": between(0, 2),
    "dcline.p_mw": between(-5, 15),
    "min_p_mw": between(0, 5),
    "storage.min_p_mw": between(-15, 0),
    "ext_grid.min_p_mw": between(-60, 0),
    "max_p_mw": between(15, 70),
    "ext_grid.max_p_mw": between(80, 300),
    "scaling": between(0.5, 1.3),
    **dict.fromkeys(["efficiency_percent", "loading_percent"], between(70, 100)),
    "loss_percent": between(0, 5),
    "loss_mw": one_of(0.0, 0.01),
    "cp1_eur_per_mw": between(5, 80),
    "cp0_eur": between(0, 50),
}
# Arguments that only work together are drawn together.
GROUPS = ("tap2_", "tap_", "0_")


def random_net(seed):
    rng = np.random.default_rng([seed, 1])
    net = pp.create_empty_network(sn_mva=float(rng.choice([1, 100])), f_hz=float(rng.choice([50, 60])))
    are_indexes_plain = rng.random() < 0.5

    def add(kind, **given):
        is_group_drawn = {group: rng.random() < 0.6 for group in GROUPS}
        for name, parameter in inspect.signature(MAKERS[kind]).parameters.items():
            group = next((group for group in GROUPS if group in name and name != "i0_percent"), None)
            chance = 0.85 if name in ("max_loading_percent", "min_p_mw", "max_p_mw") else 0.5
            is_drawn = is_group_drawn[group] if group else rng.random() < chance
            is_drawn = is_drawn or name in ("id_characteristic_table", "min_vm_pu", "max_vm_pu")
            is_free = name not in (*given, "net", "kwargs", "index", "coords")
            if is_free and (is_drawn or parameter.default is parameter.empty):
                given[name] = DRAWS.get(f"{kind}.{name}", DRAWS.get(name, between(0.1, 1)))(rng)
        for tap in ("tap", "tap2"):
            if given.get(f"{tap}_changer_type") == "Ideal":  # which takes one kind of step
                del given[f"{tap}_step_percent"]
        if not are_indexes_plain and kind != "ext_grid":  # pandapower takes an ext_grid's index for its position
            given["index"] = int(rng.choice(np.setdiff1d(np.arange(40), net[kind].index)))
        return int(MAKERS[kind](net, **given))

    def some(most):
        return range(rng.integers(most + 1))

    def pick(buses, count=None):
        return rng.choice(buses, count, replace=False).tolist()

    high = [add("bus", vn_kv=110, in_service=True), *(add("bus", vn_kv=110) for _ in range(5))]
    low = [add("bus", vn_kv=20) for _ in range(2)]
    for ends in [*zip(high, np.roll(high, 1), strict=True), pick(high, 2), pick(high, 2)]:
        add("line", from_bus=ends[0], to_bus=ends[1])
    for bus in (*low, low[0]):
        add("trafo", hv_bus=pick(high), lv_bus=bus)
    for _ in some(1):
        add("trafo3w", hv_bus=pick(high), mv_bus=low[0], lv_bus=low[1])
    for _ in some(1):
        add("impedance", **dict(zip(("from_bus", "to_bus"), pick(high, 2), strict=True)))
    for _ in some(2):
        add("switch", et="b", **dict(zip(("bus", "element"), pick(high, 2), strict=True)))
    for et, kind, end in (("l", "line", "to_bus"), ("t", "trafo", "hv_bus"), ("t3", "trafo3w", "mv_bus")):
        for element in net[kind].index[rng.random(len(net[kind])) < 0.2]:
            add("switch", et=et, bus=net[kind].at[element, end], element=element)
    add("ext_grid", bus=high[0], in_service=True)
    most = {"ext_grid": 1, "gen": 3, "sgen": 2, "storage": 1, "shunt": 1, "ward": 1, "xward": 1, "motor": 1, "load": 3}
    for kind in ["load", "load", "gen", *(kind for kind, count in most.items() for _ in some(count))]:
        add(kind, bus=pick(high if kind == "shunt" else high + low))
    for _ in some(2) if rng.random() < 0.4 else ():
        add("dcline", **dict(zip(("from_bus", "to_bus"), pick(high, 2), strict=True)))
    _add_characteristics(net)
    _add_costs(net, rng, add)
    return net


def _add_characteristics(net):
    steps = np.arange(-1, 3)
    voltages = {f"vk{r}{side}_percent": size + steps / 10 for r, size in (("", 11), ("r", 0.5)) for side in _SIDES}
    common = {"id_characteristic": 0, "step": steps}
    taps = {"voltage_ratio": 1 + steps / 50, "angle_deg": steps / 2}
    net["trafo_characteristic_table"] = pd.DataFrame(common | taps | voltages)
    net["shunt_characteristic_table"] = pd.DataFrame(common | {"q_mvar": 1.0, "p_mw": 1 + steps / 2})


_SIDES = ("", "_hv", "_mv", "_lv")


def _add_costs(net, rng, add):
    """pandapower cannot mix quadratic costs with piecewise ones."""
    style = rng.choice(["linear", "quadratic", "piecewise"])
    for kind in ("ext_grid", "gen", "sgen", "load", "storage", "dcline"):
        for element, row in net[kind].iterrows():
            is_dispatched = row["in_service"] and (kind not in ("sgen", "load", "storage") or row.get("controllable"))
            if rng.random() > (0.9 if is_dispatched else 0.1):
                continue
            is_unit = kind in ("ext_grid", "gen", "sgen")
            if style == "piecewise" and is_unit and rng.random() < 0.7:
                edges_mw = np.cumsum(rng.uniform(5, 30, rng.integers(2, 5))) - 20
                prices = np.sort(rng.uniform(5, 80, len(edges_mw) - 1))
                points = np.column_stack([edges_mw[:-1], edges_mw[1:], prices]).tolist()
                pp.create_pwl_cost(net, element, kind, points, power_type=rarely("q", "p")(rng))
                continue
            given = {} if style == "quadratic" else {"cp2_eur_per_mw2": 0, "cq2_eur_per_mvar2": 0}
            if not is_unit and rng.random() < 0.9:
                given |= {"cp2_eur_per_mw2": 0} | ({"cp0_eur": 0} if kind == "dcline" else {})
            add("poly_cost", element=element, et=kind, **given)


def verdict(seed, folder):
    """Odd seeds go by way of a file."""
    with tool_reading("pandapower net"):
        net = case = random_net(seed)
        if seed % 2:
            case = folder / "net.json"
            pp.to_json(net, str(case))
    return judged(case, gridzoo.solve_dcopf, lambda: _optimum(copy.deepcopy(net)))


def _optimum(net):
    """Its interior-point solver does not tell a failure from infeasibility."""
    try:
        pp.rundcopp(net)
    except pp.OPFNotConverged:
        return NOT_CONVERGED
    return net.res_cost
