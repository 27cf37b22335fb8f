import numpy as np
import pytest
from peers import listed_losses
from support import blobs

pytest.importorskip("matplotlib").use("agg")

import matplotlib.pyplot as plt

import losskit
from losskit import plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_curves_follow_the_formulas():
    panels = plot.curves(["cauchy:c=1", "ce"]).axes
    r = panels[0].lines[0].get_xdata()
    for panel, expected in zip(
        panels, [np.log1p(r**2) / 2, r / (1 + r**2), 1 / (1 + r**2)], strict=True
    ):
        np.testing.assert_allclose(panel.lines[0].get_ydata(), expected, atol=1e-4)
    r, influence = panels[1].lines[1].get_data()
    np.testing.assert_allclose(influence, np.sign(r) / (1 - abs(r)))


def test_every_loss_has_curves():
    specs = [name + (":tau=-2" if name.endswith("exp") else "") for name in listed_losses()]
    lines = [line for panel in plot.curves(specs).axes for line in panel.lines]
    assert len(lines) == 3 * len(specs)
    assert all(np.isfinite(line.get_ydata()).all() for line in lines)


def test_a_studys_pictures_show_its_figures():
    losses = ["exp:tau=1", "exp:tau=-3", "ce", "exp:tau=9"]
    result = losskit.study(*blobs(), losses, [2], repeats=3, epochs=9)
    curve = plot.learning_curves(result).axes[0].lines[0].get_ydata()
    assert (curve == result.rows[0]["test_error_curve"]).all()
    panel = plot.error_against_tau(result).axes[0]
    assert [label.get_text() for label in panel.get_xticklabels()] == ["-3", "9", "1"]
    assert list(panel.lines[0].get_ydata()) == [result.rows[i]["error"] for i in (1, 3, 0)]


@pytest.mark.parametrize("features", [1, 2])
def test_a_fit_marks_its_outliers(features):
    X = np.random.default_rng(0).normal(size=(80, features))
    y = X.sum(1) + 20 * (np.arange(80) < 8)
    model = losskit.fit(X, y, "tukey", [])
    marked = plot.fit_with_outliers(model, X, y).axes[0].collections[1].get_offsets()
    assert (marked[:, 1] == y[:8]).all()
    assert len(plot.learning_curves(model).axes[0].lines) == 1
