"""The terms of ``dependence="auto"`` are no part of the generative model, so PyMC sees none."""

from typing import Any, NoReturn

from bayesppl.families.added.factor import AddedFamily
from bayesppl.ppl.statement import Scope, Statement


class NoVariables(Statement, family=AddedFamily):
    def explicit(self, factor: Any, values: Any, scope: Scope) -> None:
        pass

    def inputs(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("A factor with no variables has no compact form.")

    density = flaws = inputs
