import base64
import html
import io
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import preliz as pz
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesppl as bp
from tests.cases import CASES
from tests.tables import SUNNY, mixed, tennis

ODD = ["<script>", "$x$", "_a", "mg/dl"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def odd_table():
    X, y = mixed(0, rows=80, classes=4)
    X = X.replace({"colour": dict(zip("rgbk", ODD, strict=True))}).set_axis(ODD, axis=1)
    return X, pd.Series(y).replace(dict(zip("ABCD", ODD, strict=True)))


def drawn_text(svg):
    """Typeset mathematics would come as a piece for each letter, with no dollar signs."""
    return [
        node.text or "" for node in ElementTree.fromstring(svg).iter() if node.tag.endswith("}text")
    ]


def text_of(figure):
    image = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    return "\n".join(drawn_text(image.getvalue()))


def test_the_page_is_self_contained_and_keeps_text_as_typed(tmp_path):
    result = bp.study(*odd_table())
    result.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page + result._repr_html_()
    assert all(f"<th>{html.escape(label)}</th>" in page for label in ODD)
    assert page.index(html.escape(result.answer[0])) < page.index("<table")
    links = re.findall(r'href="([^"]*)"', page)
    assert {f"#{key}" for key in re.findall(r'<section id="(.*)"', page)} == set(links)
    sources = re.findall(r'src="([^"]*)"', page)
    assert len(sources) >= 7
    assert not result.failed
    assert "is left out" not in page
    images = [
        base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources
    ]
    assert any(set(ODD) <= set(drawn_text(image)) for image in images)
    assert not plt.get_fignums()


def test_every_plot_keeps_text_as_typed():
    X, y = odd_table()
    model = bp.NaiveBayes().fit(X, y)
    models = {"_a": model, "$x$": model.with_params(mu=30)}
    comparison = bp.compare(models, X, y, cv=3)
    rows = X[:4].set_axis(ODD)
    for figure, labels in [
        (bp.plots.parameters(model, "$x$"), [*ODD, "P($x$)"]),
        (bp.plots.densities(model, X, y, "_a"), ODD),
        (bp.plots.explanation(model, X), ODD),
        (bp.plots.nomogram(model, X), ODD),
        (bp.plots.intervals(model, rows), ODD),
        (bp.plots.sweep(bp.sweep(model, X, y, mu=[1, 10], queries=rows)), ODD),
        (bp.plots.confusion(comparison.results["_a"]), ODD),
        (bp.plots.calibration(comparison), models),
        (bp.plots.difference(comparison), models),
        (bp.plots.learning_curve(bp.learning_curve(models, X, y, repeats=3)), models),
    ]:
        text = text_of(figure)
        assert all(label in text for label in labels), text


def test_plots_draw_the_models_numbers():
    (axes,) = bp.plots.explanation(tennis(estimate="ml"), SUNNY).axes
    assert sum(bar.get_width() for bar in axes.containers[0]) == pytest.approx(np.log(486 / 125))
    overcast = bp.plots.parameters(tennis(mu=3), "Ciel").axes[0]
    assert_allclose(
        [line.get_xdata() for line in overcast.lines[-3:]],
        [[0, 4 / 9], [1 / 8, 5 / 12], [0, 4 / 9]],
    )
    assert "+∞" in text_of(bp.plots.explanation(tennis(estimate="ml"), {"Ciel": "Couvert"}))
    (axes,) = bp.plots.explanation(tennis(), {"Ciel": "Couvert"}).axes
    assert len(axes.containers[0]) == 2  # The class shares and the one cell that is given.
    same = bp.compare({"a": tennis(), "b": tennis()}, *bp.datasets.load("tennis"), cv="loo")
    assert "identical" in text_of(bp.plots.difference(same))


@pytest.mark.parametrize("name", CASES)
def test_a_study_and_plots_of_every_family(name):
    X, y = CASES[name].table(rows=60)
    result = bp.study(X, y, bp.NaiveBayes(numeric=CASES[name].default), verify=False)
    assert result.table.loc["predictive", "log_loss"] == pytest.approx(
        bp.evaluate(result.model, X, y, "loo").log_loss
    )
    assert set(result.columns["family"]) == {name}
    assert not result.failed
    assert np.isfinite(result.weights_of_evidence[["weight", "lower", "upper"]]).all(axis=None)
    assert "posterior" in text_of(bp.plots.parameters(result.model, result.columns.index[0]))
    if name in ("Normal", "LogNormal", "Poisson", "Binned"):
        assert "predictive" in text_of(bp.plots.densities(result.model, X, y, "u"))


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        (np.c_[[1.0, 2, 8]], list("AAB"), {}),
        (np.ones((12, 1)), list("AB") * 6, {}),
        (
            sparse.random_array((30, 9), density=0.4, rng=0).ceil(),
            list("ABC") * 10,
            {"numeric": bp.Multinomial()},
        ),
        (*mixed(0, 30), {"alpha": 0, "estimate": "ml"}),
        (*mixed(0, 30), {"mu": pz.Gamma(2, 1)}),
        (
            *mixed(0, 30),
            {"mu": "evidence-per-column", "numeric": "auto", "attribute_weights": "shared"},
        ),
    ],
)
def test_odd_studies_still_make_a_page(X, y, params, tmp_path):
    result = bp.study(X, y, bp.NaiveBayes(**params), verify=False)
    result.save_html(tmp_path / "report.html")
    assert not re.search(r"\bnan\b", repr(result.details))
    assert not result.failed
    assert "is left out" not in (tmp_path / "report.html").read_text("utf-8")
    assert result.to_dict()["answer"][0] in html.unescape(
        (tmp_path / "report.html").read_text("utf-8")
    )
