"""The losses through torch.ops, against the formulas that torch differentiates itself."""

import io

import numpy as np
import pytest
import torch
from peers import PEERS, arguments, listed_losses

ops = torch.ops.losskit
every_loss = pytest.mark.parametrize("name", listed_losses())


def probabilities(dtype=torch.float64):
    return (0.05 + 0.9 * torch.rand(7, 3, dtype=dtype)).requires_grad_()


def bound(name, **keywords):
    op, extra = getattr(ops, f"{name}_loss"), arguments(name, 3)
    return lambda y, t: op(y, t, *extra, **keywords)


def peer(name):
    return lambda y, t: PEERS[name](y, t, *arguments(name, 3))


def with_gradient(loss, y, t):
    value = loss(y, t)
    return value, *torch.autograd.grad(value, y)


@every_loss
def test_agrees_with_torch(name):
    y, t = probabilities(), probabilities().detach()
    torch.testing.assert_close(with_gradient(bound(name), y, t), with_gradient(peer(name), y, t))


@every_loss
def test_gradcheck(name):
    inputs = probabilities(), probabilities()
    assert torch.autograd.gradcheck(
        bound(name), inputs, check_forward_ad=True, check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(bound(name), inputs)


@every_loss
@pytest.mark.torchscript
def test_torchscript_calls_it(name):
    extra = "".join(f", {value}" for value in arguments(name, 3))
    source = f"def f(y, t):\n    return torch.ops.losskit.{name}_loss(y, t{extra})\n"
    saved = io.BytesIO()
    torch.jit.save(torch.jit.CompilationUnit(source).f, saved)
    loaded = torch.jit.load(io.BytesIO(saved.getvalue()))
    y, t = probabilities(), probabilities().detach()
    for _ in range(3):  # the executor optimises after profiling
        torch.testing.assert_close(with_gradient(loaded, y, t), with_gradient(peer(name), y, t))


@every_loss
def test_traces_with_dynamic_shapes(name):
    torch.compiler.reset()
    compiled = torch.compile(bound(name), backend="aot_eager", fullgraph=True, dynamic=True)
    y, t = probabilities(), probabilities().detach()
    torch.testing.assert_close(with_gradient(compiled, y, t), with_gradient(peer(name), y, t))


@every_loss
def test_function_transforms(name):
    y, t = probabilities().detach(), probabilities().detach()
    for transform in torch.func.grad, torch.func.hessian:
        if transform is torch.func.hessian and name == "binary_cross_entropy":
            expected = torch.autograd.functional.hessian(lambda x: peer(name)(x, t), y)
        else:
            expected = transform(peer(name))(y, t)
        torch.testing.assert_close(transform(bound(name))(y, t), expected)
    batched = torch.vmap(bound(name))(torch.stack([y, t]), torch.stack([t, y]))
    torch.testing.assert_close(batched, torch.stack([peer(name)(y, t), peer(name)(t, y)]))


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
