"""The command line, and what importing the package costs."""

import json
import subprocess
import sys

import pytest

from gridzoo.registry import TASKS
from tests.helpers import CHECKS, assert_close


def test_list(run):
    code, out, _ = run("list")
    assert code == 0 and all(word in out for word in [*TASKS, "merit-order", "case118_ieee"])


def test_solve(run):
    code, out, _ = run("solve", CHECKS / "cases" / "plain.m", "--json")
    answer = json.loads(out)
    assert (code, answer["status"]) == (0, "optimal")
    assert_close([answer["cost"], *answer["lmp"], *answer["mu"]], [2700, 10, 30, 50, 0, 60, 0])
    assert "17,479.90 $/h" in run("solve", "case5_pjm")[1]


def test_solve_splits_each_price_and_names_the_binding_lines(run):
    answer = json.loads(run("solve", CHECKS / "cases" / "plain.m", "--json")[1])
    assert_close([answer["energy_price"], answer["congestion_price"]], [[10, 10, 10], [0, 20, 40]])
    assert answer["binding_lines"] == [1]
    assert "2 (1 to 3)" in run("solve", CHECKS / "cases" / "plain.m")[1]


def test_solve_gives_and_draws_the_schedule_of_a_case_with_series(run, tmp_path):
    code, out, _ = run("solve", CHECKS / "schedules" / "everything", "--picture", tmp_path / "day.png")
    assert code == 0 and "586,244.60 $ over 24 periods" in out and "plant 0" in out
    assert (tmp_path / "day.png").read_bytes().startswith(b"\x89PNG")
    answer = json.loads(run("solve", CHECKS / "schedules" / "commit", "--json")[1])
    assert answer["cost"] == pytest.approx(177720.744) and answer["names"]["buses"][0] == "town A"
    code, out, _ = run("solve", "rts_gmlc", "--no-commit", "--periods", "0:3")
    assert code == 1 and "try --commit" in out


def test_solve_says_when_it_is_the_loss_of_a_unit_that_cannot_be_survived(run):
    code, out, _ = run("solve", "case5_pjm", "--factor", 2, "--unit-outages")
    assert code == 1 and "none also that of any unit" in out  # without its largest unit it has 930 MW for 1,000


def test_solve_n1_by_hand(run):
    # Losing line 2-3 sends all 150 MW down line 1-3, whatever the dispatch, and 150 / 80 = 1.875.
    path = CHECKS / "cases" / "plain.m"
    code, out, _ = run("solve", path, "--n1", "--json")
    answer = json.loads(out)
    assert (code, answer["unsecurable_outages"], answer["smallest_factor"]) == (1, [2], 1.88)
    assert "3 (2 to 3)" in run("solve", path, "--n1")[1]
    code, out, _ = run("solve", path, "--factor", 2, "--json")
    assert code == 0
    assert json.loads(out)["worst_outages"][0] == pytest.approx(
        {"outage": 2, "line": 1, "flow_mw": 150, "loading": 1.875}
    )
    assert "187.5%" in run("solve", path, "--factor", 2)[1]


def test_eval_reports_classes_and_notes(run):
    assert all(word in run("eval", "NodalPricing")[1] for word in ("median", "two or more", "band-clipped *"))
    out = run("eval", "N1Security", "--set", "case=case14_ieee", "--episodes", 5)[1]
    assert "emergency_factor=1.2," in out and "excluded_outages: [0, 13]" in out


def test_eval_of_the_market_prints_every_metric(run):
    code, out, _ = run("eval", "GenCoMarket", "--episodes", 2)
    assert code == 0 and all(word in out for word in ("max-markup", "welfare_ratio", "collusion_index", "lower bound"))
    (report,) = json.loads(run("eval", "GenCoMarket", "--episodes", 2, "--policy", "truthful", "--json")[1])
    assert sum(report["profit"].values()) == pytest.approx(report["joint_profit"])


def test_an_infeasible_case_exits_1(run):
    path = CHECKS / "cases" / "too_much_load.m"
    code, out, _ = run("solve", path, "--json")
    assert (code, json.loads(out)["status"], json.loads(out)["cost"]) == (1, "infeasible", None)
    assert run("solve", path)[0] == 1


def test_train_then_eval(run):
    settings = [f"--set={each}" for each in ("case=case5_pjm", "n_envs=8", "val_episodes=20", "test_episodes=20")]
    for folder in ("DCOPF-ppo-1", "DCOPF-ppo-2"):
        code, out, err = run("train", "DCOPF", "--steps", 64, *settings)
        assert code == 0 and folder in out and "merit-order" in out and "val score" in err
    code, out, _ = run(
        "eval", "DCOPF", "--policy", "runs/DCOPF-ppo-1", "--policy", "reference", "--episodes", 20, "--json"
    )
    trained, reference = json.loads(out)
    with open("runs/DCOPF-ppo-1/scores.json") as stored:  # noqa: PTH123
        assert trained["mean_score"] == json.load(stored)["test"]["mean_score"]
    assert reference["mean_score"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("solve absent.m", "absent.m: No such file"),
        ("solve case5_pjm --factor 0.5", "from 1 up"),
        ("solve ~absent.m", "No such file"),
        ("solve .", "it is a folder"),
        ("solve [red]x", "'[red]x'"),
        ("eval DCOPFF", "did you mean 'DCOPF'"),
        ("eval DCOPF --set dificulty=hard", "did you mean 'difficulty'"),
        ("eval DCOPF --set hard", "KEY=VALUE"),
        ("eval DCOPF --set case=5", "case"),
        ("eval DCOPF --episode 5", "--episode"),
        ("train DCOPF --algo dqn", "'dqn'"),
        ("train DCOPF --set lerning_rate=1", "did you mean 'learning_rate'"),
        ("train absent.yaml", "No such file"),
        ("trian", "trian"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, command, cause):
    code, out, err = run(*command.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_environments_and_baselines_need_neither_torch_nor_matplotlib():
    code = "import sys, gridzoo; gridzoo.evaluate('DCOPF', 'random'); print({'torch', 'matplotlib'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_a_missing_extra_gives_its_install_command():
    done = python("import sys; sys.modules['torch'] = None; sys.argv[1:] = ['train', 'DCOPF']; import gridzoo.__main__")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install 'gridzoo[train]'" in done.stderr


def test_training_holds_every_thread_pool_to_the_configs_threads(tmp_path):
    code = f"""
from gridzoo.experiments.runs.config import resolve_config
config = resolve_config("DCOPF", {{}})
from gridzoo.experiments.training import train as training
from threadpoolctl import threadpool_info
from gridzoo.experiments.algorithms.ppo import Ppo
Ppo.learn = lambda *_: exit(print({{pool["num_threads"] for pool in threadpool_info()}}))
training.train(config, {str(tmp_path / "run")!r})
"""
    done = python(code)
    assert done.stdout == "{1}\n"
    assert "training for 5,000,000 steps" in done.stderr
