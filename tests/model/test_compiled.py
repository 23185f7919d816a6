import numba
import numpy as np
from numpy.testing import assert_array_max_ulp

from bayesppl.compiled import log_of_sum


@numba.njit
def logs(whole, rest):
    return np.array([log_of_sum(whole, x) for x in rest])


def test_the_vectorisable_log_is_as_exact_as_numpy():
    rng = np.random.default_rng(0)
    x = np.r_[
        10 ** rng.uniform(-300, 300, 50_000), rng.uniform(0, 3, 50_000), 1, 2**0.5, 2**0.5 - 1
    ]
    assert_array_max_ulp(logs(0.0, x), np.log(x), 4)
    assert_array_max_ulp(logs(1.0, np.r_[0, x]), np.log1p(np.r_[0, x]), 4)
