"""The market's options: its clearing and its money beside an LP assembled here, and every interface under them."""

import json
import warnings
from itertools import pairwise

import gymnasium
import numpy as np
import pandas as pd
import pytest
from pettingzoo.test import parallel_api_test
from scipy import sparse
from scipy.optimize import linprog

import gridzoo
from gridzoo import gencos_v0
from gridzoo.core.errors import DataWarning
from gridzoo.experiments.evaluation.rollouts import moves_of
from gridzoo.tasks.market.record import Record
from tests.helpers import assert_close, refused
from tests.tasks.test_market import one_bus_market

pytestmark = pytest.mark.usefixtures("few_turns")

HOURS = np.arange(24 * 12)
WEATHER = pd.DataFrame(
    {
        "time": pd.date_range("2024-01-01", periods=len(HOURS), freq="h"),
        "demand_mw": 75 + 25 * np.sin(HOURS / 3.8),
        "wind_mw": 15 + 15 * np.cos(HOURS / 7),
        "solar_mw": (20 * np.sin(HOURS * np.pi / 12)).clip(min=0),
    }
)
OPTIONS = {
    "owners": {"owners": {"north": [4, 0], "south": [2], "west": [3]}},
    "storage": {"storage": [{"bus": 3, "power_mw": 100, "energy_mwh": 150, "efficiency": 0.81}]},
    "pay-as-bid": {"settlement": "pay-as-bid"},
    "contracts": {"contract_share": 0.6},
    "elastic": {"demand_elasticity": 0.2},
    "renewables": {"profile": WEATHER},
    "cap": {"price_cap": 70},
    "periods": {"periods": 10, "period_hours": 2, "ramp_rate_fraction": 0.05},
}
EVERYTHING = {key: value for options in OPTIONS.values() for key, value in options.items()}
EVERYTHING["owners"] = {"north": [4, 7, 0], "south": [2, 5], "west": [3]}  # 5 is wind, 6 solar and 7 the battery


def combinations():
    yield from (pytest.param(options, id=name) for name, options in OPTIONS.items())
    yield pytest.param(EVERYTHING, id="everything")
    yield pytest.param(EVERYTHING | {"settlement": "uniform", "period_hours": 0.25}, id="everything-uniform")
    for seed in range(4):
        names = np.random.default_rng(seed).permutation(list(OPTIONS))[:4]
        yield pytest.param({key: value for name in names for key, value in OPTIONS[name].items()}, id="+".join(names))


