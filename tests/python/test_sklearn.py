import pickle

import numpy as np
import pytest
import torch
from support import blobs

pytest.importorskip("sklearn")

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import losskit
from losskit.sklearn import MLPClassifier, MLPRegressor


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_follows_the_conventions(estimator, check):
    check(estimator)


def test_in_a_pipeline_a_grid_search_and_a_pickle():
    X, y = (each.numpy() for each in blobs())
    pipeline = make_pipeline(PolynomialFeatures(), MLPClassifier(random_state=0))
    grid = {"mlpclassifier__loss": ["ce", "exp:tau=-4"], "mlpclassifier__hidden": [2, (4, 4)]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert search.best_score_ > 0.95
    assert (pickle.loads(pickle.dumps(search)).predict_proba(X) == search.predict_proba(X)).all()


@pytest.mark.parametrize("loss", ["auto", "ce", "mse", "exp:tau=0.1", "zedm", "smf", "gce", "l1"])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_proper_whatever_the_loss(loss, classes):
    X, y = blobs()
    probabilities = MLPClassifier(loss, random_state=0).fit(X, y % classes).predict_proba(X)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (probabilities.argmax(1) == (y % classes).numpy()).mean() > 0.95


def test_balanced_classes_move_the_boundary_to_the_middle():
    random = np.random.default_rng(0)
    y = np.arange(2000) % 10 == 0
    X = random.normal(2 * y - 1)[:, None]
    shares = [
        MLPClassifier("ce", class_weight=each, random_state=0).fit(X, y).predict_proba([[0]])[0, 1]
        for each in (None, "balanced")
    ]
    assert shares == pytest.approx([0.1, 0.5], abs=0.07)


def test_a_frames_names_and_labels_reach_the_exported_model(tmp_path):
    X, y = blobs()
    frame = pytest.importorskip("pandas").DataFrame(X.numpy(), columns=["a", "b", "größe"])
    labels = np.array(["x", "X", "y"])[y]
    MLPClassifier(random_state=0).fit(frame, labels).save_torchscript(tmp_path / "model.pt")
    loaded = losskit.load(tmp_path / "model.pt")
    assert (loaded.predict(frame[["größe", "a", "b"]]) == labels).all()
    with pytest.raises(ValueError, match=r"lacks the column.*'b'"):
        loaded.predict(frame[["a", "größe"]])


def test_several_targets_in_different_units():
    X = torch.randn(300, 2).numpy()
    y = np.stack([1e-3 * X[:, 0] * X[:, 1], 1e6 + 50 * X[:, 0]], 1)
    assert MLPRegressor(random_state=0).fit(X, y).score(X, y) > 0.98
