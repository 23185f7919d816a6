"""The generative model as a reader would write it: a prior and a likelihood for each column."""

from collections.abc import Callable, Hashable
from functools import singledispatch
from typing import Any

import numpy as np
import pymc as pm

from bayesppl import limits
from bayesppl.arrays import Flags
from bayesppl.data.labels import codes_among
from bayesppl.families import Block
from bayesppl.families.bernoulli import BernoulliBlock
from bayesppl.families.categorical import CodedBlock
from bayesppl.families.dirichlet import DirichletBlock
from bayesppl.families.lognormal import LogNormalBlock
from bayesppl.families.multinomial import MultinomialBlock
from bayesppl.families.normal import NormalBlock
from bayesppl.families.poisson import PoissonBlock
from bayesppl.families.sparse import SparseRows
from bayesppl.model.naming import CLASS, ROW, Names
from bayesppl.model.posterior import Posterior
from bayesppl.ppl.hyperprior import pymc_variable
from bayesppl.ppl.user_priors import check_ranks, refuse_unused


def generative_model(
    posterior: Posterior, X: Any, y: Any, priors: Callable[[], Any] | None = None
) -> pm.Model:
    posterior.require_proper()
    names, rows, labels = Names(posterior), posterior.encode(X), codes_among(y, posterior.classes)
    if len(labels) != rows.count:
        raise ValueError(f"X has {rows.count:,} rows, but y has {len(labels):,} labels.")
    with pm.Model(coords=names.coords | {ROW: np.arange(rows.count)}) as model:
        if priors is not None:
            priors()
            check_ranks(model, names.dims)
        of_the_user = list(model.named_vars)
        mu = None
        if posterior.mu_posterior:
            mu = model["mu"] if "mu" in model else pymc_variable(posterior.settings.mu, "mu", "μ")
        pi = posterior.fixed_shares
        if pi is None and len(posterior.classes) > 1:
            a = posterior.class_alpha
            pi = model["pi"] if "pi" in model else pm.Dirichlet("pi", a=a, dims=CLASS)
        if len(posterior.classes) > 1:
            labels = pm.Categorical("y", p=pi, observed=labels, dims=ROW)
        for p, (block, values) in enumerate(zip(posterior.blocks, rows[:].values, strict=True)):
            statement(block, values, Scope(names, p, labels, mu))
    refuse_unused(model, of_the_user, [*names.dims])
    return model


class Scope:
    """What a family's statement needs: names, the rows' classes, and μ if it has a prior."""

    def __init__(self, names: Names, part: int, y: Any, mu: Any) -> None:
        self._names, self._part, self._y, self.mu = names, part, y, mu

    def prior(self, kind: Any, parameter: str, column: Hashable, **settings: Any) -> Any:
        """A parameter by class, unless the user's priors have defined it."""
        name = f"{parameter}_{self._names.stems[self._part, column]}"
        model = pm.modelcontext(None)
        return model[name] if name in model else kind(name, dims=self._names.dims[name], **settings)

    def observe(self, kind: Any, column: Hashable, x: Any, present: Flags, **by_class: Any) -> None:
        """The cells that are present, each under its own row's class's parameters."""
        stem, rows = self._names.stems[self._part, column], np.flatnonzero(present)
        dim, y = ROW, self._y
        if not present.all():
            dim, y = f"{ROW}_{stem}", y[rows]
            pm.modelcontext(None).add_coord(dim, rows)
        settings = {name: pm.math.as_tensor(value)[y] for name, value in by_class.items()}
        dims = (dim, *self._names.dims.get(f"theta_{stem}", ())[1 : np.ndim(x)])
        kind(f"x_{stem}", observed=x[rows], dims=dims, **settings)

    def pseudo_counts(self, block: DirichletBlock) -> Any:
        if self.mu is None:
            return block.pseudo_counts
        fixed, per_mu = block.pseudo_counts_in_mu()
        return fixed + self.mu * per_mu


@singledispatch
def statement(block: Block, values: Any, scope: Scope) -> None:
    """Add a block's priors and likelihoods to the model. Each family registers its own."""
    raise NotImplementedError(f"{type(block).__name__} has registered no explicit PyMC statement.")


