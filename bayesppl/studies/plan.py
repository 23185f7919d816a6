"""How much work each step of a study gets, so that no table makes it slow."""

from typing import NamedTuple, Self

from bayesppl.classifier import NaiveBayes

FOLDS, HOLDOUTS, TEST_SHARE = 10, 20, 0.2
# A table past any of these gets half the folds for tuning, half the holdouts, and no mends tried.
MANY_COLUMNS, MANY_CLASSES, MANY_CELLS = 500, 50, 2_000_000
# More test rows than this would not sharpen the learning curve.
MOST_TEST_ROWS = 2_000
# Following fragile rows along a sweep draws every parameter at every setting.
MOST_FOLLOWED_PARAMETERS = 2_000


class Plan(NamedTuple):
    """``protocol`` scores the estimates, and ``sweep_protocol`` the priors: "loo", or folds."""

    protocol: str | int
    sweep_protocol: str | int
    tries_mends: bool
    tuning_folds: int
    chooses_families: bool
    holdouts: int
    test_share: float
    follows_rows: bool

    @classmethod
    def of(cls, model: NaiveBayes) -> Self:
        rows, columns = int(model.class_count_.sum()), model.n_features_in_
        classes, folds = len(model.classes_), min(FOLDS, rows)
        needs_refits = model.fitted.chosen_from_rows or model.mu_ is not None
        protocol = folds if needs_refits else "loo"
        is_broad = columns > MANY_COLUMNS or classes > MANY_CLASSES
        is_large = is_broad or rows * columns > MANY_CELLS
        slots = sum(factor.encoding.width for factor in model.posterior.factors)
        return cls(
            protocol=protocol,
            # Leave-one-out builds a model for each class, and folds only ten.
            sweep_protocol=folds if classes > MANY_CLASSES else protocol,
            tries_mends=not is_large,
            tuning_folds=min(folds, FOLDS // 2) if is_large else folds,
            chooses_families=not is_broad,
            holdouts=HOLDOUTS // 2 if is_large or needs_refits else HOLDOUTS,
            test_share=min(TEST_SHARE, MOST_TEST_ROWS / rows),
            follows_rows=slots * classes <= MOST_FOLLOWED_PARAMETERS,
        )
