"""Many exact draws are made in batches, in threads."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import bayesppl as bp

LEVELS, DRAWS = 400, 4000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.r_[np.arange(LEVELS), rng.integers(20, size=600)])
    return pd.DataFrame({"word": pd.Categorical(codes)}), rng.choice(["a", "b"], len(codes))


def drawn(table, seed):
    model = bp.NaiveBayes(alpha=1.0).fit(*table)
    return model.sample(draws=DRAWS, chains=1, random_state=seed).posterior.to_dataset()


def test_each_level_has_its_beta_marginal_and_no_draw_repeats(table):
    X, y = table
    (theta,) = (x.to_numpy()[0] for x in drawn(table, 1).values() if x.shape[-1] == LEVELS)
    alpha = pd.crosstab(y, X["word"]).to_numpy() + 1.0
    marginal = stats.beta(alpha, alpha.sum(axis=1, keepdims=True) - alpha)
    p_values = stats.kstest(marginal.cdf(theta), "uniform", axis=0).pvalue
    assert p_values.min() > 1e-4 / p_values.size
    assert len(np.unique(theta[:, 0, 0])) == DRAWS


def test_a_seed_gives_the_same_draws_on_one_thread(table):
    with threadpool_limits(1):
        alone = drawn(table, 1)
    assert alone.equals(drawn(table, 1))
    assert not alone.equals(drawn(table, 2))
