"""`visible`, `raw` and `graph`. The shared rules, which all three keep too, are in test_rules.py."""

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test

import gridzoo
from gridzoo.registry import GAMES, TASKS, make_task, short_name, task_class
from gridzoo.tasks.views import RawView, unbent
from gridzoo.tasks.visible import Quantity, Visible
from tests.benchmarks.visible import PAGE, visible_tables
from tests.helpers import assert_close, refused
from tests.rollouts import ANSWERABLE, is_searched, kinds_of

WITH_NETWORKS = [env_id for env_id in TASKS if "graph" in kinds_of(env_id)]


def started(env_id, count=6, **options):
    envs = gymnasium.make_vec(env_id, count, **options)
    return envs, envs.reset(seed=3)[0]


@pytest.mark.parametrize("env_id", ["DCOPF", "N1Security", "NodalPricing"])
def test_visible_is_the_instance_and_its_flows_obey_kirchhoff(env_id):
    envs, _ = started(f"gridzoo/{env_id}-v0", observation="raw")
    for slot, instance in enumerate(envs.instance):
        seen = {name: values[slot] for name, values in envs.visible.items()}
        units, lines = seen["unit_present"], seen["line_present"]
        assert seen["unit_pmax_mw"][units].tolist() == [unit["p_max_mw"] for unit in instance["generators"]]
        assert seen["line_flow_max_mw"][lines].tolist() == [line["limit_mw"] for line in instance["lines"]]
        output_mw = seen["unit_pmin_mw"] + seen["unit_merit_share"] * (seen["unit_pmax_mw"] - seen["unit_pmin_mw"])
        buses = np.eye(len(seen["bus_load_mw"]))
        incidence = (buses[seen["line_from_bus"]] - buses[seen["line_to_bus"]])[lines]
        per_angle = incidence / seen["line_reactance_pu"][lines, None]
        angles = np.linalg.pinv(incidence.T @ per_angle) @ (output_mw @ buses[seen["unit_bus"]] - seen["bus_load_mw"])
        assert_close(seen["line_merit_flow_mw"][lines], per_angle @ angles)


