"""NUTS on the compact form, returned under the explicit form's names."""

import sys
from collections import deque
from typing import Any

import numpy as np
import nutpie

from bayesppl.arrays import Seed
from bayesppl.model.draws import Draws, check_draws
from bayesppl.model.naming import Names
from bayesppl.model.posterior import Posterior
from bayesppl.model.storage import to_json
from bayesppl.ppl.compact import CompactModel

DEFAULTS = {"target_accept": 0.95, "tune": 400, "save_warmup": False}
# Compiled models by their form, since other priors or rows change only the data.
_RECENT: deque[tuple[Any, Any]] = deque(maxlen=8)


def sample_nuts(
    posterior: Posterior, draws: int, chains: int, random_state: Seed, **options: Any
) -> Any:
    check_draws(posterior, draws * chains)
    compact = CompactModel(posterior)
    kept = [variable.name for variable in compact.model.deterministics]
    kept += ["mu"] * bool(posterior.mu_posterior)
    prior_on_mu = posterior.mu_posterior and repr(to_json(posterior.settings.mu))
    form = (
        prior_on_mu,
        [g.statement for g in compact.groups],
        [x.shape for x in compact.data.values()],
    )
    compiled = next((compiled for known, compiled in list(_RECENT) if known == form), None)
    if compiled is None:
        compiled = nutpie.compile_pymc_model(compact.model, var_names=kept)
        _RECENT.append((form, compiled))
    compiled = compiled.with_data(**compact.data)
    seed = int(np.random.default_rng(random_state).integers(2**32))
    options = DEFAULTS | {"progress_bar": sys.stderr.isatty()} | options
    raw = nutpie.sample(compiled, draws=draws, chains=chains, seed=seed, **options)
    outputs = {name: np.concatenate(raw["posterior"][name].values) for name in kept}
    tree = Names(posterior).to_tree(Draws(compact.parameters(outputs), outputs.get("mu")), chains)
    statistics = raw["sample_stats"].to_dataset()
    per_draw = [name for name, x in statistics.items() if x.ndim == 2 and x.dtype.kind in "biuf"]
    tree["sample_stats"] = statistics[per_draw].drop_attrs()
    return tree
