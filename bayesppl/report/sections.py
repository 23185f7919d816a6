"""A study's sections, for the terminal, the notebook and the page alike."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import pandas as pd

from bayesppl.display import MAX_ROWS, Part, counted, rounded, symbol
from bayesppl.evaluation.comparison import CHANCES


class Section(NamedTuple):
    key: str
    title: str
    parts: list[Part]


def sections(study: Any) -> Iterator[Section]:
    yield Section("answer", "Answer", study.answer)
    yield Section("columns", "How the columns were read", list(_columns(study)))
    protocol = study.estimates.splits.protocol
    yield Section("estimates", f"The estimates, by {protocol}", list(_estimates(study)))
    yield Section("measures", f"How well {study.model.estimate} classifies", list(_measures(study)))
    for path in study.sweeps:
        name = path.findings.parameter
        yield Section(name, f"Sensitivity to {symbol(name)}", list(_sensitivity(path)))
    yield Section("tuned", f"A tuned model, by {study.tuned.splits.protocol}", list(_tuned(study)))
    if (check := study.verification) is not None:
        yield Section("verification", "The closed form against PyMC", [check.verdict, *check.notes])


def _columns(study: Any) -> Iterator[Part]:
    model = study.model
    rows, classes = counted(model.class_count_.sum(), "row"), counted(len(model.classes_), "class")
    yield f"{rows}, {counted(model.n_features_in_, 'column')} and {classes}."
    yield from study.notes
    columns = study.columns
    if len(columns) > MAX_ROWS and "relevance" in columns:
        families = ", ".join(
            f"{n:,} {name}" for name, n in columns["family"].value_counts().items()
        )
        yield f"The families are {families}. These are the {MAX_ROWS // 3} most relevant columns."
        columns = columns.nlargest(MAX_ROWS // 3, "relevance")
    yield columns.round(3)
    if "relevance" in study.columns:
        yield "Relevance is the probability that a column depends on the class."


def _estimates(study: Any) -> Iterator[Part]:
    yield study.table
    yield (
        "Impossible rows gave their true class a probability under 1e-308. Disagree counts the "
        "rows classed otherwise than by predictive, which is full Bayes. Floored counts the zero "
        "variances in the whole table; holding rows out can leave more."
    )
    rope = study.estimates.rope
    yield f"The change in log loss in two steps, with 90% intervals. Within ±{rope:g} is equal."
    steps = pd.DataFrame(map(asdict, study.steps.values()), list(study.steps))
    yield steps[["difference", "lower", "upper"]].join(steps[CHANCES].round(3))


def _measures(study: Any) -> Iterator[Part]:
    result = study.estimates.results[study.model.estimate]
    yield "Held-out measures, with 90% intervals."
    yield result.summary.loc[["accuracy", "balanced_accuracy", "log_loss", "brier", "roc_auc"]]
    if len(result.classes) <= 8:
        yield result.confusion
    yield result.per_class


def _sensitivity(path: Any) -> Iterator[Part]:
    name = path.findings.parameter
    yield from path.findings.parts()
    if len(marked := path[path["mark"] != ""].drop(columns="se").set_index(name)):
        yield "Points of note on the path:"
        yield marked.rename(index=rounded).rename_axis(symbol(name))


def _tuned(study: Any) -> Iterator[Part]:
    yield (
        "The tuned model picks each numeric column's family, and raises each column's likelihood "
        "to a power, both inside each fold: numeric='auto', attribute_weights='loo'. It is "
        "tempered, so it is a classifier and no longer a generative model."
    )
    yield study.tuned.scores
    yield from study.tuned.differences[0].parts()