class SeparateAuctions:
    """One day of the default grid, in bus angles, from the options and `docs/market.md` alone.

    Each period starts from what the market dispatched in the one before, so all go side by side in one LP.
    """

    ends = np.eye(5)[[0, 0, 0, 1, 2, 3]] - np.eye(5)[[1, 3, 4, 2, 3, 4]]
    flow = ends / np.array([0.0281, 0.0304, 0.0064, 0.0108, 0.0297, 0.0297])[:, None]
    load_share = np.array([0, 5, 6, 4, 0]) / 15

    def __init__(self, options, instance, last_mw, bids, stores_own_rule):
        self.hours, self.cap = options.get("period_hours", 0.5), options.get("price_cap", 1000)
        self.load_mw = np.outer(instance["load_mw"], self.load_share)
        self.count = len(self.load_mw)
        self.columns = []  # (kind, where it injects, price, least, most)
        self.must_run_mw = np.array([5, 10, 20, 10, 20])
        self.cost = [14, 15, 30, 40, 10]
        self.place = list(np.eye(5)[[0, 0, 2, 3, 4]])
        spill_mw = np.zeros((self.count, 5))
        for unit, (least, most) in enumerate(zip(self.must_run_mw, [40, 170, 520, 200, 600], strict=True)):
            ramp_mw = options.get("ramp_rate_fraction", 0.5) * most * 2 * self.hours
            low, high = (np.clip(last_mw[:, unit] + change, least, most) for change in (-ramp_mw, ramp_mw))
            self.generator(unit, bids[:, unit], self.cost[unit], low - least, high - least, most - least)
            spill_mw += np.outer(low, self.place[unit])
        for name in ("wind_mw", "solar_mw") if "profile" in options else ():
            self.cost.append(0), self.place.append(self.load_share)
            capacity_mw = 1500 * WEATHER[name].max() / WEATHER["demand_mw"].max()
            unit = len(self.cost) - 1
            self.generator(unit, bids[:, unit], 25, 0, np.array(instance[name]), capacity_mw)
        if "storage" in options:
            self.cost.append(0), self.place.append(np.eye(5)[2])
            self.battery(len(self.cost) - 1, bids[:, -1, :2], last_mw[1:, -1], stores_own_rule)
        firm_share = 1.0
        if "demand_elasticity" in options:
            edges = 25 * 40 ** (np.linspace(0, 1, 25) ** 1.5)
            for low, high in pairwise(edges):
                if (price := (low * high) ** 0.5) < self.cap:
                    share = (low / 25) ** -0.2 - (high / 25) ** -0.2
                    firm_share -= share
                    self.columns += [("forgone", np.eye(5)[b], price, 0, share * self.load_mw[:, b]) for b in (1, 2, 3)]
        for bus, here in enumerate(np.eye(5)):
            self.columns.append(("shed", here, self.cap + 1e-4, 0, firm_share * self.load_mw[:, bus]))
            self.columns.append(("spill", -here, 100, 0, spill_mw[:, bus]))

    def generator(self, unit, bids, markup_base, low_mw, high_mw, range_mw):
        for segment, bid in enumerate(np.sort(bids, axis=1).T):
            price = np.minimum(self.cost[unit] + markup_base * (bid + 1), self.cap)
            limits = (np.clip(mw - segment * range_mw / 3, 0, range_mw / 3) for mw in (low_mw, high_mw))
            self.columns.append((unit, self.place[unit], price, *limits))

    def battery(self, unit, bids, earlier_mw, own_rule):
        self.stored_mwh = np.append(0, np.cumsum(-self.hours * np.where(earlier_mw > 0, 1 / 0.9, 0.9) * earlier_mw))
        scale = np.arcsinh(np.array([-100, self.cap]) / 50)
        prices = 50 * np.sinh(np.interp(np.sort(bids, axis=1), [-1, 1], scale)) if own_rule is None else own_rule
        room_mw = np.minimum(100, (150 - self.stored_mwh) / 0.9 / self.hours).clip(min=0)
        reserve_mw = np.minimum(100, self.stored_mwh * 0.9 / self.hours).clip(min=0)
        self.columns.append((unit, self.place[unit], prices[:, 0], -room_mw, 0))
        self.columns.append((unit, self.place[unit], prices[:, 1], 0, reserve_mw))

    def worth_as_bid(self, contracted_mw, solved, bus_price):
        """A contract takes the output that must run, then each accepted offer in turn, and buys the rest."""
        taken_mw = np.minimum(contracted_mw, np.pad(self.must_run_mw, (0, len(self.cost) - 5)))
        worth, left_mw = taken_mw * self.cost, contracted_mw - taken_mw
        for sold_mw, offer in zip(solved["sold_mw"].swapaxes(0, 1), solved["offers"].T, strict=True):
            taken_mw = np.minimum(left_mw, sold_mw.clip(min=0))
            worth, left_mw = worth + taken_mw * offer[:, None], left_mw - taken_mw
        return worth + left_mw * bus_price

    def solve(self, load_change=0.0, tilt=0.0):
        kinds, places, *numbers = zip(*self.columns, strict=True)
        prices, least, most = (np.array([each + np.zeros(self.count) for each in rows]).T for rows in numbers)
        angle_limit = np.tile([0] + [np.inf] * 4, (self.count, 1))
        copies = sparse.eye_array(self.count)
        limited = np.hstack([np.zeros((2, len(kinds))), self.flow[[0, 5]]])
        tilted = prices + tilt * np.cos([kind if isinstance(kind, int) else len(kind) / 7 for kind in kinds])
        result = linprog(
            np.hstack([tilted, np.zeros((self.count, 5))]).ravel(),
            sparse.kron(copies, np.vstack([limited, -limited])),
            [400, 240] * 2 * self.count,
            sparse.kron(copies, np.hstack([np.transpose(places), -self.ends.T @ self.flow])),
            (self.load_mw + load_change * self.load_share - self.must_run_mw @ self.place[:5]).ravel(),
            np.column_stack([np.hstack([least, -angle_limit]).ravel(), np.hstack([most, angle_limit]).ravel()]),
        )
        x = result.x.reshape(self.count, -1)[:, : len(kinds)]
        of_unit = np.array([[kind == unit for unit in range(len(self.cost))] for kind in kinds])
        must_run_mw = np.pad(self.must_run_mw, (0, len(self.cost) - 5))
        return {
            "dispatch_mw": x @ of_unit + must_run_mw,
            "as_bid": (prices * x) @ of_unit + must_run_mw * self.cost,
            "sold_mw": x[..., None] * of_unit,
            "offers": prices,
            "lmp": result.eqlin.marginals.reshape(self.count, 5),
            "rent": -result.ineqlin.marginals.reshape(self.count, 4) @ [400, 240, 400, 240],
            **{name: x @ [kind == name for kind in kinds] for name in ("forgone", "shed", "spill")},
        }


