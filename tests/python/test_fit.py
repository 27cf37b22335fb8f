"""losskit.fit and the model that it returns."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support import ROOT, blobs, python
from torch.testing import assert_close

import losskit

NAMES = np.array(["setosa", "Setosa", "größer"])


def curve():
    x = np.linspace(-2, 2, 200)[:, None]
    return 1e9 + x, 500 + 30 * np.sin(2 * x[:, 0])


@pytest.mark.parametrize(
    "code",
    [
        lambda y: y,
        lambda y: 10 * y.numpy() - 7,
        lambda y: NAMES[y],
        lambda y: NAMES[y].astype(object),
        lambda y: NAMES[y].tolist(),
        lambda y: y.numpy() == 1,
    ],
    ids=["tensor", "any integers", "strings", "objects", "list", "bool"],
)
def test_predicts_the_labels_it_was_given(code):
    X, y = blobs()
    model = losskit.fit(X.numpy(), code(y), "ce", [4])
    assert (model.predict(X.numpy()) == np.asarray(code(y))).all()
    assert_close(model(X).sum(1), torch.ones(len(X)))


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X[::-1].copy()[::-1],
        np.asfortranarray,
        lambda X: X.astype(">f8"),
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.astype(object),
        np.ndarray.tolist,
        lambda X: torch.tensor(X, requires_grad=True),
    ],
    ids=["reversed", "by column", "big-endian", "read-only", "objects", "lists", "tensor"],
)
@pytest.mark.filterwarnings("error")
def test_any_form_of_the_features_gives_the_same_model(change):
    X, y = blobs()
    X = X.double().numpy()
    models = [losskit.fit(each, y, "mse", 3, epochs=20) for each in (X, change(X))]
    assert (models[0](X) == models[1](X)).all()


def test_regression_keeps_the_targets_units_and_shape():
    X, y = curve()
    prediction = losskit.fit(X, y, "mse", [8], optimizer="lbfgs").predict(X)
    assert prediction.shape == y.shape
    assert np.abs(prediction - y).max() < 1


def test_validation_rows_are_labelled_like_the_training_rows():
    X, y = blobs()
    held = y == 2
    model = losskit.fit(X, NAMES[y], "ce", [4], validation=(X[held], NAMES[y[held]]))
    assert model.report["validation_error"][model.report["best_epoch"] - 1] == 0
    with pytest.raises(ValueError, match="validation label 'other' does not occur"):
        losskit.fit(X, NAMES[y], validation=(X[:1], ["other"]))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], ["two"]], [0, 1], "X must be an array of real numbers.*two"),
        ([[1], [2, 3]], [0, 1], "X must be an array of real numbers"),
        ([[1], [np.nan]], [0, 1], "NaN in row 1, column 0"),
        (np.ma.masked_equal([[1], [9]], 9), [0, 1], "NaN in row 1, column 0"),
        ([[1], [2], [3]], ["a", np.nan, "b"], "no label in row 1"),
        ([[1], [2], [3]], [0, 1, None], "no label in row 2"),
        ([[1], [2]], ["a", "a"], "single class"),
        ([[1], [2]], [0, 1, 0], "2 rows but targets has 3"),
        ([1, 2], [0, 1], r"must be \[N, features\]"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        losskit.fit(X, y)


def test_a_model_pickles_copies_and_saves(tmp_path):
    X, y = blobs()
    for labels in NAMES[y], 5 * y.numpy():
        model = losskit.fit(X, labels, "exp:tau=2", [4, 3], epochs=50)
        model.save(tmp_path / "model.pt")
        loaded = losskit.load(tmp_path / "model.pt")
        for clone in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), loaded:
            assert clone(X).equal(model(X))
            assert (clone.predict(X.numpy()) == model.predict(X.numpy())).all()
    with pytest.raises(ValueError, match="no such file"):
        losskit.load(tmp_path / "absent.pt")


@pytest.mark.parametrize(
    ("output", "classes", "activation"),
    [
        ("softmax", 3, "relu"),
        ("sigmoid", 3, "gelu"),
        ("sigmoid", 2, "sigmoid"),
        ("tanh", 3, "tanh"),
        ("tanh", 2, "tanh"),
        ("linear", 3, "tanh"),
    ],
)
def test_the_plain_module_agrees_and_exports(output, classes, activation):
    X, y = blobs()
    model = losskit.fit(X, y % classes, "mse", [4, 3], activation=activation, output=output)
    plain = model.to_module()
    assert_close(plain(X), model(X))
    program = torch.export.export(plain, (X,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    assert_close(program.module()(X[:5]), model(X[:5]))
    with pytest.raises(AssertionError, match=r"\[N, 3\]"):
        plain(X[:, :1])


def test_the_plain_module_needs_no_losskit(tmp_path):
    X, y = curve()
    model = losskit.fit(X, y, "mse", [3])
    torch.save(model.to_module(), tmp_path / "plain.pt")
    program = """
