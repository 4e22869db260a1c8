"""Reports over run folders."""

import csv
import itertools
import json
import re

import numpy as np
import pytest

from gridzoo.experiments.reports import outcomes
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.reports.results import interquartile_mean, interval_of
from gridzoo.plots.outcomes import outcome_lines
from tests.helpers import assert_close, refused
from tests.made_up_runs import made_up_run

HOSTILE = "=1+1|<script>alert(1)</script> [a](b) $\\frac$"


def rows(path):
    return list(csv.DictReader(path.open()))


def test_tables_by_hand(tmp_path):
    for seed, score in enumerate([0.1, 0.5, 0.6, 1.0, 0.8]):
        made_up_run(tmp_path / f"fast{seed}", score, seed=seed, learning_rate=0.01)
    made_up_run(tmp_path / "slow", 0.3, learning_rate=0.001)
    made_up_run(tmp_path / "hard", 0.2, difficulty="hard")
    (made_up_run(tmp_path / "broken", 0.9, seed=9).scores_file).unlink()
    made_up_run(tmp_path / "twin", 0.3, learning_rate=0.001)
    page, overview = write_report(tmp_path)
    fast, slow, baseline, hard, _ = rows(page.with_name("results.csv"))
    assert [fast["policy"], slow["policy"], hard["policy"], hard["options"]] == [
        "ppo learning_rate=0.01",
        "ppo learning_rate=0.001",
        "ppo after imitating reference",
        "difficulty=hard",
    ]
    assert_close(
        [float(fast[key]) for key in ("mean", "iqm", "seeds", "worst_gap", "mean_gap")], [0.6, 1.9 / 3, 5, 0.9, 0.04]
    )
    assert float(fast["mean_low"]) < 0.6 < float(fast["mean_high"]) and slow["mean_low"] == baseline["seeds"] == ""
    assert overview.rows[0][2:] == [
        "5",
        f"0.600 [{float(fast['mean_low']):.3f}, {float(fast['mean_high']):.3f}]",
        "merit-order 0.500",
        "",  # as in a run of an earlier release, its scores hold no paired difference
        "",
        "10",
    ]
    assert [float(point["mean"]) for point in rows(page.with_name("curves.csv"))[:2]] == pytest.approx([0.3, 0.6])
    for text in (page.read_text(), page.with_suffix(".md").read_text()):
        assert overview.rows[0][3] in text and "broken: not finished" in text and "twin: it repeats" in text
    assert not re.search(r'(src|href)="(?!data:)', page.read_text()) and page.read_text().count("<img") == 2
    assert len(list(page.parent.glob("figures/*.pdf"))) == 2


def test_the_interval_is_that_of_every_possible_resample():
    values = np.array([0.1, 0.5, 0.6, 1.0, 0.8])
    resamples = np.sort(list(itertools.product(values, repeat=5)))
    exact = [np.percentile(each.mean(axis=1), [2.5, 97.5]) for each in (resamples, resamples[:, 1:4])]
    assert_close([interval_of(np.mean, values), interval_of(interquartile_mean, values)], exact, 0.04)


def test_names_from_configs_stay_text(tmp_path):
    for number, rivals in enumerate((HOSTILE, "truthful")):
        run = made_up_run(tmp_path / f"<b>{number}", 0.5, env="GenCoBidding", rivals=rivals)
        run.save_trial(
            "key", {"label": HOSTILE, "test": json.loads(run.scores_file.read_text())["test"], "baselines": []}
        )
    run.error_file.write_text(HOSTILE)
    page, _ = write_report(tmp_path)
    assert "&lt;script&gt;" in page.read_text() and not re.search("<script|<b>", page.read_text())
    assert not re.search(r"(?<!\\)(<|1\||(?<=\])\()", page.with_suffix(".md").read_text())
    assert rows(page.with_name("trials.csv"))[0]["trial"] == f"'{HOSTILE}"


def test_a_folder_with_no_run_is_refused(tmp_path):
    with refused("no finished run"):
        write_report(tmp_path)
    with refused("no such folder"):
        write_report(tmp_path / "absent")


def test_a_games_outcomes_are_drawn_against_its_options(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(outcomes, "outcome_lines", lambda *given: drawn.append(given) or outcome_lines(*given))
    for number, (owners, share) in enumerate(itertools.product([None, {HOSTILE: [2, 3]}], [0.5, 0, 1])):
        run = made_up_run(tmp_path / str(number), 0.5, "GenCoMarket", owners=owners, contract_share=share)
        run.save_curve([{"steps": 1, "val_exploitability_share": 0.1}])
        found = {
            "policy": "ppo",
            "episodes": 1,
            "exploitability_share": 0.1,
            "consumer_price": number,
            "welfare_loss": 7,
        }
        run.finish(run.scores() | {"test": found, "baselines": []})
    for _ in range(2):  # the second replaces the first's files
        page, _ = write_report(tmp_path)
    assert drawn[0][0] == "contract_share" and drawn[0][2] == {
        ("default owners",): [[0, 1, 7], [0.5, 0, 7], [1, 2, 7]],
        ("1 owners",): [[0, 4, 7], [0.5, 3, 7], [1, 5, 7]],
    }
    assert "Outcomes by option" in page.read_text() and (page.parent / "figures" / "GenCoMarket-outcomes.png").exists()