@pytest.mark.parametrize("options", list(combinations()))
def test_clearing_and_money_agree_with_a_separate_lp(options):
    market, rng = gencos_v0.market(**options), np.random.default_rng(0)
    moves = moves_of(market, lambda seen: rng.uniform(-1, 1, (len(seen), *market.action_space.shape)), [0, 1])
    records, n_units = Record.of(moves), len(market.units)
    truthful = Record.of(moves_of(gencos_v0.market(**options | {"contract_share": 0}), "truthful", [0, 1]))
    firms = [unit for unit in range(n_units) if "profile" not in options or unit not in (5, 6)]
    owned = list(options.get("owners", {unit: [unit] for unit in firms}).values())
    owns = np.array([[unit in units for units in owned] for unit in range(n_units)])
    checked = []
    for day, record in enumerate(records.split()):
        bids = -np.ones((len(moves), n_units, 3))
        for firm, units in enumerate(owned):
            bids[:, units] = [move.action[day, firm].reshape(-1, 3)[: len(units)] for move in moves]
        last_mw = np.array([move.before.last.dispatch_mw[day] for move in moves])
        own_rule = None if owns[-1].any() else record.offers[0, :, -1, :2]
        referee = SeparateAuctions(options, market.describe(moves[0].before[day : day + 1]), last_mw, bids, own_rule)
        # An answer is unique if small changes in both directions leave it alone.
        exact, up, down = referee.solve(), referee.solve(1e-4, 1e-5), referee.solve(-1e-4, -1e-5)
        is_unique = np.max([np.abs(up[key] - down[key]).max(axis=1) for key in ("dispatch_mw", "lmp")], axis=0) < 1e-2
        checked.append(is_unique)
        exact = {key: values[is_unique] for key, values in exact.items()}
        ours = record.map_arrays(lambda array, kept=is_unique: array[0, kept])
        assert_close(ours.dispatch_mw, exact["dispatch_mw"], 1e-4)
        assert_close(ours.lmp, exact["lmp"], 1e-3)
        for name in ("forgone", "shed", "spill"):
            assert_close(getattr(ours, f"{name}_mw").sum(axis=1), exact[name], 1e-4)
        if "storage" in options:
            assert_close(record.stored_mwh[0, :-1, 0], referee.stored_mwh[1:], 1e-4)

        price, is_uniform = ours.lmp @ np.transpose(referee.place), options.get("settlement") != "pay-as-bid"
        sold_mw = options.get("contract_share", 0) * truthful.dispatch_mw[day, is_unique] * owns.any(axis=1)
        sold_mw[:, -1] *= "storage" not in options
        revenue = price * exact["dispatch_mw"] if is_uniform else exact["as_bid"]
        handed_back = sold_mw * price if is_uniform else referee.worth_as_bid(sold_mw, exact, price)
        revenue = referee.hours * (revenue + sold_mw * truthful.unit_price[day, is_unique] - handed_back)
        rewards = np.array([move.step.reward[day] for move in moves])[is_unique]
        assert_close(rewards, (revenue - referee.hours * exact["dispatch_mw"] * referee.cost) @ owns, 0.01)
        assert_close(ours.consumer_payment, revenue.sum(axis=1) + is_uniform * referee.hours * exact["rent"], 0.5)
    assert np.mean(checked) >= 0.6
    assert records.overload_mw.max() < 1e-5


