"""EmergencyOps's scenario files, as users write them."""

import gymnasium
import pytest
import yaml

import gridzoo
from gridzoo.tasks.emergency_ops.scenario import read_scenario
from tests.helpers import refused
from tests.tasks.test_emergency_ops_dynamics import ENV_ID


def saved(folder, edit):
    scenario = read_scenario("task_medium").model_dump(exclude_defaults=True)
    edit(scenario)
    (folder / "mine.yaml").write_text(yaml.safe_dump(scenario))
    return folder / "mine.yaml"


def test_a_users_scenario_needs_no_script_and_no_rubric(tmp_path):
    unscripted = saved(tmp_path, lambda scenario: scenario.pop("reference"))
    assert gridzoo.evaluate(ENV_ID, "reference", episodes=1, scenario=unscripted).parts["city_south_lit"] == 1
    bare = saved(tmp_path, lambda scenario: [scenario.pop(key) for key in ("reference", "rubric", "goal")])
    assert [gridzoo.evaluate(ENV_ID, name, 1, scenario=bare).mean_score for name in ("nothing", "reference")] == [0, 1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda s: s.update(budgett=1), "did you mean 'budget'"),
        (lambda s: s["lines"][1].update(to_bus="suoth"), "did you mean 'south'"),
        (lambda s: s["lines"][1].update(id="line_1"), "'line_1' is given twice"),
        (lambda s: s["lines"][1].update(limit_mw=0), "lines.1.limit_mw"),
        (lambda s: s["lines"][1].update(to_bus="plant"), "two different buses"),
        (lambda s: s["lines"][3].update(tie_to="south"), "tie_to of line_4"),
        (lambda s: s["zones"][0].update(priority="urgent"), "zones.0.priority"),
        (lambda s: s["generators"][0].update(target_mw=501), "above its max_mw"),
        (lambda s: s.update(demand_factor=[1, 1]), "or 11"),
        (lambda s: s["rubric"]["crew_sent"].update(weight=0.3), "add up to 1.1"),
        (lambda s: s["rubric"]["crew_sent"].update(crew_sent=["line_9"]), "unknown line 'line_9'"),
        (lambda s: s["rubric"]["crew_sent"].pop("crew_sent"), "crew_sent checks nothing"),
        (lambda s: s["rubric"].update(score=s["rubric"].pop("crew_sent")), "another name"),
        (lambda s: s["goal"]["lit"].update(from_step=11), "names step 11, and there are only 10"),
        (lambda s: s["goal"].update(served={"share": 0.5, "in_part_from": 0.7}), "above in_part_from"),
        (lambda s: s["lines"][1].update(fails_at=11), "fails at step 11"),
        (lambda s: s.pop("goal"), "needs the goal"),
        (lambda s: s.update(wind_share=80), "wind_share"),
        (lambda s: s.update(budget=100), "overdraw"),
        (lambda s: s["reference"][0].update(zone_id="works"), "order 1 is refused"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, edit, cause):
    with refused(f"mine.yaml: .*{cause}"):
        gymnasium.make(ENV_ID, scenario=saved(tmp_path, edit))
