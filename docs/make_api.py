"""Write api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

from bayesppl.model.summary import Summary

import bayesppl as bp
from bayesppl import evaluation, sensitivity
from bayesppl.ppl.verification import Verification

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "The model": "NaiveBayes merge load",
    "Families": "Categorical Normal LogNormal Poisson Binned Multinomial Bernoulli",
    "Evaluation": "evaluate score split compare compare_many learning_curve",
    "Sensitivity": "sweep tipping_points credal_classes power_sensitivity relevance",
    "The study, verification and data": "study verify read_table datasets.load",
    "Plots": " ".join(f"plots.{name}" for name in bp.plots.__all__),
}
RESULTS = [bp.Study, Summary, Verification, sensitivity.Sweep, sensitivity.Findings]
RESULTS += [getattr(evaluation, name) for name in evaluation.__all__ if name[0].isupper()]


def call(function):
    signature = inspect.signature(function)
    kept = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return str(inspect.Signature(kept))


def markdown(doc):
    doc = re.sub(r":\w+:`", "`", inspect.cleandoc(doc)).replace("``", "`")
    doc = re.sub(r"^(\w+)\n-+$", r"\1:\n", doc, flags=re.M)
    doc = re.sub(r"^([\w, ]+)\n    ", r"- `\1`: ", doc, flags=re.M)
    return doc.replace("\n    ", "\n  ")


def members(kind):
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("bayesppl")]
    for name, member in {n: m for base in own for n, m in vars(base).items()}.items():
        is_value = isinstance(member, property | cached_property)
        if name[0] != "_" and (is_value or inspect.isfunction(member)) and member.__doc__:
            text = " ".join(markdown(member.__doc__).split())
            if name != "parts" and not name.endswith("_request"):
                yield f"- `.{name}{'' if is_value else call(member)}`: {text}"


def entry(title, thing):
    listed = "\n".join(members(thing)) if inspect.isclass(thing) else ""
    return "\n\n".join(
        filter(
            None, [f"### `{title}`", markdown(thing.__doc__), listed and f"Members:\n\n{listed}"]
        )
    )


def page():
    parts = [
        "# API reference",
        "This page is made from the docstrings by `python docs/make_api.py`.",
    ]
    for section, names in SECTIONS.items():
        parts.append(f"## {section}")
        for name in names.split():
            thing = bp
            for step in name.split("."):
                thing = getattr(thing, step)
            parts.append(entry(f"bp.{name}{call(thing)}", thing))
    parts += ["## Results", *(entry(kind.__name__, kind) for kind in RESULTS)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
