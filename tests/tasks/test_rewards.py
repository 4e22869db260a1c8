"""Rule 10: the default reward ranks plays as the score does."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from gridzoo.registry import TASKS, short_name, task_class
from gridzoo.tasks.episode import results_of
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import baseline
from tests.rollouts import is_searched, scored_env

CLEARLY_LESS = 0.05  # of the score


def settings():
    for env_id in TASKS:
        cases = [{"case": "case118_ieee"}] if "case" in task_class(env_id).options_schema.model_fields else []
        for options in [{}] if is_searched(env_id) else [{}, {"difficulty": "hard"}, *cases]:
            yield pytest.param(env_id, options, id="-".join([short_name(env_id), *options.values()]))


def straying(task, name, chance):
    """A baseline that plays at random at each step by this chance."""
    act, draws = baseline(task, name), None

    def strayed(state):
        nonlocal draws
        draws = draws or task.episode_draws(range(len(state))).branch(7)
        planned = act(state)
        strays = draws.uniform(0, 1, *[1] * (planned.ndim - 1)) < chance
        return np.where(strays, task.random_actions(state, draws), planned)

    return Memoryless(strayed)


@pytest.mark.parametrize(("env_id", "options"), list(settings()))
def test_many_policies_good_and_bad_rank_alike_by_return_and_by_score(env_id, options):
    task = scored_env((env_id, options)).task
    # Unit commitment's return and score can disagree over a few days, as its page says. These are all of its test days.
    start = task.draw(task.episode_draws(range(30 if is_searched(env_id, options) else 300)))
    policies = [straying(task, name, 0) for name in ("reference", "constant", *task.baselines)]
    policies += [straying(task, name, chance) for name in ("rule", "constant") for chance in (0.03, 0.1, 0.3, 0.6)]
    policies += [straying(task, "rule", 1)]
    played = [results_of(task, policy, start) for policy in policies]
    scores, returns = (np.array([results[key].mean() for results in played]) for key in ("score", "return"))
    assert np.ptp(scores) > CLEARLY_LESS
    assert spearmanr(scores, returns).statistic > 0.8
    assert (returns < returns[0])[scores < scores[0] - CLEARLY_LESS].all()
