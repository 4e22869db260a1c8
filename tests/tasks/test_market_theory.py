"""Results that are known from theory come out of the market."""

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo import gencos_v0
from gridzoo.experiments.evaluation.rollouts import moves_of
from gridzoo.tasks.market import deviations
from gridzoo.tasks.market.record import Record
from tests.helpers import assert_close
from tests.tasks.test_market import one_bus_market

pytestmark = pytest.mark.usefixtures("few_turns")

# Two firms of 100 MW at 20 $/MWh share a load of 150 MW. Each is paid its one offer, of up to 60.
DUOPOLY = one_bus_market([20, 20], [100, 100], 150, settlement="pay-as-bid", n_segments=1)


@pytest.mark.parametrize("owners", [None, {"north": [0, 1, 4], "south": [2, 3]}], ids=str)
def test_a_fully_contracted_firm_gains_nothing_by_a_markup(owners):
    # With no ramps, as those let a firm move a price by what it did before.
    options = {"owners": owners, "ramp_rate_fraction": 1}
    gains = [
        gridzoo.evaluate("GenCoMarket", "truthful", 2, contract_share=share, **options).exploitability
        for share in (0, 0.5, 1)
    ]
    assert gains[0] > gains[1] > 1000 and gains[2] < 0.01


def test_under_pay_as_bid_a_contract_fixes_the_price_of_what_it_covers():
    # At true costs the price is 30, and the firms sell 100 and 20 MW. At three times those they sell the same.
    options = one_bus_market([10, 30], [100, 100], 120, settlement="pay-as-bid")
    truthful = gridzoo.evaluate("GenCoMarket", "truthful", 1, contract_share=1, **options)
    assert truthful.exploitability < 0.01
    for share, hourly_profit in ((1, [100 * 20, 0]), (0.5, [50 * 20 + 50 * 20, 10 * 60])):
        report = gridzoo.evaluate("GenCoMarket", "max-markup", 1, contract_share=share, **options)
        assert_close(list(report.profit.values()), 24 * np.array(hourly_profit), 1e-3)


def test_an_owner_of_a_cheap_and_a_marginal_plant_withholds_where_two_firms_would_not():
    # The 30 $ plant sells 20 MW at just under 40, or 5 MW at just under 60. Alone it earns 200 $/h or 150.
    # With the cheap plant, whose 100 MW get the same price, that is 3,200 or 5,150.
    options = one_bus_market([10, 30, 40, 60], [100, 30, 15, 200], 120, n_segments=1, rivals="truthful", firm="owner")
    for owners, expected in (({"owner": [1], "other": [0]}, [20, 40, 200]), ({"owner": [0, 1]}, [105, 60, 5150])):
        env = gymnasium.make("gridzoo/GenCoBidding-v0", owners=owners, **options).unwrapped
        env.reset(seed=0)
        _, profit, _, _, info = env.step(env.baseline_action("reference"))
        assert [info["dispatch_mw"], info["price"], 2 * profit] == pytest.approx(expected, rel=1e-3)
    # The cheap plant on its own can do nothing about the price.
    del options["rivals"], options["firm"]
    assert gridzoo.evaluate("GenCoMarket", "truthful", 1, owners={"cheap": [0]}, **options).exploitability == 0


@pytest.mark.parametrize("options", [{}, {"difficulty": "hard"}, {"owners": {"all": [0, 1, 2, 3, 4]}}], ids=str)
def test_truthful_pay_as_bid_earns_no_more_than_cost(options):
    uniform, as_bid = (
        Record.of(moves_of(gencos_v0.market(settlement=settlement, **options), "truthful", [0, 1]))
        for settlement in ("uniform", "pay-as-bid")
    )
    assert_close(as_bid.profit, 0, 1e-3)
    assert_close(as_bid.dispatch_mw, uniform.dispatch_mw)
    assert uniform.profit.max() > 100


def arbitrage_profit(price, power_mw, energy_mwh, efficiency):
    """Of a price taker that starts empty. The variables are each half-hour's charging, and then its discharging."""
    so_far = 0.5 * np.tri(len(price))
    stored = np.hstack([efficiency**0.5 * so_far, -so_far / efficiency**0.5])
    limits = np.repeat([energy_mwh, 0], len(price))
    return -linprog(0.5 * np.append(price, -price), np.vstack([stored, -stored]), limits, bounds=(0, power_mw)).fun


@pytest.mark.parametrize(("efficiency", "least_share"), [(1, 1 - 1e-6), (0.85, 0.98)])
def test_a_small_batterys_best_play_is_the_arbitrage_lps(efficiency, least_share):
    # With losses the LP may use part of the power, which two prices cannot ask for.
    battery = {"bus": 3, "power_mw": 0.01, "energy_mwh": 0.04, "efficiency": efficiency}
    prices = Record.of(moves_of(gencos_v0.market(split="test"), "truthful", range(6))).lmp[..., 2]
    best = np.array([arbitrage_profit(price, 0.01, 0.04, efficiency) for price in prices])
    report = gridzoo.evaluate("GenCoBidding", "reference", 6, storage=[battery], firm=5, rivals="truthful")
    assert (report.results["profit"] <= best + 1e-6).all() and best.sum() > 1
    assert report.results["profit"].sum() >= least_share * best.sum()
    # Beside other firms it is the same search, which finds what the battery's rule leaves.
    market = gridzoo.evaluate("GenCoMarket", "truthful", 6, storage=[battery], owners={"battery": [5]})
    assert market.joint_profit + market.exploitability == pytest.approx(report.results["profit"].mean(), rel=1e-4)