def grid_over_time(n_hours=72, **tables):
    """Wind and a cheap unit behind a line and a DC link, and a dear unit and a reservoir at the load."""
    hours = np.arange(n_hours)
    time = pd.date_range("2024-01-01", periods=n_hours, freq="h")
    given = {
        "buses": [{"name": "far"}, {"name": "town", "load_mw": 200}],
        "lines": [{"from_bus": "far", "to_bus": "town", "reactance_pu": 0.1, "rating_mw": 60}],
        "links": [{"from_bus": "far", "to_bus": "town", "max_mw": 50, "efficiency": 0.9, "price": 1}],
        "units": [
            {"name": "wind", "bus": "far", "pmax_mw": 120},
            {"name": "coal", "bus": "far", "pmax_mw": 100, "price": 20},
            {"name": "gas", "bus": "town", "pmax_mw": 250, "price": 45},
        ],
        "storage": [
            {"bus": "town", "discharge_mw": 30, "charge_mw": 20, "energy_mwh": 90, "charge_efficiency": 0.9}
            | {"discharge_efficiency": 0.8, "inflow_mw": 2, "standing_loss": 0.01, "price": 3}
        ],
        "series": {
            "load_mw": pd.DataFrame({"town": 130 + 70 * np.sin(hours / 3)}, time),
            "pmax_mw": pd.DataFrame({"wind": 60 + 60 * np.cos(hours / 5)}, time),
        },
    }
    return gridzoo.Network.from_tables(**given | tables)


def test_a_cases_series_link_and_store_are_played_and_its_planner_is_the_best_schedule():
    case = grid_over_time()
    options = {"case": case, "periods": 24, "period_hours": 1, "ramp_rate_fraction": 1}
    report = gridzoo.evaluate("GenCoMarket", "mid-markup", 1, **options)  # the test split is the third day
    assert list(report.profit) == ["genco_0", "genco_1", "genco_2", "genco_3"] and report.overload_mw == 0
    best = gridzoo.solve_schedule(case, periods=range(48, 72))
    assert report.welfare + report.welfare_loss == pytest.approx(
        1000 * case.over("load_mw", range(48, 72)).sum() - best.cost
    )

    # With no store, each truthful auction is that hour's own optimum.
    case = grid_over_time(storage=None)
    frames = gridzoo.evaluate("GenCoMarket", "truthful", 1, **options | {"case": case}).to_frames()
    best = gridzoo.solve_schedule(case, periods=range(48, 72))
    assert_close(frames["units"].dispatch_mw, best.dispatch_mw.ravel(), 1e-4)
    assert_close(frames["buses"].price, best.lmp.ravel(), 1e-4)
    assert best.dispatch_mw[:, :2].sum(axis=1).max() == pytest.approx(110)  # the line and the link are both full


def test_what_is_left_out_of_a_case_is_named():
    prices = pd.DataFrame({"gas": np.linspace(40, 50, 72)}, pd.date_range("2024-01-01", periods=72, freq="h"))
    with pytest.warns(DataWarning, match="leaves out .* the series of price"):
        gencos_v0.market(case=grid_over_time(series={"price": prices}))
    with pytest.warns(DataWarning, match="leaves out .* series .* follows the profile"):
        gencos_v0.market(case=grid_over_time(), profile="gb")
    assert gencos_v0.market(case=grid_over_time(24), split="test").notes()["split"].startswith("none")
    with refused("no 24 hours in a row"):
        gencos_v0.market(case=grid_over_time(12))


@pytest.mark.parametrize("case", ["case24_ieee_rts", "case73_ieee_rts"])
def test_on_a_case_no_truthful_firm_loses_money(case):
    moves = moves_of(gencos_v0.market(case=case), "truthful", [0, 1, 2])
    assert sum(move.step.reward for move in moves).min() > -1e-3


