"""The main job: every question about one table, asked in turn."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.classifier import NaiveBayes
from bayesppl.data.table import Table
from bayesppl.display import Heading, Part, Printable, announce, json_safe, target_note
from bayesppl.evaluation import Comparison, Difference, LearningCurve, compare, learning_curve
from bayesppl.factors.parts import ESTIMATES
from bayesppl.families import UnseenValueWarning
from bayesppl.ppl.verification import Verification
from bayesppl.ppl.verification import verify as verify_model
from bayesppl.report.answer import answer, ruled_out
from bayesppl.report.sections import sections
from bayesppl.results.summary import describe_columns
from bayesppl.sensitivity import Sweep, relevance, sweep
from bayesppl.sensitivity.paths import swept_priors

FOLDS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Study(Printable):
    """What full Bayes says about a table that Laplace smoothing does not, and how sure that is.

    ``answer`` says it in sentences. ``estimates`` compares the five estimates on held-out rows,
    ``sweeps`` move the Dirichlet prior and the numeric one, ``tuned`` compares the model with one
    that chooses its families and tempers its columns, ``curve`` shrinks the training set, and
    ``verification`` holds the closed form against PyMC.
    """

    model: NaiveBayes
    columns: pd.DataFrame
    estimates: Comparison
    sweeps: list[Sweep]
    tuned: Comparison
    curve: LearningCurve | None
    verification: Verification | None
    random_state: int
    title: str = "a table"
    # Sentences on how the table was read, and the Python that reads it.
    notes: Sequence[str] = ()
    loading: str = "X, y = ...  # the table studied"

    @property
    def answer(self) -> list[str]:
        """Whether full Bayes wins, whether the prior matters, and whether NUTS agrees."""
        return list(answer(self))

    @property
    def steps(self) -> dict[str, Difference]:
        """The change in log loss from Laplace smoothing to full Bayes, step by step and whole."""
        return {
            "the prior (laplace → plugin)": self.estimates.pair("plugin", "laplace"),
            "the integration (plugin → predictive)": self.estimates.pair("predictive", "plugin"),
            "both (laplace → predictive)": self.estimates.pair("predictive", "laplace"),
        }

    @property
    def table(self) -> pd.DataFrame:
        """The estimates side by side, with the rows on which each disagrees with full Bayes."""
        results, posterior = self.estimates.results, self.model.posterior
        return pd.DataFrame(
            {
                name: {
                    "error": result.error,
                    "log_loss": result.log_loss,
                    "impossible": ruled_out(result),
                    "disagree": int(np.sum(result.decisions != results["predictive"].decisions)),
                    "floored": sum(
                        f.floored(posterior.estimate._replace(name=name)) for f in posterior.factors
                    ),
                }
                for name, result in results.items()
            }
        ).T.astype(dict.fromkeys(["impossible", "disagree", "floored"], int))

    def parts(self) -> Iterator[Part]:
        for section in sections(self):
            yield Heading(section.title)
            yield from section.parts

    def to_dict(self) -> dict[str, Any]:
        """The findings as strict JSON data."""
        steps = {name: asdict(step) for name, step in self.steps.items()}
        return json_safe(
            {
                "answer": self.answer,
                "model": repr(self.model),
                "random_state": self.random_state,
                "notes": list(self.notes),
                "columns": self.columns,
                "estimates": self.table.to_dict("index"),
                "steps": steps,
                "evaluation": self.estimates.results[self.model.estimate].to_dict(),
                "sensitivity": [
                    vars(path.findings) | {"matters": path.findings.matters, "path": path}
                    for path in self.sweeps
                    if path.findings
                ],
                "tuned": {
                    "scores": self.tuned.scores,
                    "difference": asdict(self.tuned.differences[0]),
                },
                "verification": self.verification and self.verification.to_dict(),
            }
        )

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page: the answer, the evidence, and how to reproduce it."""
        from bayesppl.report.page import write_page

        write_page(self, path)


def study(
    X: Any, y: Any, model: NaiveBayes | None = None, *, verify: bool = True, random_state: int = 0
) -> Study:
    """Compare the estimates, sweep the prior and check the closed form against PyMC.

    ``model`` sets the priors and families, by default ``NaiveBayes()``. Scores are by exact
    leave-one-out, or by 10 folds for a model that would need a refit for each row.
    ``verify=False`` skips PyMC, which takes most of the time.
    """
    model = (model or NaiveBayes()).with_params().fit(X, y)
    posterior, rows = model.posterior, int(model.class_count_.sum())
    refits = model.fitted.chosen_from_rows or model.mu_ is not None
    folds = min(FOLDS, rows)
    shared: dict[str, Any] = {"cv": folds if refits else "loo", "random_state": random_state}
    by_estimate = {name: model.with_params(estimate=name) for name in ESTIMATES}
    tuned = {"this model": model, "tuned": _tuned(model)}
    pair = {name: by_estimate[name] for name in ("laplace", "predictive")}
    with warnings.catch_warnings():
        # The study picks its own folds, so a rare class is nothing for the user to mend.
        warnings.filterwarnings("ignore", "Classes with fewer rows|Some classes are too rare")
        warnings.simplefilter("ignore", UnseenValueWarning)
        announce("Comparing the estimates and sweeping the priors")
        estimates = compare(by_estimate, X, y, **shared)
        sweeps = list(_sweeps(model, X, y, shared))
        curve = learning_curve(pair, X, y, random_state=random_state) if rows >= FOLDS else None
        announce("Tuning a model in each fold")
        against_tuned = compare(tuned, X, y, folds, random_state=random_state)
    check = None
    if verify and posterior.is_proper:
        announce("Compiling the PyMC model and sampling")
        check = verify_model(model, random_state=random_state)
    notes = X.attrs.get("notes", ()) if isinstance(X, pd.DataFrame) else ()
    if (target := getattr(y, "name", None)) is not None:
        notes = [target_note(target), *notes]
    columns = _columns(model)
    return Study(
        model, columns, estimates, sweeps, against_tuned, curve, check, random_state, notes=notes
    )


def _tuned(model: NaiveBayes) -> NaiveBayes:
    numeric = "auto" if model.numeric is None else model.numeric
    return NaiveBayes(**model.get_params() | {"numeric": numeric, "attribute_weights": "loo"})


def _sweeps(model: NaiveBayes, X: Any, y: Any, shared: dict[str, Any]) -> Iterator[Sweep]:
    """A path for each kind of prior in use, with its most fragile rows followed along it."""
    fit, model = model.fitted, model.with_params(estimate="predictive")
    for over in swept_priors(fit):
        path = sweep(model, X, y, over=over, **shared)
        if path.findings and len(fragile := path.findings.fragile_positions[:3]):
            queries = Table(X).take(fragile).data
            queries = pd.DataFrame(queries, fragile) if isinstance(queries, np.ndarray) else queries
            path.follow(queries, random_state=shared["random_state"])
        yield path


def _columns(model: NaiveBayes) -> pd.DataFrame:
    """How each column was read."""
    table = describe_columns(model.fitted).iloc[1:][["family", "levels", "missing"]]
    return (
        table.assign(relevance=relevance(model).to_numpy()) if model.posterior.is_proper else table
    )
