"""A study as one HTML page that needs no network."""

import os
import platform
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import jinja2

from bayesppl.data.files import atomic_write
from bayesppl.display import part_as_html
from bayesppl.studies.failures import Failures
from bayesppl.studies.report.answer import findings, what_failed
from bayesppl.studies.report.code import reproducing_code
from bayesppl.studies.report.figures import illustrations
from bayesppl.studies.report.sections import Section, sections, size
from bayesppl.studies.results import Results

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


def write_page(study: Results, path: str | os.PathLike[str]) -> None:
    failures, figures, code = Failures(), defaultdict(list), ""
    for illustration in illustrations(study):
        with failures.of(f"A figure of the section {illustration.section!r}"):
            figures[illustration.section].append((illustration.caption, illustration.as_uri()))
    with failures.of("The code to reproduce this"):
        code = reproducing_code(study)
    shown = [Section("learned", "What the model learned", []), *sections(study)]
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        title=study.title,
        size=size(study),
        findings=findings(study),
        sections={s.key: s for s in shown if s.parts or figures[s.key]},
        figures=figures,
        failures=what_failed(failures.reasons),
        as_html=part_as_html,
        code=code,
        versions={"Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
