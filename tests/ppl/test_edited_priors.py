"""The example programs recover the parameters that they simulated from."""

import arviz as az
import numpy as np
import pytest

from models import (
    half_normal_scale,
    noisy_labels,
    partial_pooling,
    pooled_sites,
    semi_supervised,
    zero_inflated,
)


@pytest.mark.parametrize(
    ("program", "worst_log_loss"),
    # A guess from the class shares alone scores log 20, log 2 and 0.61. The last three must beat
    # what the plain model scores on the same tables.
    [
        pytest.param(partial_pooling, np.log(20), marks=pytest.mark.slow),
        (half_normal_scale, 0.5),
        pytest.param(semi_supervised, 0.15, marks=pytest.mark.slow),
        pytest.param(pooled_sites, 0.3, marks=pytest.mark.slow),
        (zero_inflated, 0.55),
        pytest.param(noisy_labels, 0.25, marks=pytest.mark.slow),
    ],
)
def test_known_parameters_are_recovered(program, worst_log_loss):
    draws, scored = program.main()
    summary = az.summary(draws, round_to="none")
    assert not draws.sample_stats["diverging"].any()
    assert summary["r_hat"].max() < 1.02
    assert summary["ess_bulk"].min() > 400
    for name, truth in program.TRUTH.items():
        mean, sd = (getattr(draws.posterior[name], f)(["chain", "draw"]) for f in ("mean", "std"))
        assert (abs(mean - truth) < 4 * sd).all()
        assert (sd < 0.5 * np.abs(truth).max()).all()
    assert scored.log_loss < worst_log_loss
