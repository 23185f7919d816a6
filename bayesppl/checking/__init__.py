"""Does the model fit the rows? Dependent pairs, misfitting families and outlying cells."""

from bayesppl.checking.examine import check
from bayesppl.checking.result import Check

__all__ = ["Check", "check"]
