"""The built-in families' statements. Importing this registers them."""

from bayesppl.ppl.statements import normal, poisson, tables

__all__ = ["normal", "poisson", "tables"]
