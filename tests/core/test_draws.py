"""Random streams."""

import numpy as np
from scipy import stats

from gridzoo.core.draws import Draws


def test_draws_are_uniform_and_independent_across_neighbouring_seeds():
    values = Draws.named("test", 20_000).branch(np.arange(20_000)).uniform(0, 1, 3)
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.001
    correlations = np.corrcoef(np.hstack([values[:-1], values[1:]]).T)
    assert np.abs(correlations - np.eye(6)).max() < 0.03
