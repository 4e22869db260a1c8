"""Unit-commitment days that are small enough to work by hand."""

import gymnasium

ENV_ID = "gridzoo/UnitCommitment-v0"


def unit(name, pmin=50, pmax=200, price=10, **changes):
    """It costs 1,000 $/h at its minimum, and `price` for each MWh above."""
    curve = [[pmin, 1000], [pmax, 1000 + price * (pmax - pmin)]]
    timing = {"ramp": 1000, "ramp_su": pmax, "ramp_sd": pmax, "min_up": 1, "min_down": 1, "lead": 1}
    return {"id": name, "pmin": pmin, "pmax": pmax, "startup_cost": 0, "curve": curve} | timing | changes


def world(units, demand, output=None, **changes):
    """`output` holds the units that are on at midnight. The forecast is exact."""
    demand, output = [demand] * 24 if isinstance(demand, int) else demand, output or {}
    return {
        "units": units,
        "battery": {"power": 0, "energy": 0, "eff": 1, "soc0": 0},
        **{"demand": demand, "demand_da": demand, "renew": [0] * 24, "renew_da": [0] * 24},
        "init_on": {each["id"]: each["id"] in output for each in units},
        "init_p": output,
        "forecast": "corrected",
    } | changes


def playing(instance, **options):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    env.reset(options={"instance": instance})
    return env


def finish(env, actions=()):
    """The last info, after the orders in a row's `actions`, which must all be accepted."""
    orders, hour, done = {moves["at"]: moves["actions"] for moves in actions}, 0, False
    while not done:
        assert all(verdict.accepted for verdict in env.act(orders.get(hour, [])))
        _, _, done, _, info = env.advance_clock()
        hour += 4
    return info


SMALL = world(
    [unit("A"), unit("B", price=20, lead=6, startup_cost=900, min_up=3), unit("C", 10, 60, price=50)],
    [120] * 14 + [250] * 4 + [120] * 6,
    {"A": 120},
)


def dollars(env):
    return -1e6 * env.advance_clock()[1]


def reason(env, order):
    (verdict,) = env.act([order])
    assert verdict.accepted == (verdict.reason == "")
    return verdict.reason
