import gc
import sys

import matplotlib
import pytest

matplotlib.use("agg")
# Compilers leave millions of live objects, which frequent collections would walk again and again.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _figures_closed():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
