"""NaiveBayes: the scikit-learn face of a posterior."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesppl.arrays import Floats, Labels, Seed
from bayesppl.data.queries import as_query
from bayesppl.families import Family
from bayesppl.model import partitions, scoring, storage
from bayesppl.model.draws import answer_from, exact_draws, exact_intervals, intervals
from bayesppl.model.fitting import Training, fit
from bayesppl.model.held_out import HeldOut, Splits
from bayesppl.model.merging import merged, require_additive
from bayesppl.model.naming import Names
from bayesppl.model.posterior import Posterior
from bayesppl.model.settings import Settings, counts_words, with_changes
from bayesppl.model.summary import Summary, explain, learned_mu, summarise

_PARAMETERS = tuple(Settings.__dataclass_fields__)


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """p(k | x) ∝ π_k · Π_d p(x_d | k), with conjugate priors on every parameter.

    Parameters
    ----------
    alpha, mu
        The Dirichlet prior of categorical columns: ``alpha`` pseudo-counts a level, or ``mu`` in
        all. Give one. The default is ``alpha=1``, Laplace's rule. ``mu`` may also be "evidence"
        or "evidence-per-column" to learn it, or a PreliZ distribution to integrate over it.
    base
        "marginal" shrinks each class toward a column's overall frequencies, not toward equal ones.
    class_alpha
        The pseudo-counts of the class shares: a number a class, or a mapping from class.
    class_prior
        None learns the class shares (the rule y_MAP). "uniform" gives the maximum-likelihood rule
        y_ML, and a mapping or a list fixes them.
    estimate
        "predictive" (exact full Bayes), "plugin", "map", "laplace" or "ml".
    ddof
        The variances of "ml" and "laplace" divide by n − ddof.
    numeric
        The family of numeric columns, ``Normal()`` by default, or "auto" to choose each one's by
        leave-one-out. Text, categorical and boolean columns are ``Categorical()``.
    columns
        Families by column name, or by position for arrays. A tuple names several columns.
        A dict in place of a family, such as ``{"mu": 3}``, changes settings of the one it has.
    attribute_weights
        Powers for the columns' likelihoods: "loo" learns one a column, "shared" one for all, and
        a mapping from column fixes them. Only predictions and their intervals are tempered.

    Attributes
    ----------
    classes_, class_count_
        The sorted classes, and the weight of each one's rows.
    mu_
        What was learned about μ: a number (0 or inf at an end), a Series by column, or its
        posterior. None when μ was given.
    families_, attribute_weights_
        Each column's family, and each term's power.
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        mu: Any = None,
        base: str | None = None,
        class_alpha: Any = 1.0,
        class_prior: Any = None,
        estimate: str = "predictive",
        ddof: float = 0,
        numeric: Family | str | None = None,
        columns: Mapping[Any, Family | str] | None = None,
        attribute_weights: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.alpha = alpha
        self.mu = mu
        self.base = base
        self.class_alpha = class_alpha
        self.class_prior = class_prior
        self.estimate = estimate
        self.ddof = ddof
        self.numeric = numeric
        self.columns = columns
        self.attribute_weights = attribute_weights

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Gather the statistics in one pass. A ``sample_weight`` of 2 is a repeated row."""
        return self._adopt(self._posterior_of(X, y, sample_weight, None))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, as if they had been there at `fit`. New levels and classes are welcome.

        ``classes`` declares classes that may have no row yet.
        """
        if not hasattr(self, "posterior_"):
            return self._adopt(self._posterior_of(X, y, sample_weight, classes))
        earlier = self.posterior_
        require_additive(earlier)
        if not partitions.is_lazy(X):
            X = as_query(X, earlier.schema.names, earlier.schema.named)
            if not X.rows or (sample_weight is not None and not np.any(sample_weight)):
                return self
        added = self._posterior_of(X, y, sample_weight, classes)
        if any(getattr(self, n) is not getattr(earlier.settings, n) for n in _PARAMETERS):
            earlier = earlier.with_settings(added.settings)
        return self._adopt(merged([earlier, added]))

    def with_params(self, **params: Any) -> Self:
        """A fitted copy on the same statistics, with no pass over the data.

        Setting ``alpha`` clears ``mu``, and the reverse. ``numeric__nu0`` and ``columns__x__mu``
        reach into families. Families, bins and weights chosen from the rows stay as they are.
        """
        if not hasattr(self, "posterior_"):
            return type(self)(**vars(self._settings().changed(**params)))
        posterior = self.posterior_
        return self.from_posterior(posterior.with_settings(posterior.settings.changed(**params)))

    def held_out(self, X: Any, y: Any, splits: Splits | None = None) -> HeldOut:
        """Held-out predictions from statistics, which `bayesppl.evaluate` and `sweep` use."""
        return HeldOut(self._settings(), X, y, splits)

    # Predicting

    def predict(self, X: Any, draws: Any = None) -> Labels:
        """The class of highest probability."""
        if partitions.is_lazy(X):
            return self._lazily("predict", X, draws)
        return self.posterior.schema.classes[self._answer(scoring.best_class, X, draws)]

    def predict_proba(self, X: Any, draws: Any = None) -> Floats:
        """Class probabilities, rows × classes.

        With ``draws``, an ArviZ tree, the joint is averaged over them and then normalised. They
        may come from any priors, so long as the variables have the names that `to_pymc` gives.
        """
        if partitions.is_lazy(X):
            return self._lazily("predict_proba", X, draws)
        return self._answer(scoring.proba, X, draws)

    def predict_log_proba(self, X: Any, draws: Any = None) -> Floats:
        """The logs of the class probabilities, which do not underflow."""
        if partitions.is_lazy(X):
            return self._lazily("predict_log_proba", X, draws)
        return self._answer(scoring.log_proba, X, draws)

    def predict_joint_log_proba(self, X: Any, draws: Any = None) -> Floats:
        """log p(x, k), rows × classes."""
        if partitions.is_lazy(X):
            return self._lazily("predict_joint_log_proba", X, draws)
        return self._answer(scoring.joint_log_proba, X, draws)

    def predict_interval(
        self, X: Any, prob: float = 0.9, random_state: Seed = None, draws: Any = 1000
    ) -> tuple[Floats, Floats]:
        """The lower and upper quantiles of each class's probability over posterior draws.

        ``draws`` is a number of exact draws to make, or an ArviZ tree.
        """
        posterior = self.posterior
        rows = posterior.encode(X)
        if isinstance(draws, int | np.integer):
            return exact_intervals(posterior, rows, prob, int(draws), random_state)
        return intervals(posterior, Names(posterior).from_tree(draws), rows, prob)

    def explain(self, X: Any) -> pd.DataFrame:
        """Each column's term for each row and class. They add up to the joint log-probability."""
        return explain(self.posterior, X)

    # Describing

    def summary(self, prob: float = 0.9) -> Summary:
        """The generative model with its priors, and counts, estimates and intervals."""
        return summarise(self.posterior, prob)

    def log_evidence(self) -> float:
        """log p(X, y). It is empirical Bayes wherever a prior is resolved from the data."""
        return self.posterior.log_evidence()

    def to_pymc(self, X: Any, y: Any, priors: Callable[[], Any] | None = None) -> Any:
        """The explicit generative ``pm.Model``, with this model's priors and these rows observed.

        ``priors`` is called first inside the model. A variable that it defines under one of the
        usual names, such as ``variance_mass``, takes the place of the conjugate one.
        """
        from bayesppl.ppl.explicit import generative_model

        model = self if hasattr(self, "posterior_") else self.with_params().fit(X, y)
        return generative_model(model.posterior, X, y, priors)

    def sample(
        self,
        method: str = "exact",
        draws: int = 1000,
        chains: int = 4,
        random_state: Seed = None,
        **nuts_options: Any,
    ) -> Any:
        """Posterior draws as an ArviZ tree: independent "exact" ones, or by "nuts" through PyMC.

        ``nuts_options``, such as ``tune`` and ``target_accept``, go to nutpie.
        """
        posterior = self.posterior
        if method == "nuts":
            from bayesppl.ppl.sampling import sample_nuts

            return sample_nuts(posterior, draws, chains, random_state, **nuts_options)
        if method != "exact" or nuts_options:
            raise ValueError(f"method must be 'nuts', or 'exact' with no options, not {method!r}.")
        return Names(posterior).to_tree(
            exact_draws(posterior, draws * chains, random_state), chains
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `bayesppl.load` opens. There is no pickle in it."""
        storage.save(self.posterior, path)

    @property
    def posterior(self) -> Posterior:
        """The fitted state: schema, statistics and priors."""
        if not hasattr(self, "posterior_"):
            raise NotFittedError("This NaiveBayes is not fitted yet. Call fit(X, y) first.")
        return self.posterior_

    @property
    def mu_(self) -> Any:
        return learned_mu(self.posterior)

    @property
    def families_(self) -> dict[Any, Family]:
        assignment = self.posterior.schema.assignment(self.posterior.settings)
        return {name: assignment[p] for p, name in enumerate(self.posterior.schema.names)}

    @property
    def attribute_weights_(self) -> pd.Series:
        posterior = self.posterior
        return pd.Series(np.concatenate(posterior.powers), posterior.term_names).iloc[
            posterior.term_order
        ]

    # scikit-learn's protocol

    def set_params(self, **params: Any) -> Self:
        nested = {name: params.pop(name) for name in list(params) if "__" in name}
        super().set_params(**params)
        if nested:
            super().set_params(**with_changes(self.get_params(), nested))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "posterior_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.sparse = tags.input_tags.positive_only = counts_words(self.numeric)
        tags.classifier_tags.poor_score = counts_words(self.numeric)
        return tags

    @classmethod
    def from_posterior(cls, posterior: Posterior) -> Self:
        return cls(**deepcopy(vars(posterior.settings)))._adopt(posterior)

    def _settings(self) -> Settings:
        # Copies, so that changing a mapping after the fit does not change the fitted model.
        values = ((name, getattr(self, name)) for name in _PARAMETERS)
        return Settings(**{n: v.copy() if hasattr(v, "copy") else v for n, v in values})

    def _posterior_of(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Posterior:
        if partitions.is_lazy(X):
            return partitions.fit_partitions(self._settings(), X, y, sample_weight, classes)
        return fit(self._settings(), Training.of(X, y, sample_weight, classes))[0]

    def _adopt(self, posterior: Posterior) -> Self:
        self.posterior_: Posterior = posterior.checked()
        schema = posterior.schema
        self.classes_, self.class_count_ = schema.classes.copy(), posterior.class_counts.copy()
        self.n_features_in_ = len(schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named and all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = np.array(schema.names, object)
        return self

    def _answer(self, question: scoring.Question, X: Any, draws: Any) -> np.ndarray:
        posterior = self.posterior
        rows = posterior.encode(X)
        if draws is None:
            return posterior.answer(question, rows)
        return answer_from(posterior, Names(posterior).from_tree(draws), question, rows)

    def _lazily(self, method: str, X: Any, draws: Any) -> Any:
        # A copy, so that fitting this model again does not change what is yet to be computed.
        predict = partial(getattr(self.from_posterior(self.posterior), method), draws=draws)
        return partitions.map_rows(predict, X, self.classes_, by_class=method != "predict")


def merge(models: Iterable[NaiveBayes]) -> NaiveBayes:
    """One model of all the rows that these were fitted on. They must have the same parameters."""
    parts = [model.posterior for model in models]
    if not parts:
        raise ValueError("merge needs at least one model.")
    first, *others = (storage.to_json(vars(part.settings))["mapping"] for part in parts)
    for name in (a[0] for other in others for a, b in zip(first, other, strict=True) if a != b):
        raise ValueError(f"The models differ in {name}. Make them agree with with_params first.")
    return NaiveBayes.from_posterior(merged(parts))


def load(path: str | os.PathLike[str]) -> NaiveBayes:
    """Open a model that `NaiveBayes.save` wrote. It predicts the same, and can go on learning."""
    return NaiveBayes.from_posterior(storage.load(path))
