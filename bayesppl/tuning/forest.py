"""dependence="tree": the forest of highest evidence.

The evidence is a product over columns, so an edge gains the same in every forest that has it.
"""

from dataclasses import replace
from numbers import Real

import numpy as np
from scipy import sparse

from bayesppl.arrays import Floats, Ints, evenly_spaced
from bayesppl.compiled import chunks, in_threads
from bayesppl.factors.encoding import Rows
from bayesppl.factors.family import Smoothing
from bayesppl.families.forest import ForestFactor
from bayesppl.inference.gathering import Labelled, gather
from bayesppl.tuning.branching import heaviest_forest

# The columns that are paired: their number, each one's levels, and classes × (all their levels)².
MOST_COLUMNS, MOST_LEVELS, MOST_PAIR_COUNTS = 256, 256, 2**25
# Past that, columns are screened on this many rows, among neighbours in blocks of this width.
SCREENED_ROWS, SCREENED_BLOCK = 1_000, 4_096


def best_parents(edgeless: ForestFactor, data: Labelled) -> dict[int, int]:
    """Each child's parent, by position in the table, among the columns of a factor with none."""
    kept = _paired_columns(edgeless, data)
    if len(kept) < 2:
        return {}
    # By name, so that the order of the columns does not break ties.
    kept = np.array(sorted(kept, key=lambda d: str(edgeless.encoding.names[d])))
    codes = data.rows.values[0].T[kept].T
    data = data._replace(rows=Rows(len(codes), [codes]))
    encoding, families = edgeless.encoding.take(kept), edgeless.families.take(kept)
    if any(isinstance(strength, Real) and not strength for strength in edgeless.smoothing):
        # An improper prior has no evidence, so the default one chooses.
        edgeless = replace(edgeless, smoothing=Smoothing(base=edgeless.smoothing.base))

    def evidence_given(parent: int) -> Floats:
        """Each column's log evidence with this one as its parent."""
        parents = np.where(np.arange(len(kept)) == parent, -1, parent).tolist()
        star = replace(edgeless, encoding=replace(encoding, parents=parents), families=families)
        (seen,) = gather([star], data, len(star.classes)).by_factor
        return star.with_statistics(seen).log_evidence_of_codes()

    by_parent = in_threads(evidence_given, range(len(kept)), codes.size > 2**17)
    # In whole millionths of a nat, so that rounding neither makes an edge nor breaks a tie.
    gains = np.round(1e6 * (np.array(list(by_parent)) - evidence_given(-1)))
    positions = encoding.positions.tolist()
    found = enumerate(heaviest_forest(gains).tolist())
    return dict(sorted((positions[d], positions[parent]) for d, parent in found if parent >= 0))


def _paired_columns(edgeless: ForestFactor, data: Labelled) -> Ints:
    arities = edgeless.encoding.free_tables.arities
    usable = np.flatnonzero((arities > 1) & (arities <= MOST_LEVELS))
    most_levels = np.sqrt(MOST_PAIR_COUNTS / len(edgeless.classes))
    if len(usable) <= MOST_COLUMNS and arities[usable].sum() <= most_levels:
        return usable
    sample = data.take(evenly_spaced(data.rows.count, SCREENED_ROWS))
    blocks = (usable[span] for span in chunks(len(usable), SCREENED_BLOCK))
    strengths = np.concatenate([_strongest_correlations(sample, block) for block in blocks])
    ranked = usable[np.argsort(-strengths, kind="stable")[:MOST_COLUMNS]]
    return ranked[arities[ranked].cumsum() <= most_levels]


def _strongest_correlations(sample: Labelled, columns: Ints) -> Floats:
    """For each column, the largest |correlation| of its codes with another's, within classes."""
    codes, labels, weights = sample.rows.values[0][:, columns], sample.labels, sample.full_weights()
    by_class = sparse.csr_array((weights, (labels, np.arange(len(labels)))))
    present = codes >= 0
    means = by_class @ (present * codes) / np.maximum(by_class @ present, 1e-300)
    residuals = present * (codes - means[labels]) * np.sqrt(weights / weights.max())[:, None]
    unit = (residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-6)).astype(np.float32)
    correlations = unit.T @ unit
    np.fill_diagonal(correlations, 0)
    return np.abs(correlations, out=correlations).max(axis=0)