import sys, torch
sys.modules["losskit"] = None
print(torch.load(sys.argv[1], weights_only=False)(torch.tensor([[1e9 + 1]], dtype=float)).item())
"""
    printed = python("-c", program, tmp_path / "plain.pt")
    assert float(printed) == pytest.approx(model.predict([[1e9 + 1]])[0])


def test_the_plain_module_runs_in_onnx_runtime(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    X, y = blobs()
    model = losskit.fit(X, y, "exp:tau=2", [4])
    rows = {0: torch.export.Dim("rows")}
    torch.onnx.export(model.to_module(), (X,), tmp_path / "model.onnx", dynamic_shapes=(rows,))
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    assert_close(session.run(None, {"features": X[:9].numpy()})[0], model(X[:9].numpy()))


def test_the_defaults_choose_a_loss_and_mark_outliers():
    X, y = curve()
    wrong = np.arange(len(y)) % 7 == 0
    model = losskit.fit(X, y + np.random.default_rng(0).normal(0, 1, len(y)) + 1000 * wrong)
    assert np.abs(model.predict(X) - y).mean() < 1
    assert model.report["loss"] == model.report["candidates"][0]["loss"] != "mse"
    assert ((model.report["row_weights"] < 0.1) == wrong).all()


@pytest.mark.parametrize(
    "option",
    [{"epochs": 500}, {"optimizer": "lbfgs"}, {"patience": 50}, {"tune": True}, {"hidden": 32}],
    ids=str,
)
def test_passing_a_default_changes_nothing(option):
    X, y = blobs()
    assert losskit.fit(X, y, "gce", **option)(X).equal(losskit.fit(X, y, "gce")(X))


@pytest.mark.parametrize(
    "option",
    [{"epochs": 7}, {"optimizer": "adaptive"}, {"batch_size": 64}, {"validation_fraction": 0.2}],
    ids=str,
)
def test_only_tune_turns_tuning_off(option):
    X, y = blobs()
    options = {"epochs": 20} | option
    report = losskit.fit(X, y, "gce", **options).report
    assert [each["loss"] for each in report["candidates"]] == ["gce:q=0.7"]
    assert report["weight_decay"] > 0
    report = losskit.fit(X, y, "gce", tune=False, **options).report
    assert (report["candidates"], report["weight_decay"]) == ([], 0)
    assert len(report["training_loss"]) == options["epochs"]


@pytest.mark.parametrize("classes", [2, 3])
def test_every_reported_loss_can_be_passed_back(classes):
    X, y = blobs()
    chosen = losskit.fit(X, y % classes)
    for candidate in chosen.report["candidates"]:
        again = losskit.fit(X, y % classes, candidate["loss"], activation=chosen.activation)
        assert again.report["loss"] == candidate["loss"]
        # It may have been dropped before its best round, but cannot have done better.
        assert again.report["candidates"][0]["score"] <= candidate["score"]
        assert again.output == (
            "sigmoid" if (classes, candidate["loss"]) == (2, "ce") else "softmax"
        )


def test_a_validation_frame_is_matched_by_name():
    X, y = blobs()
    frame = pytest.importorskip("pandas").DataFrame(X.numpy(), columns=["a", "b", "c"])

    def errors(held, **more):
        model = losskit.fit(frame, y, "ce", epochs=30, validation=(held, y), **more)
        return model.report["validation_loss"].tolist()

    shuffled = frame[["c", "a", "b"]].assign(note="text")
    assert errors(shuffled) == errors(frame) == errors(X)
    assert errors(shuffled, feature_names=["p", "q", "r"]) == errors(frame)
    with pytest.raises(ValueError, match=r"validation frame lacks the column.*'b'"):
        errors(frame[["a", "c"]])
    for names in frame.columns, np.array(["a", "b", "c"]):
        assert losskit.fit(X, y, "ce", feature_names=names).feature_names == ["a", "b", "c"]


def test_class_weights_and_groups_are_given_by_label():
    X, y = np.zeros((100, 1)), np.where(np.arange(100) % 5 == 0, "rare", "common")

    def share(class_weight):
        return losskit.fit(X, y, "ce", [], class_weight=class_weight, tune=False)(X)[0, 1]

    shares = [share(each) for each in (None, "balanced", {"rare": 16})]
    assert shares == pytest.approx([0.2, 0.5, 0.8], abs=1e-3)
    with pytest.raises(ValueError, match="'Rare', which does not occur"):
        share({"Rare": 2})
    with pytest.raises(ValueError, match="2 or more groups"):
        losskit.fit(X, y, groups=["one"] * 100)


def test_opens_a_stored_pickle():
    model = pickle.loads((ROOT / "tests/python/samples/model_2.pickle").read_bytes())
    assert model.predict([[0, 1], [np.nan, 0]]).tolist() == ["yes", "no"]
    assert model.report["loss"] == "ce"