@pytest.mark.filterwarnings("ignore:the market leaves out")
@pytest.mark.parametrize("options", [{"case": "case24_ieee_rts"}, {"case": "rts_gmlc", "n_segments": 1}], ids=str)
def test_a_case_whose_units_are_cheapest_at_their_maximum_can_be_judged(options):
    report = gridzoo.evaluate("GenCoMarket", "truthful", 1, owners={"one": [2]}, periods=1, **options)
    assert 0.95 < report.planner_cost_ratio <= 1


def test_a_unit_that_runs_part_of_the_time_by_hand():
    # 200 + 10 p + 0.02 p^2 $/h costs least per MWh at 100 MW, where it is 14. The second unit never gets under 50.
    units = [
        {"bus": 1, "pmin_mw": 40, "pmax_mw": 150, "no_load_cost": 200, "price": 10, "quadratic_cost": 0.02},
        {"bus": 1, "pmin_mw": 10, "pmax_mw": 20, "no_load_cost": 400, "price": 30},
    ]
    market = gencos_v0.market(case=gridzoo.Network.from_tables(buses=[{"name": 1, "load_mw": 160}], units=units))
    output_mw = np.array([[0.0, 0], [30, 5], [100, 20], [150, 20]])
    assert_close(market.units.true_cost(output_mw), [[0, 0], [420, 250], [1400, 1000], [2150, 1000]], 1e-4)


def test_a_profiles_wind_lowers_the_price_and_an_owner_can_offer_it_above_its_cost():
    calm, windy = WEATHER[["time", "demand_mw"]], WEATHER
    markets = [gencos_v0.market(profile=profile) for profile in (calm, windy)]
    prices = [Record.of(moves_of(market, "truthful", [0])).lmp.mean() for market in markets]
    assert prices[1] < prices[0] - 1
    assert markets[0].agents == markets[1].agents and markets[0].observation_space == markets[1].observation_space
    still = markets[1].load({"load_mw": [900] * 48}, markets[1].episode_draws([0]))
    assert still.day.available_mw.size and not still.day.available_mw.any()
    owned = gencos_v0.market(profile=windy, owners={"wind": [5]})
    assert_close(Record.of(moves_of(owned, "max-markup", [0])).offers[0, :, 5], 50)
    with pytest.warns(DataWarning, match="gaps in wind or solar"):
        gappy = gencos_v0.market(profile=WEATHER.assign(wind_mw=WEATHER.wind_mw.mask(HOURS == 40)))
    assert np.isfinite(gappy.reset(range(200)).day.available_mw).all()


def test_a_cap_under_the_offers_caps_them_and_sheds_no_load():
    report = gridzoo.evaluate("GenCoMarket", "max-markup", 2, **one_bus_market([20, 30], [60, 60], 100, price_cap=45))
    assert_close([report.mean_price, report.shed_mwh, report.notes["value_of_lost_load"]], [45, 0, 1000])


@pytest.mark.parametrize("observation", ["features", "raw"])
def test_nothing_that_a_firm_is_shown_depends_on_a_rival_that_never_sells(observation):
    shown = []
    for cost, capacity_mw, store_mwh, share in ((400, 100, 50, 0.2), (900, 300, 80, 0.9)):
        options = one_bus_market([20, 25, cost], [100, 50, capacity_mw], 50, observation=observation)
        options["storage"] = [{"bus": 1, "power_mw": 10, "energy_mwh": mwh} for mwh in (20, store_mwh)]
        options |= {"owners": {"us": [0, 1, 3], "them": [2, 4]}, "contract_share": {"us": 0.5, "them": share}}
        env = gymnasium.make("gridzoo/GenCoBidding-v0", firm="us", **options).unwrapped
        env.reset(seed=0)
        session = gridzoo.make_session("GenCoBidding", 0, firm="us", **options)
        said = session.prompt + session.act({"offers": [30] * 6 + [0, 99]}).text
        shown.append((env.step(np.zeros(9))[0].tolist(), {k: v.tolist() for k, v in env.visible.items()}, said))
    assert shown[0] == shown[1]


