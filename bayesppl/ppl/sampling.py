"""NUTS on the compact form, returned under the explicit form's names."""

import sys
from typing import Any

import numpy as np
import nutpie

from bayesppl.arrays import Seed
from bayesppl.model.draws import Draws, check_draws
from bayesppl.model.naming import Names
from bayesppl.model.posterior import Posterior
from bayesppl.ppl.compact import CompactModel

DEFAULTS = {"target_accept": 0.95, "tune": 400, "save_warmup": False}


def sample_nuts(
    posterior: Posterior, draws: int, chains: int, random_state: Seed, **options: Any
) -> Any:
    check_draws(posterior, draws * chains)
    compact = CompactModel(posterior)
    kept = [variable.name for variable in compact.model.deterministics]
    kept += ["mu"] * bool(posterior.mu_posterior)
    compiled = nutpie.compile_pymc_model(compact.model, var_names=kept)
    seed = int(np.random.default_rng(random_state).integers(2**32))  # type: ignore[arg-type]
    options = DEFAULTS | {"progress_bar": sys.stderr.isatty()} | options
    raw = nutpie.sample(compiled, draws=draws, chains=chains, seed=seed, **options)
    outputs = {name: np.concatenate(raw["posterior"][name].values) for name in kept}
    tree = Names(posterior).to_tree(Draws(compact.parameters(outputs), outputs.get("mu")), chains)
    statistics = raw["sample_stats"].to_dataset()
    per_draw = [name for name, x in statistics.items() if x.ndim == 2 and x.dtype.kind in "biuf"]
    tree["sample_stats"] = statistics[per_draw].drop_attrs()
    return tree
