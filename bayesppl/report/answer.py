"""The few sentences that a study opens with."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesppl.display import counted
from bayesppl.evaluation import Difference, Evaluation, compare
from bayesppl.evaluation.differences import DECISIVE
from bayesppl.results.trees import TINY

FEWEST_ROWS = 10


def answer(study: Any) -> Iterator[str]:
    if (rows := study.estimates.splits.distinct_rows) < FEWEST_ROWS:
        yield f"{counted(rows, 'row')} are too few to tell estimates or priors apart."
    else:
        yield " ".join(_bayes_against_laplace(study))
        if not any(factor.follows_mu for factor in study.model.posterior.factors):
            yield "No column takes the model's Dirichlet prior, so μ plays no part."
        yield from (path.findings.verdict for path in study.sweeps)
    if (check := study.verification) is None:
        yield "The closed form was not checked against the sampler."
    elif check.passed:
        parameters = counted(len(check.table), "parameter")
        yield f"NUTS confirmed the closed form for all {parameters} checked."
    else:
        yield f"NUTS did not confirm the closed form. {check.reasons[0]}"


def _bayes_against_laplace(study: Any) -> Iterator[str]:
    prior, integration, loss = study.steps.values()
    laplace, plugin, bayes = map(study.estimates.results.get, ("laplace", "plugin", "predictive"))
    error = compare({"laplace": laplace, "predictive": bayes}, metric="error").differences[0]
    # A few rows that are all but ruled out swamp the mean, and are no noise for a t-test to judge.
    is_ruined = ruled_out(laplace) > 0 and not ruled_out(bayes)
    yield _opening(loss, error, 1 if is_ruined else _direction(loss))
    if is_ruined or np.isinf(laplace.log_loss):
        yield (
            "Laplace smoothing gives the true class probability 0, to a float's precision, in "
            f"{counted(ruled_out(laplace), 'row')}, so its held-out log loss is {_loss(laplace)}; "
            f"with the prior it is {_loss(plugin)}, and with the integration too {_loss(bayes)}."
        )
    else:
        yield (
            f"Held-out log loss goes from {_loss(laplace)} to {_loss(bayes)}, a change of "
            f"{loss.difference:+.3g} (90% interval {loss.lower:+.3g} to {loss.upper:+.3g}), of "
            f"which {_signed(prior)} is the prior and {_signed(integration)} the integration."
        )
    if error.verdict == "identical":
        yield f"Both have an error of {bayes.error:.2%}."
    else:
        yield (
            f"Error goes from {laplace.error:.2%} to {bayes.error:.2%} (90% interval of the change "
            f"{100 * error.lower:+.2f} to {100 * error.upper:+.2f} points)."
        )
    if floored := study.table.loc["laplace", "floored"]:
        variances = counted(floored, "zero variance")
        yield f"Laplace smoothing had to floor {variances}, which the prior mends."


def ruled_out(result: Evaluation) -> int:
    """The rows whose true class got a probability too small for a float."""
    return int(np.sum(result.terms("log_loss") > -np.log(TINY)))


def _loss(result: Evaluation) -> str:
    return "infinite" if np.isinf(result.log_loss) else f"{result.log_loss:.4g}"


def _signed(step: Difference) -> str:
    return f"{step.difference:+.3g}" if step.difference else "none"


def _direction(difference: Difference) -> int:
    """+1 where the whole interval is a gain, -1 where it is a loss, and otherwise 0."""
    return int(difference.upper < 0) - int(difference.lower > 0)


def _opening(loss: Difference, error: Difference, by_loss: int) -> str:
    by_error = _direction(error)
    if not by_loss and not by_error:
        return "On this table, full Bayes and Laplace smoothing differ only within noise."
    if by_loss * by_error < 0:
        better, worse = ("log loss", "error")[::by_loss]
        return f"On this table, full Bayes wins in {better} and Laplace smoothing in {worse}."
    winner, loser = ("full Bayes", "Laplace smoothing")[:: by_loss or by_error]
    claim = f"On this table, {winner} beats {loser}"
    if min(loss.p_equal, error.p_equal) >= DECISIVE:
        claim += ", but by too little to matter"
    if by_loss and by_error:
        return f"{claim}."
    clear, noisy = ("log loss", "error") if by_loss else ("error", "log loss")
    return f"{claim}: the difference is clear in {clear}, and within noise in {noisy}."
