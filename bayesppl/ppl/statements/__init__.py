"""The built-in families' statements. Importing this registers them."""

from bayesppl.ppl.statements import multivariate, normal, poisson, tables

__all__ = ["multivariate", "normal", "poisson", "tables"]
