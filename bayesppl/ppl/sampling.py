"""NUTS on the compact form, returned under the explicit form's names."""

from typing import Any

from bayesppl.arrays import Seed
from bayesppl.inference.draws import check_draws
from bayesppl.model import Posterior
from bayesppl.ppl.compact import CompactModel
from bayesppl.ppl.nuts import run_nuts
from bayesppl.results.naming import Naming
from bayesppl.results.trees import Tree, to_tree


def sample_nuts(
    posterior: Posterior, draws: int, chains: int, random_state: Seed, **options: Any
) -> Tree:
    check_draws(posterior, draws * chains)
    compact = CompactModel(posterior)
    run = run_nuts(compact.log_density, draws, chains, random_state, **options)
    tree = to_tree(Naming(posterior), compact.draws(run.free.reshape(-1, compact.size)), chains)
    tree["sample_stats"] = run.statistics
    return tree