@pytest.mark.parametrize("env_id", TASKS)
def test_raw_loses_nothing_of_what_is_visible(env_id):
    envs, raw = started(env_id, observation="raw")
    seen, columns = envs.visible, envs.task.view.columns
    base_mw = 100 * np.exp(raw[:, columns["grid_base_mw"]])
    assert list(columns)[2:] == list(seen)
    for quantity in envs.task.visible.quantities:
        if quantity.unit == "MW" and quantity.part != "grid":
            values = seen[quantity.name].reshape(*seen[f"{quantity.part}_present"].shape, -1)
            values = np.where(seen[f"{quantity.part}_present"][..., None], values, 0).reshape(len(raw), -1)
            recovered = unbent(raw[:, columns[quantity.name]].astype(float)) * base_mw
            is_finite = np.abs(values) < 1000 * base_mw
            np.testing.assert_allclose(recovered[is_finite], values[is_finite], rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("env_id", WITH_NETWORKS)
def test_graph_holds_the_same_numbers_as_raw(env_id):
    (envs, graph), (flat_envs, raw) = (started(env_id, observation=kind) for kind in ("graph", "raw"))
    for name, columns in envs.task.view.columns.items():
        table = graph[name.partition("_")[0]][..., columns]
        assert_close(table.reshape(len(raw), -1), raw[:, flat_envs.task.view.columns[name]], 0)
    seen = envs.visible
    assert (graph["line_buses"] == np.stack([seen["line_from_bus"], seen["line_to_bus"]], axis=1)).all()
    assert (graph["unit_bus"] == seen["unit_bus"]).all() and (graph["line_mask"] == seen["line_present"]).all()


@pytest.mark.parametrize("kind", ["features", "raw", "graph"])
def test_an_action_sets_the_unit_that_is_listed_in_its_place(kind):
    envs, _ = started("gridzoo/DCOPF-v0", 1, observation=kind, difficulty="hard")
    task = envs.task
    state = task.draw(task.episode_draws(range(50)))
    seen = task.visible_arrays(state)
    output_mw = task.answer_for(state, np.tile([1.0, -1, -1, -1], (50, 1)))
    fleet = state.snapshot.fleet
    raised = ((output_mw - fleet.pmin_mw) / fleet.range_mw).argmax(axis=1)
    assert_close(fleet.pmax_mw[np.arange(50), raised], seen["unit_pmax_mw"][:, 0], 0)
    assert (raised == 0).all() == (kind != "features")


@pytest.mark.parametrize("env_id", TASKS)
def test_the_observation_changes_no_baselines_score(env_id):
    count = 2 if is_searched(env_id) else 100
    for name in task_class(env_id).baselines if env_id in ANSWERABLE else ["rule"]:
        scores = [gridzoo.evaluate(env_id, name, count, observation=kind).scores for kind in ("features", "raw")]
        assert_close(*scores)


@pytest.mark.parametrize("env_id", TASKS)
def test_visible_is_the_callers_own(env_id):
    envs, _ = started(env_id)
    before = envs.visible
    for values in envs.visible.values():
        values[...] = 0
    assert all(np.array_equal(values, envs.visible[name]) for name, values in before.items())
    assert all(len(values) == 6 for values in before.values())
    venv = gridzoo.make_sb3_vec(env_id, 2)
    venv.reset()
    assert venv.get_attr("visible")[1].keys() == envs.get_attr("visible")[1].keys() == before.keys()


@pytest.mark.filterwarnings("ignore")  # PettingZoo would rather have flat observations, and not dicts
@pytest.mark.parametrize("kind", ["raw", "graph"])
@pytest.mark.parametrize("env_id", GAMES)
def test_a_game_passes_pettingzoos_checks(env_id, kind):
    parallel_api_test(pettingzoo.make("parallel", env_id, observation=kind), num_cycles=50)
    if kind == "raw":
        api_test(pettingzoo.make("aec", env_id, observation=kind), num_cycles=50)


def test_a_firm_sees_no_rivals_cost():
    """The fourth firm is too dear to run, so no price tells of it."""

    def seen(dear_cost):
        costs = [[14], [15], [30], [dear_cost], [10]]
        env = pettingzoo.make(
            "parallel", "gridzoo/GenCoMarket-v0", marginal_costs=costs, demand_scale=0.5, observation="raw"
        )
        return env.reset(seed=0)[0]

    first, second = seen(100), seen(150)
    assert [np.array_equal(first[agent], second[agent]) for agent in first] == [True, True, True, False, True]


def test_what_a_task_cannot_show_is_refused():
    with refused("no network"):
        make_task("EconomicDispatch", observation="graph")
    env = gymnasium.make("gridzoo/DCOPF-v0", observation="graph")
    large = gymnasium.make("gridzoo/DCOPF-v0", case="case30_ieee").unwrapped
    large.reset(seed=0)
    with refused("does not fit"):
        env.reset(options={"instance": large.instance})


def test_the_docs_tables_are_those_of_the_declarations():
    text = PAGE.read_text()
    assert text.endswith(visible_tables()), "run: python -m tests.benchmarks.visible"
    assert all(short_name(env_id) in text for env_id in TASKS)


def test_a_declaration_needs_no_units_and_names_what_it_lacks():
    price = Quantity("grid_price", "$/MWh", "Now", lambda state: state)
    visible = Visible((price,))
    seen = visible.read(np.array([30.0, 45.0]))
    assert RawView(visible, [seen]).observe(seen, 2).tolist() == [[0, 0, 1], [0, 0, 1.5]]
    with refused("also declare unit_present"):
        Visible((price._replace(name="unit_price"),))
    with refused("needs a part"):
        Visible((price._replace(name="price"),))


def test_each_order_to_shed_names_its_zones_bus():
    task = make_task("EmergencyOps", observation="raw")
    state = task.draw(task.episode_draws([0]))
    seen, zones = task.visible_arrays(state), task.grid_state(state)["load_zones"]
    orders = {choice: task.order_of(state, choice) for choice in np.flatnonzero(seen["grid_choice_allowed"])}
    sheds = {choice: order.zone_id for choice, order in orders.items() if order.action_type == "shed_load"}
    bus_of = {zone["id"]: state.system.names.buses.index(zone["bus"]) for zone in zones}
    assert sheds and all(seen["grid_choice_bus"][0, choice] == bus_of[zone] for choice, zone in sheds.items())
