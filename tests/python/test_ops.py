"""What is particular to calls through torch.ops."""

import numpy as np
import pytest
import torch
from support import probabilities

ops = torch.ops.losskit


def test_parameters_may_be_numbers_or_tensors():
    y, t = probabilities(), probabilities()
    expected = (0.5 * torch.exp(2 * ((t - y) ** 2 - 1))).mean()
    for alpha in 2, 2.0, np.float64(2), torch.tensor(2.0):
        for beta in 1, torch.tensor(1.0):
            torch.testing.assert_close(ops.moller_loss(y, t, alpha=alpha, beta=beta), expected)

    tau = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda tau: ops.exp_loss(y, t, tau=tau), tau)


@pytest.mark.torchscript
def test_torchscript_passes_keywords_and_tensor_parameters():
    def loss(y, t, tau, weight):
        return torch.ops.losskit.exp_loss(
            y, t, tau, weight=weight, reduction="none", dim=0, shifted=True
        )

    inputs = probabilities(), probabilities(), torch.tensor(2.0), torch.rand(3)
    y, t, tau, weight = inputs
    expected = weight * tau * torch.expm1(((t - y) ** 2).sum(0) / tau)
    torch.testing.assert_close(torch.jit.script(loss)(*inputs), expected)


def test_errors_name_the_argument():
    y = probabilities()
    with pytest.raises(ValueError, match=r"reduction must be .*'batchmean'.*'avg'"):
        ops.mse_loss(y, y, reduction="avg")
    with pytest.raises(ValueError, match=r"tau must be non-zero.*tau=0"):
        ops.exp_loss(y, y, tau=0)
    with pytest.raises(RuntimeError, match="tau"):
        ops.exp_loss(y, y)
    with pytest.raises(ValueError, match=r"output must be .*'relu'"):
        ops.classification_loss(y, torch.zeros(7, dtype=torch.long), output="relu")


def test_curves_and_classification():
    r = torch.tensor([-3.0, 0.0, 0.5])
    torch.testing.assert_close(ops.influence(r, "huber"), torch.tensor([-1, 0, 0.5]))
    torch.testing.assert_close(ops.irls_weight(r, "huber"), torch.tensor([1 / 3, 1, 1]))
    logits, labels = torch.randn(5, 3), torch.arange(5) % 3
    expected = torch.nn.functional.cross_entropy(logits, labels)
    torch.testing.assert_close(ops.classification_loss(logits, labels), expected)
