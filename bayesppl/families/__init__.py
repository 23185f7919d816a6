"""Likelihoods with their conjugate priors, one file a family."""

from bayesppl.families.base import Block, Estimate, Family, weigh
from bayesppl.families.bernoulli import Bernoulli
from bayesppl.families.binned import Binned
from bayesppl.families.categorical import Categorical
from bayesppl.families.lognormal import LogNormal
from bayesppl.families.multinomial import Multinomial
from bayesppl.families.normal import Normal
from bayesppl.families.poisson import Poisson
from bayesppl.families.support import UnseenValueWarning

__all__ = [
    "Bernoulli",
    "Binned",
    "Block",
    "Categorical",
    "Estimate",
    "Family",
    "LogNormal",
    "Multinomial",
    "Normal",
    "Poisson",
    "UnseenValueWarning",
    "weigh",
]
