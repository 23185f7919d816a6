import pytest

from benchmarks import calibration


@pytest.mark.parametrize(
    ("method", "mu", "replications"),
    [
        ("exact", 2, 400),
        ("exact", None, 200),
        pytest.param("nuts", None, 60, marks=pytest.mark.slow),
    ],
)
def test_true_parameters_rank_uniformly(method, mu, replications):
    p = calibration.p_values(replications, method, mu)
    assert p.min() > 1e-3 / len(p)


def test_the_check_notices_a_wrong_prior(monkeypatch):
    simulate = calibration.simulate
    monkeypatch.setattr(calibration, "simulate", lambda rng, mu: simulate(rng, mu / 4))
    assert calibration.p_values(200, "exact", 2).min() < 1e-6