def test_the_rule_of_a_battery_earns_most_of_what_its_reference_does():
    options = {"storage": [{"bus": 3, "power_mw": 100, "energy_mwh": 400}], "firm": 5, "split": "val"}
    rule, reference = (gridzoo.evaluate("GenCoBidding", name, 16, **options) for name in ("rule", "reference"))
    assert rule.results["profit"].sum() > 0.5 * reference.results["profit"].sum()


def bidding_margins(margin_at):
    """A policy for the duopoly whose offer is `margin_at(u)` above cost, for a uniform u."""
    return lambda observations, luck: margin_at(luck[:, :1]) / 20 - 1


def test_the_known_mixed_equilibrium_of_two_firms_with_capacity_limits_measures_near_0():
    # The lower offer sells 100 MW and the higher 50. Every margin m from 20 to 40 earns 2,000 $/h if the rival's is
    # under m with probability 2 - 40 / m.
    report = gridzoo.evaluate("GenCoMarket", bidding_margins(lambda u: 40 / (2 - u)), 10, **DUOPOLY)
    assert report.joint_profit == pytest.approx(2 * 2000 * 24, rel=0.02)
    assert report.exploitability_share < 0.005
    # A rival that knew the offer would undercut it, so no pure strategy comes close: nor does the mean of that one.
    steady = gridzoo.evaluate("GenCoMarket", bidding_margins(lambda u: 0 * u + 40 * np.log(2)), 10, **DUOPOLY)
    assert steady.exploitability_share == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize(("least_margin", "share"), [(0, 2000 / (4000 / 3) - 1), (20, 2250 / (6500 / 3) - 1)])
def test_a_wrong_mixture_measures_what_it_gives_away(least_margin, share):
    # Against margins that are uniform up to 40, the best is 40 or 30. A policy may bring its own random numbers.
    rng = np.random.default_rng(0)
    report = gridzoo.evaluate(
        "GenCoMarket", lambda seen: rng.uniform(least_margin, 40, (len(seen), 1)) / 20 - 1, 10, **DUOPOLY
    )
    assert report.exploitability_share == pytest.approx(share, rel=0.1, abs=0.01)


def test_under_tight_ramps_looking_ahead_finds_more(monkeypatch):
    options = {"ramp_rate_fraction": 0.15}
    ahead = gridzoo.evaluate("GenCoMarket", "max-markup", 3, **options)
    monkeypatch.setattr(deviations, "needs_look_ahead", lambda exchange, firm: False)
    assert ahead.exploitability > 1.1 * gridzoo.evaluate("GenCoMarket", "max-markup", 3, **options).exploitability


def test_the_metrics_of_market_power_by_hand():
    # At 60 $/MWh the large firm sells 40 MW that cost 20, and the small one 40 that cost 10. Only the large is needed.
    report = gridzoo.evaluate("GenCoMarket", "max-markup", 1, **one_bus_market([20, 10], [100, 40], 80))
    assert report.lerner_index == pytest.approx({"genco_0": 2 / 3, "genco_1": 5 / 6})
    assert report.pivotal_share == {"genco_0": 1, "genco_1": 0}
    assert_close([report.consumer_payment, report.consumer_price, report.congestion_rent], [60 * 80 * 24, 60, 0], 1e-3)


def test_an_owners_lerner_index_sets_each_unit_against_its_own_cost():
    options = one_bus_market([20, 10], [100, 40], 80, owners={"both": [0, 1]})
    highest = gridzoo.evaluate("GenCoMarket", "max-markup", 1, **options)
    truthful = gridzoo.evaluate("GenCoMarket", "truthful", 1, settlement="pay-as-bid", **options)
    assert_close([highest.lerner_index["both"], truthful.lerner_index["both"]], [(2 / 3 + 5 / 6) / 2, 0])


def test_elastic_demand_loses_the_triangle_under_its_curve():
    # Demand is 100 x (price / 25)^-0.5 MW. A markup from 25 to 75 loses the integral of (demand - demand at 75).
    options = one_bus_market([25], [200], 100, demand_elasticity=0.5)
    truthful, highest = (gridzoo.evaluate("GenCoMarket", name, 1, **options) for name in ("truthful", "max-markup"))
    left_mw = 100 / 3**0.5
    assert_close([truthful.forgone_mwh, truthful.welfare_loss], 0, 1e-3)
    assert highest.forgone_mwh == pytest.approx(24 * (100 - left_mw), rel=0.06)
    assert highest.welfare_loss == pytest.approx(24 * (1000 * (75**0.5 - 5) - 50 * left_mw), rel=0.12)
    assert truthful.welfare - highest.welfare == pytest.approx(highest.welfare_loss)
