"""Which columns depend on the class (Dash and Cooper)."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import expit

from bayesppl.classifier import NaiveBayes


def relevance(model: NaiveBayes, log_odds: bool = False) -> pd.Series:
    """The posterior probability that each column depends on the class, from even prior odds.

    The odds are the column's evidence with parameters for each class, over its evidence with one
    set for all. A default numeric prior is resolved under each of the two. ``log_odds=True`` tells
    apart columns whose probabilities all round to 1.
    """
    names, odds, positions = [], [], []
    for block in model.posterior.blocks:
        pooled = block.holding(
            reduce(block.add, np.split(block.statistics, len(model.classes_), axis=1))
        )
        names += list(block.evidence_names)
        odds.append(block.log_evidence() - pooled.log_evidence())
        positions.append(block.positions[: len(block.evidence_names)])
    index = pd.Index(names, name="column", tupleize_cols=False)
    found = pd.Series(np.concatenate(odds), index).iloc[np.argsort(np.concatenate(positions))]
    return found.rename("log_odds") if log_odds else expit(found).rename("relevance")