@pytest.mark.parametrize("options", [EVERYTHING, {"case": grid_over_time(), "n_segments": 1, "periods": 6}], ids=len)
def test_every_interface_takes_every_option(options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(gencos_v0.parallel_env(**options), num_cycles=12)
    seed = gridzoo.hash_to_seed(0)
    market, parallel = gencos_v0.market(**options), gencos_v0.parallel_env(render_mode="rgb_array", **options)
    sb3 = gridzoo.make_sb3_vec("GenCoMarket", 1, seed=0, **options)
    graph = gridzoo.make_sb3_vec("GenCoMarket", 1, seed=0, observation="graph", **options)
    bidding = gymnasium.make("gridzoo/GenCoBidding-v0", firm=0, render_mode="rgb_array", **options).unwrapped
    session = gridzoo.make_session("GenCoBidding", seed, firm=0, **options)
    sb3.reset(), graph.reset(), parallel.reset(seed=seed), bidding.reset(seed=seed)
    parallel.reset(options={"instance": json.loads(json.dumps(parallel.instance))})
    state, rng = market.reset([seed]), np.random.default_rng(0)
    while parallel.agents:
        actions = market.baselines["mid-markup"](state)
        actions[0, 0] = rng.uniform(-1, -0.3, actions.shape[2])
        offers = bidding._slots.state.offers(actions[0, 0]).tolist()
        state, rewards, *_ = market.step(state, actions)
        assert_close(list(parallel.step(dict(zip(market.agents, actions[0], strict=True)))[1].values()), rewards[0])
        assert_close([sb3.step(actions[0])[1], graph.step(actions[0])[1]], rewards[[0, 0]], 0.01)
        seen, reward, *_ = bidding.step(actions[0, 0])
        assert_close([reward, session.act({"offers": offers}).reward.score], rewards[0, 0], 1e-4)
        assert_close(seen, state.observation[0, 0])
    assert session.done and parallel.render().std() > 0 and bidding.render().std() > 0


def test_the_frames_add_up_to_the_metrics():
    report = gridzoo.evaluate("GenCoMarket", "mid-markup", 2, **EVERYTHING)
    firms, units, buses = report.to_frames().values()
    assert [len(firms), len(units), len(buses)] == [2 * 10 * 3, 2 * 10 * 8, 2 * 10 * 5]
    for frame in (firms, units):
        assert (frame.groupby("firm").profit.sum() / 2).to_dict() == pytest.approx(report.profit)
    assert firms.groupby("firm").pivotal.mean().to_dict() == report.pivotal_share
    assert buses.price.mean() == pytest.approx(report.mean_price)
    assert (units.revenue + units.contract_payment).sum() / 2 == pytest.approx(report.consumer_payment)
    served_mw = buses.load_mw - buses.forgone_mw - buses.shed_mw + buses.spill_mw
    assert served_mw.sum() == pytest.approx(units.dispatch_mw.sum())
    assert np.isfinite(list(report.curve_point().values())).all() and report.welfare_loss > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"owners": {"a": [0, 1], "b": [1]}}, "unit 1 is listed for a, and again for b"),
        ({"owners": {"a": [5]}}, "the units are 0 to 4"),
        ({"owners": {"a": []}}, "a owns no unit"),
        ({"storage": [{"bus": 0, "power_mw": 1, "energy_mwh": 1}]}, "unknown bus for storage 0"),
        ({"storage": [{"bus": 1, "power": 1, "energy_mwh": 1}]}, "did you mean 'power_mw'"),
        ({"contract_share": {"genco_7": 0.5}}, "unknown firm 'genco_7'"),
        ({"contract_share": 50}, "less than or equal to 1"),
        ({"settlement": "pay_as_bid"}, "'uniform' or 'pay-as-bid'"),
        ({"period_hours": 0.3}, "multiple of five minutes"),
        ({"marginal_costs": [[14], [15], [30], [4000], [10]]}, "4000 .*over the cap of 1000: set price_cap"),
        ({"firm": "north"}, "unknown firm 'north'"),
        ({"firm": -1}, "firm must be from 0 to 4"),
    ],
)
def test_bad_options(options, cause):
    with refused(cause):
        gymnasium.make("gridzoo/GenCoBidding-v0", **options)
