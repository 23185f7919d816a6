"""Finding the μ with the highest evidence."""

from collections.abc import Callable

import numpy as np

from bayesppl.arrays import Floats

# An optimum at 0 or infinity is reported as such, and the model stands at the end of this range.
LOWEST, HIGHEST = 1e-8, 1e10


def best_mu(log_evidence: Callable[[Floats], Floats], size: int = 1) -> Floats:
    """Maximise ``size`` curves at once. The function maps μ (points × size) to the same shape.

    A curve that does not depend on μ gets 1.
    """
    grid = np.linspace(np.log(LOWEST), np.log(HIGHEST), 43)[:, None].repeat(size, axis=1)
    heights = log_evidence(np.exp(grid))
    # Towards either end the curve levels off into rounding noise.
    noise = 1e-7 + 1e-11 * np.abs(heights.max(axis=0))
    at_low, at_high = heights[[0, -1]] >= heights.max(axis=0) - noise
    curves = np.arange(size)
    for _ in range(6):
        step = grid[1, 0] - grid[0, 0]
        grid = grid[heights.argmax(axis=0), curves] + np.linspace(-step, step, 11)[:, None]
        heights = log_evidence(np.exp(grid))
    inside = np.exp(grid[heights.argmax(axis=0), curves])
    return np.select([at_low & at_high, at_low, at_high], [1.0, LOWEST, HIGHEST], inside)


def reported(mu: Floats) -> Floats:
    """A learned μ, with the ends of the search shown as 0 and infinity."""
    return np.select([mu == LOWEST, mu == HIGHEST], [0.0, np.inf], mu)
