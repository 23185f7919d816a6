"""The Python that repeats a study. A setting's repr will not do: it may round, or abridge."""

import inspect
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.classifier import NaiveBayes
from bayesppl.factors.family import Family
from bayesppl.results.json_values import to_json
from bayesppl.studies.results import Results


def reproducing_code(study: Results) -> str:
    source = Source()
    model = source.call("bp.NaiveBayes", study.model.get_params(), NaiveBayes().get_params())
    skipped = ", verify=False" * (not study.was_asked_to_verify)
    lines = [
        *sorted(source.imports, key=lambda line: (line.startswith("from"), line)),
        "",
        *source.definitions.values(),
        study.loading,
        f"model = {model}",
        f"study = bp.study(X, y, model{skipped}, random_state={study.random_state})",
        'study.save_html("report.html")',
    ]
    return "\n".join(lines)


class Source:
    """Writes values as expressions, and collects the imports and definitions that those need."""

    def __init__(self) -> None:
        self.imports = {"import bayesppl as bp"}
        self.definitions: dict[str, str] = {}

    def call(self, name: str, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
        """A call with the arguments that differ from their defaults."""
        written = {key: self.of(value) for key, value in given.items()}
        changed = (
            key for key in given if key not in defaults or written[key] != repr(defaults[key])
        )
        return f"{name}({', '.join(f'{key}={written[key]}' for key in changed)})"

    def of(self, value: Any) -> str:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        match value:
            case float() if not np.isfinite(value):
                return f'float("{value}")'
            case None | str() | bytes() | int() | float() | range():
                return repr(value)
            case list():
                return f"[{', '.join(map(self.of, value))}]"
            case tuple():
                return f"({', '.join(map(self.of, value))}{',' * (len(value) == 1)})"
            case Mapping() | pd.Series():
                return f"{{{', '.join(f'{self.of(k)}: {self.of(v)}' for k, v in value.items())}}}"
            case _ if inspect.isfunction(value):
                return self._name_of(value)
            case _ if hasattr(value, "to_pymc"):
                self.imports.add("import preliz as pz")
                kind, given = (
                    type(value).__name__,
                    dict(zip(value.param_names, value.params, strict=True)),
                )
                if hasattr(value, "dist"):  # Truncated wraps another distribution.
                    given = {"dist": value.dist, "lower": value.lower, "upper": value.upper}
                return self.call(f"pz.{kind}", given, {})
            case Family():
                given = {field.name: getattr(value, field.name) for field in fields(value)}
                defaults = {field.name: field.default for field in fields(value)}
                return self.call(self._name_of(type(value)), given, defaults)
        # An earlier study, or a label such as a date, is written as a saved model holds it.
        self.imports.add("from bayesppl.results.json_values import from_json")
        return f"from_json({to_json(value)!r})"

    def _name_of(self, thing: Any) -> str:
        """A family or a function, which is imported, or else written out."""
        name, module = thing.__name__, thing.__module__
        if module.startswith("bayesppl."):
            return f"bp.{name}"
        if module != "__main__" and name == thing.__qualname__ and name.isidentifier():
            self.imports.add(f"from {module} import {name}")
        elif name not in self.definitions:
            self.definitions[name] = f"# Define {name} here, as it was for the study.\n"
        return name
