"""A study as one HTML page that needs no network."""

import os
import platform
from base64 import b64encode
from collections.abc import Iterator
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from bayesppl import plots
from bayesppl.data.files import atomic_write
from bayesppl.display import part_as_html
from bayesppl.report.sections import sections

_LIBRARIES = (
    "bayesppl",
    "pymc",
    "nutpie",
    "arviz",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "numba",
)


def write_page(study: Any, path: str | os.PathLike[str]) -> None:
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    figures: dict[str, list[tuple[str, str]]] = {}
    for key, caption, figure in _figures(study):
        figures.setdefault(key, []).append((caption, _as_uri(figure)))
    page = jinja2.Template(template, autoescape=True).render(
        study=study,
        sections=[
            (s, [part_as_html(part, None) for part in s.parts], figures.get(s.key, []))
            for s in sections(study)
        ],
        settings=study.model.get_params(),
        versions={"Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        code="\n".join(_code(study)),
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _figures(study: Any) -> Iterator[tuple[str, str, Figure]]:
    estimates, estimate = study.estimates, study.model.estimate
    both = estimates.pair("predictive", "laplace")
    if both.scale > 0:
        yield (
            "estimates",
            "The posterior of the change in log loss from Laplace smoothing to full Bayes.",
            plots.difference(both),
        )
    if study.curve is not None:
        yield (
            "estimates",
            "With fewer training rows: the median of 20 holdouts, and a band round 90% of them.",
            plots.learning_curve(study.curve),
        )
    yield (
        "measures",
        "Held-out predictions against actual classes.",
        plots.confusion(estimates.results[estimate]),
    )
    for path in study.sweeps:
        followed = " The last panel follows fragile rows under the model of all the rows." * (
            path.queries is not None
        )
        yield (
            path.findings.parameter,
            f"Evidence and held-out scores along the prior.{followed}",
            plots.sweep(path),
        )
    yield (
        "tuned",
        "Calibration: a well calibrated model lies on the diagonal.",
        plots.calibration(study.tuned, min(10, 2 + study.tuned.splits.distinct_rows // 30)),
    )
    if study.verification is not None:
        yield (
            "verification",
            "Exact posterior means against those that NUTS sampled.",
            plots.verification(study.verification),
        )


def _as_uri(figure: Figure) -> str:
    image = BytesIO()
    # Text stays text, so the browser finds a font for any script.
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesppl"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    plt.close(figure)
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()


def _code(study: Any) -> Iterator[str]:
    yield "import bayesppl as bp"
    yield from (f"from bayesppl import {name}" for name in _families_in(study.model))
    yield ""
    yield study.loading
    default = type(study.model)().get_params()
    given = {k: v for k, v in study.model.get_params().items() if repr(v) != repr(default[k])}
    yield f"model = bp.NaiveBayes({', '.join(f'{k}={v!r}' for k, v in given.items())})"
    skipped = ", verify=False" * (study.verification is None)
    yield f"study = bp.study(X, y, model{skipped}, random_state={study.random_state})"
    yield 'study.save_html("report.html")'


def _families_in(model: Any) -> list[str]:
    given = [model.numeric, *(model.columns or {}).values()]
    return sorted({type(f).__name__ for f in given if type(f).__module__.startswith("bayesppl")})
