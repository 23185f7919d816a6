"""The built-in families' statements. Importing this registers them."""

from bayesppl.ppl.statements import added, multivariate, normal, poisson, tables

__all__ = ["added", "multivariate", "normal", "poisson", "tables"]
