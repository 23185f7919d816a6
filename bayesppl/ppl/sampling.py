"""NUTS on the compact form, returned under the explicit form's names."""

from typing import Any

from bayesppl.arrays import Seed
from bayesppl.model.draws import check_draws
from bayesppl.model.naming import Names
from bayesppl.model.posterior import Posterior
from bayesppl.ppl.compact import CompactModel
from bayesppl.ppl.nuts import run_nuts


def sample_nuts(
    posterior: Posterior, draws: int, chains: int, random_state: Seed, **options: Any
) -> Any:
    check_draws(posterior, draws * chains)
    compact = CompactModel(posterior)
    run = run_nuts(compact.log_density, draws, chains, random_state, **options)
    tree = Names(posterior).to_tree(compact.draws(run.free.reshape(-1, compact.size)), chains)
    tree["sample_stats"] = run.statistics
    return tree