@statement.register
def _categorical(block: CodedBlock, values: Any, scope: Scope) -> None:
    pseudo_counts = scope.pseudo_counts(block)
    for d in np.flatnonzero(block.arities > 1).tolist():
        column, x = block.names[d], values[:, d]
        a = pseudo_counts[block.offsets[d] : block.offsets[d + 1]]
        theta = scope.prior(pm.Dirichlet, "theta", column, a=a)
        scope.observe(pm.Categorical, column, x, x >= 0, p=theta)


@statement.register
def _normal(block: NormalBlock, values: Any, scope: Scope, likelihood: Any = pm.Normal) -> None:
    for d in np.flatnonzero(block.active).tolist():
        column, x = block.names[d], values[:, d]
        m0, kappa0, nu0, squares0 = (setting[d] for setting in block.prior)
        variance = scope.prior(
            pm.InverseGamma, "variance", column, alpha=nu0 / 2, beta=squares0 / 2
        )
        mean = scope.prior(pm.Normal, "mean", column, mu=m0, sigma=pm.math.sqrt(variance / kappa0))
        scope.observe(likelihood, column, x, ~np.isnan(x), mu=mean, sigma=pm.math.sqrt(variance))


@statement.register
def _lognormal(block: LogNormalBlock, values: Any, scope: Scope) -> None:
    _normal(block, np.exp(values), scope, pm.LogNormal)


@statement.register
def _poisson(block: PoissonBlock, values: Any, scope: Scope) -> None:
    for d in np.flatnonzero(block.active).tolist():
        column, x = block.names[d], values[:, d]
        rate = scope.prior(
            pm.Gamma, "rate", column, alpha=block.prior[0][d], beta=block.prior[1][d]
        )
        scope.observe(pm.Poisson, column, x, ~np.isnan(x), mu=rate)


@statement.register
def _multinomial(block: MultinomialBlock, values: Any, scope: Scope) -> None:
    x = _dense(values)
    if (x % 1).any():
        raise ValueError("PyMC's Multinomial needs whole counts. sample('nuts') takes fractions.")

    def words(name: str, observed: Any, **settings: Any) -> None:
        pm.Multinomial(name, n=observed.sum(axis=1), observed=observed, **settings)

    if block.active.any():
        theta = scope.prior(pm.Dirichlet, "theta", "words", a=scope.pseudo_counts(block))
        scope.observe(words, "words", x.astype(int), np.ones(len(x), np.bool_), p=theta)


@statement.register
def _bernoulli(block: BernoulliBlock, values: Any, scope: Scope) -> None:
    x, words = _dense(values).astype(int), len(block.names)
    if x[:, words:].any():
        raise ValueError(
            "The explicit Bernoulli block has no missing cells. Use Categorical for them."
        )
    theta = scope.prior(
        pm.Dirichlet, "theta", "presence", a=scope.pseudo_counts(block).reshape((-1, 2))
    )
    scope.observe(pm.Bernoulli, "presence", x, np.ones(len(x), np.bool_), p=theta[..., 1])


def _dense(values: SparseRows) -> np.ndarray:
    advice = "The explicit model holds every cell: pass fewer rows, or use sample('nuts')."
    limits.check(len(values) * values.width, limits.TABLE_CELLS, "cells (rows × words)", advice)
    rows, words, counts = values.entries()
    x = np.zeros((len(values), values.width))
    x[rows, words] = counts
    return x


def add_row_log_likelihood(tree: Any, model: pm.Model) -> None:
    """Give a tree each row's log p(x, y | parameters), so that ``az.loo(tree)`` leaves rows out.

    That is the joint score. A classifier's own score is the conditional one, log p(y | x).
    """
    by_column = pm.compute_log_likelihood(
        tree, model=model, extend_inferencedata=False, progressbar=False
    )
    total = 0
    for term in by_column.data_vars.values():
        dim, *others = (dim for dim in term.dims if dim not in ("chain", "draw"))
        by_row = term.sum(others).rename({dim: ROW})
        total = total + by_row.reindex({ROW: list(model.coords[ROW])}, fill_value=0)
    tree["log_likelihood"] = total.to_dataset(name="joint")  # type: ignore[attr-defined]
