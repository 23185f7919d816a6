"""A study's sentences and sections, for the terminal, the notebook and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesppl.display import Part, counted, rounded, symbol
from bayesppl.evaluation import Difference, compare
from bayesppl.model.naming import TINY

STEPS = {
    "the prior (laplace → plugin)": ("plugin", "laplace"),
    "the integration (plugin → predictive)": ("predictive", "plugin"),
    "both (laplace → predictive)": ("predictive", "laplace"),
}


class Section(NamedTuple):
    key: str
    title: str
    parts: list[Part]


def answer(study: Any) -> Iterator[str]:
    yield _bayes_against_laplace(study)
    yield from (path.findings.verdict for path in study.sweeps)
    check = study.verification
    if check is None:
        yield "The closed form was not checked against the sampler."
    elif check.passed:
        yield f"NUTS confirmed the closed form for all {counted(len(check.table), 'parameter')} checked."
    else:
        yield f"NUTS did not confirm the closed form. {check.reasons[0]}"


def _bayes_against_laplace(study: Any) -> str:
    estimates = study.estimates
    prior, integration, loss = (estimates.pair(*pair) for pair in STEPS.values())
    laplace, bayes = (estimates.results[name] for name in ("laplace", "predictive"))
    error = compare({"laplace": laplace, "predictive": bayes}, metric="error").differences[0]
    # A few rows that are all but ruled out swamp the mean, and are no noise for a t-test to judge.
    ruined, ruined_too = (
        int(np.sum(r.terms("log_loss") > -np.log(TINY))) for r in (laplace, bayes)
    )
    is_ruined = np.isinf(loss.difference) or (ruined and not ruined_too)
    sentences = [_opening(loss, error, 1 if is_ruined and ruined else _direction(loss))]
    if np.isfinite(laplace.log_loss) and not is_ruined:
        sentences.append(
            f"Held-out log loss goes from {laplace.log_loss:.4g} to {bayes.log_loss:.4g}, a change of "
            f"{loss.difference:+.3g} (90% interval {loss.lower:+.3g} to {loss.upper:+.3g}), of which "
            f"{_signed(prior)} is the prior and {_signed(integration)} the integration."
        )
    else:
        sentences.append(
            f"Laplace smoothing gives the true class probability 0, to a float's precision, in "
            f"{counted(ruined, 'row')}, so its held-out log loss is {f'{laplace.log_loss:.4g}'.replace('inf', 'infinite')}; with the "
            f"prior it is {estimates.results['plugin'].log_loss:.4g}, and with the integration too "
            f"{bayes.log_loss:.4g}."
        )
    if error.verdict == "identical":
        sentences.append(f"Both make the same errors, in {bayes.error:.2%} of the rows.")
    else:
        sentences.append(
            f"Error goes from {laplace.error:.2%} to {bayes.error:.2%} (90% interval of the change "
            f"{100 * error.lower:+.2f} to {100 * error.upper:+.2f} points)."
        )
    if floored := study.table.loc["laplace", "floored"]:
        sentences.append(
            f"Laplace smoothing had to floor {counted(floored, 'zero variance')}, which the prior mends."
        )
    return " ".join(sentences)


def _signed(step: Difference) -> str:
    return f"{step.difference:+.3g}" if step.difference else "none"


def _direction(difference: Difference) -> int:
    """+1 where the whole interval is a gain, -1 where it is a loss, and otherwise 0."""
    return int(difference.upper < 0) - int(difference.lower > 0)


def _opening(loss: Difference, error: Difference, by_loss: int) -> str:
    by_error = _direction(error)
    if by_loss * by_error < 0:
        better, worse = ("log loss", "error") if by_loss > 0 else ("error", "log loss")
        return (
            f"Full Bayes beats Laplace smoothing in {better} on this table, and loses in {worse}."
        )
    if not by_loss and not by_error:
        return (
            "The difference between full Bayes and Laplace smoothing on this table is within noise."
        )
    pair = (
        ("Full Bayes", "Laplace smoothing")
        if by_loss + by_error > 0
        else ("Laplace smoothing", "full Bayes")
    )
    claim = "{} beats {} on this table".format(*pair)
    slight = all(d.p_equal >= 0.95 for d in (loss, error))
    claim += ", but by too little to matter" * slight
    if by_loss and by_error:
        return f"{claim}."
    clear, noisy = ("log loss", "error") if by_loss else ("error", "log loss")
    return f"{claim}: the difference is clear in {clear}, and within noise in {noisy}."


def sections(study: Any) -> Iterator[Section]:
    model, estimates = study.model, study.estimates
    yield Section("answer", "Answer", study.answer)
    size = f"{counted(model.class_count_.sum(), 'row')}, {counted(model.n_features_in_, 'column')} and {counted(len(model.classes_), 'class')}"
    meaning = " Relevance is the probability that a column depends on the class." * (
        "relevance" in study.columns
    )
    yield Section(
        "columns",
        "How the columns were read",
        [f"{size}.{meaning}", *study.notes, study.columns.round(3)],
    )

    steps = [estimates.pair(*pair) for pair in STEPS.values()]
    shown = ["difference", "lower", "upper", "p_better", "p_equal", "p_worse"]
    step_table = pd.DataFrame(
        [{name: getattr(step, name) for name in shown} for step in steps], list(STEPS)
    )
    yield Section(
        "estimates",
        f"The estimates, by {estimates.splits.protocol}",
        [
            "Impossible rows gave their true class probability 0. Disagree counts the rows classed "
            "otherwise than by predictive, which is full Bayes. Floored counts zero variances.",
            study.table,
            f"The change in log loss, in two steps, with 90% intervals. Within ±{estimates.rope:g} is equal.",
            step_table.round(dict.fromkeys(shown[3:], 3)),
        ],
    )

    result = estimates.results[model.estimate]
    overall = result.summary.loc[["accuracy", "balanced_accuracy", "log_loss", "brier", "roc_auc"]]
    confusion = [result.confusion] if len(model.classes_) <= 8 else []
    parts = ["Held-out measures, with 90% intervals.", overall, *confusion, result.per_class]
    yield Section("measures", f"How well {model.estimate} classifies", parts)

    for path in study.sweeps:
        findings, marked = path.findings, path[path["mark"] != ""]
        name = symbol(findings.parameter)
        table = marked.rename(columns={findings.parameter: name}).set_index(name).drop(columns="se")
        rename = table.rename(index=rounded)
        yield Section(
            findings.parameter,
            f"Sensitivity to {name}",
            [*findings.parts(), "Points of note on the path:", rename],
        )

    yield Section(
        "tuned",
        f"A tuned model, by {study.tuned.splits.protocol}",
        [
            "The tuned model picks each numeric column's family and raises each column's likelihood "
            "to a power, both inside each fold: numeric='auto', attribute_weights='loo'. It is "
            "tempered, so it is a classifier and no longer a generative model.",
            study.tuned.scores,
            *study.tuned.differences[0].parts(),
        ],
    )
    if study.verification is not None:
        check = study.verification
        yield Section("verification", "The closed form against PyMC", [check.verdict, *check.notes])
