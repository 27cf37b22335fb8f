"""The table in docs/translating.md, against the outputs of each peer that is installed."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import losskit.functional as L

R = torch.linspace(-6, 6, 49, dtype=torch.float64)
W = torch.arange(49, dtype=torch.float64) % 5 / 3


def assert_terms(loss, theirs, *parameters, factor=1.0):
    """These peers take no weight, so theirs multiplies the terms."""
    theirs = np.asarray(theirs)
    for weight, reduction, expected in (
        (None, "none", theirs),
        (W, "none", W.numpy() * theirs),
        (W, "mean", np.average(theirs, weights=W.numpy())),
    ):
        ours = loss(torch.zeros_like(R), R, *parameters, weight=weight, reduction=reduction)
        np.testing.assert_allclose(factor * ours.numpy(), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("weight", [None, W], ids=["plain", "weighted"])
def test_torch(reduction, weight):
    y, t, given = R.sigmoid(), R.cos().abs(), {"weight": weight, "reduction": reduction}
    assert_close(L.mse_loss(y, t, **given), F.mse_loss(y, t, **given))
    assert_close(L.l1_loss(y, t, **given), F.l1_loss(y, t, **given))
    # These divide a weighted mean by the number of elements.
    share = W.mean() if weight is not None and reduction == "mean" else 1
    assert_close(share * L.huber_loss(R, t, 2, **given), F.huber_loss(R, t, delta=2.0, **given))
    assert_close(
        share * L.binary_cross_entropy_loss(y, t, **given), F.binary_cross_entropy(y, t, **given)
    )

    logits, hot = torch.randn(5, 49, dtype=torch.float64), (torch.rand(5, 49) < 0.2).double()
    for labels in torch.arange(5), hot:
        assert_close(
            L.classification_loss(logits, labels, **given), F.cross_entropy(logits, labels, **given)
        )
    assert_close(
        L.classification_loss(logits, hot, output="sigmoid", **given),
        F.binary_cross_entropy_with_logits(logits, hot, **given),
    )


def test_torchs_smooth_l1():
    assert_terms(
        L.huber_loss, F.smooth_l1_loss(0 * R, R, beta=2, reduction="none"), 2, factor=1 / 2
    )


def test_kornia():
    losses = pytest.importorskip("kornia.losses")
    assert_terms(L.lmls_loss, losses.cauchy_loss(0 * R, R))
    assert_terms(L.geman_mcclure_loss, losses.geman_mcclure_loss(0 * R, R), 2)
    assert_terms(L.welsch_loss, losses.welsch_loss(0 * R, R), math.sqrt(2))
    assert_terms(L.charbonnier_loss, losses.charbonnier_loss(0 * R, R))


def test_optax():
    optax, r = pytest.importorskip("optax"), R.numpy()
    assert_terms(L.l2_loss, optax.l2_loss(r))
    assert_terms(L.mse_loss, optax.squared_error(r))
    assert_terms(L.huber_loss, optax.huber_loss(r, delta=2), 2)
    assert_terms(L.log_cosh_loss, optax.log_cosh(r))


def test_statsmodels():
    norms, r = pytest.importorskip("statsmodels.robust.norms"), R.numpy()
    assert_terms(L.huber_loss, norms.HuberT(1.345).rho(r), 1.345)
    tukey = norms.TukeyBiweight(4.685)
    assert_terms(L.tukey_loss, tukey.rho(r) - tukey.rho(np.zeros(1)), 4.685)
    np.testing.assert_allclose(L.irls_weight(R, "tukey:c=4.685"), tukey.weights(r), atol=1e-12)
    kept = R.exp()[W > 0].numpy()
    mad = pytest.importorskip("statsmodels.robust.scale").mad
    assert L.mad_scale(R.exp()).item() == pytest.approx(mad(R.exp().numpy()), rel=1e-5)
    assert L.mad_scale(R.exp(), W).item() == pytest.approx(mad(kept), rel=1e-5)


def test_scipy():
    least_squares = pytest.importorskip("scipy.optimize").least_squares
    for name, loss in ("soft_l1", L.charbonnier_loss), ("cauchy", L.cauchy_loss):
        cost = least_squares(lambda x: R.numpy() + 0 * x, [0], loss=name, f_scale=2).cost
        assert loss(0 * R, R, 2, reduction="sum").item() == pytest.approx(cost)
        # A whole weight is a repeated residual.
        times = (3 * W).round()
        repeated = R.repeat_interleave(times.long()).numpy()
        cost = least_squares(lambda x, r=repeated: r + 0 * x, [0], loss=name, f_scale=2).cost
        assert loss(0 * R, R, 2, times, "sum").item() == pytest.approx(cost)


def test_scikit_learns_pinball_loss():
    pinball = pytest.importorskip("sklearn.metrics").mean_pinball_loss
    for q in 0.1, 0.5, 0.9:
        wanted = pinball(R.numpy(), 0 * R.numpy(), sample_weight=W.numpy(), alpha=q)
        assert L.quantile_loss(0 * R, R, q, W).item() == pytest.approx(wanted)


def test_gtsam():
    estimators = pytest.importorskip("gtsam").noiseModel.mEstimator
    for name in "Fair", "Huber", "Cauchy", "Tukey", "Welsch", "GemanMcClure":
        theirs = getattr(estimators, name).Create(2.5)
        ours = getattr(L, f"{name.lower().replace('mcc', '_mcc')}_loss")
        assert_terms(ours, [theirs.loss(r) for r in R.tolist()], 2.5)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("HuberLoss", L.huber_loss),
        ("CauchyLoss", L.cauchy_loss),
        ("SoftLOneLoss", L.charbonnier_loss),
    ],
)
@pytest.mark.parametrize("weight", [1, 3])
def test_ceres(name, loss, weight):
    """The cost of a residual block, which is half of Ceres' ρ."""
    ceres, r = pytest.importorskip("pyceres"), torch.tensor([[1.0, -2.0, 3.0]], dtype=torch.float64)

    class Identity(ceres.CostFunction):
        def __init__(self):
            super().__init__()
            self.set_num_residuals(3)
            self.set_parameter_block_sizes([3])

        def Evaluate(self, parameters, residuals, jacobians):
            residuals[:] = parameters[0]
            if jacobians is not None:
                jacobians[0][:] = np.eye(3).ravel()
            return True

    problem, summary, options = ceres.Problem(), ceres.SolverSummary(), ceres.SolverOptions()
    cost, point = Identity(), r[0].numpy().copy()
    for _ in range(weight):
        problem.add_residual_block(cost, getattr(ceres, name)(2.0), [point])
    ceres.solve(options, problem, summary)
    assert loss(0 * r, r, 2, torch.tensor([weight]), "sum", dim=1).item() == pytest.approx(
        summary.initial_cost
    )
