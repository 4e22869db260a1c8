"""The command line, and what importing the package costs."""

import json
import subprocess
import sys

import pytest

from gridzoo.cli import main
from gridzoo.registry import TASKS
from tests.helpers import CHECKS, assert_close


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gridzoo", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return run


def test_list(run):
    code, out, _ = run("list")
    assert code == 0 and all(word in out for word in [*TASKS, "merit-order", "case118_ieee"])


def test_solve(run):
    code, out, _ = run("solve", CHECKS / "cases" / "plain.m", "--json")
    answer = json.loads(out)
    assert (code, answer["status"]) == (0, "optimal")
    assert_close([answer["cost"], *answer["lmp"], *answer["mu"]], [2700, 10, 30, 50, 0, 60, 0])
    assert "17,479.90 $/h" in run("solve", "case5_pjm")[1]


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
        ("solve .", "directory"),
        ("solve [red]x", "'[red]x'"),
        ("eval DCOPFF", "did you mean 'DCOPF'"),
        ("eval DCOPF --set dificulty=hard", "did you mean 'difficulty'"),
        ("eval DCOPF --set hard", "KEY=VALUE"),
        ("eval DCOPF --set case=5", "case"),
        ("eval DCOPF --episode 5", "--episode"),
        ("train DCOPF --algo sac", "'sac'"),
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
    assert "pip install '.[train]'" in done.stderr
