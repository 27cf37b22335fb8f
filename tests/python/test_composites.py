"""What is built on the losses, under PyTorch's features: logits, norms, scales and likelihoods."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
from support import every_device, stock_program, with_gradient
from torch.testing import assert_close

import losskit
from losskit import nn

WEIGHT = torch.tensor([0.5, 1, 2], dtype=torch.float64)


def labels(rows):
    return (torch.arange(rows) % 3).masked_fill(torch.arange(rows) == 1, -100)


def values(rows):
    return torch.randn(rows, 3, dtype=torch.float64)


def gce(z, y):
    return ((1 - z.softmax(1)[y >= 0, y[y >= 0]] ** 0.7) / 0.7).mean()


def of_tanh(z, y):
    s = (z.tanh()[y >= 0] - (2 * F.one_hot(y[y >= 0], 3) - 1)).square().sum(1)
    return (-4 * (s / -4).exp()).mean()


def scaled_huber(y, t):
    scale = 1.4826 * (t - y).detach().abs().quantile(0.5)
    size = (t - y).abs()
    return torch.where(size < scale, size**2 / 2, scale * (size - scale / 2)).mean()


# A module, the same in plain torch, and what makes its targets.
CASES = {
    "ce": (nn.ClassificationLoss(), F.cross_entropy, labels),
    "ce with options": (
        nn.ClassificationLoss(weight=WEIGHT, label_smoothing=0.1),
        lambda z, y: F.cross_entropy(z, y, WEIGHT.to(z.device), label_smoothing=0.1),
        labels,
    ),
    "ce of probabilities": (
        nn.ClassificationLoss(),
        F.cross_entropy,
        lambda n: values(n).softmax(1),
    ),
    "multi-label": (
        nn.ClassificationLoss(output="sigmoid", weight=WEIGHT),
        lambda z, y: (WEIGHT.to(z.device) * (F.softplus(z) - y * z))[y >= 0].mean(),
        lambda n: torch.stack([labels(n), labels(n + 1)[1:], labels(n)], 1).clamp_max(1),
    ),
    "gce": (nn.ClassificationLoss("gce"), gce, labels),
    "exp of tanh": (nn.ClassificationLoss("exp:tau=-4", "tanh"), of_tanh, labels),
    "mse of softmax": (
        nn.ClassificationLoss("mse"),
        lambda z, y: F.mse_loss(z.softmax(1)[y >= 0], F.one_hot(y[y >= 0], 3).double()),
        labels,
    ),
    "norm": (nn.L1Loss(dim=1), lambda y, t: (t - y).norm(dim=1).mean(), values),
    "auto scale": (nn.HuberLoss(auto_scale=True), scaled_huber, values),
    "likelihood": (  # log(2e K₁(1)), the normaliser at α = 1
        nn.AdaptiveBarronLoss().double(),
        lambda y, t: (((t - y) ** 2 + 1).sqrt() - 1).mean() + 1.18549523,
        values,
    ),
}
every_case = pytest.mark.parametrize("case", CASES)


def check(loss, case, rows=8):
    y, t = values(rows).requires_grad_(), CASES[case][2](rows)
    assert_close(with_gradient(loss, y, t), with_gradient(CASES[case][1], y, t))


@every_case
def test_eager_features(case, device):
    module, reference, targets = CASES[case]
    module = copy.deepcopy(module).to(device)
    for each in module, copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        check(each, case)
    y, t = values(8).requires_grad_(), targets(8)
    if case != "auto scale":  # by design, no gradient passes through the scale
        assert torch.autograd.gradcheck(module, (y, t), check_forward_ad=True)
        assert torch.autograd.gradgradcheck(module, (y, t))
    assert_close(torch.func.grad(module)(y, t), with_gradient(reference, y, t)[1])
    batched = torch.vmap(module)(torch.stack([y, 2 * y]), torch.stack([t, t]))
    assert_close(batched, torch.stack([reference(y, t), reference(2 * y, t)]))
    with torch.inference_mode():
        assert_close(module(y.clone(), t), reference(y, t))
    assert copy.deepcopy(module).to("meta")(y.to("meta"), t.to("meta")).shape == ()


@every_case
def test_compiles_once_and_exports(case, device):
    module, _, targets = CASES[case]
    module = copy.deepcopy(module).to(device)
    compiled = torch.compile(module, fullgraph=True, dynamic=True)
    check(compiled, case)
    with torch.compiler.set_stance("fail_on_recompile"):
        check(compiled, case, 5000)
    torch.compiler.reset()
    check(torch.compile(module, backend="aot_eager", fullgraph=True), case)
    check(torch.export.export(module, (values(8), targets(8))).module(), case)


@every_case
def test_exports_as_stock_ops(case):
    module, reference, targets = CASES[case]
    shapes = 2 * [{0: torch.export.Dim("rows")}]
    program = stock_program(module, (values(20_000), targets(20_000)), shapes)
    y, t = values(8), targets(8)
    assert_close(program.module()(y, t), reference(y, t))


@every_case
@pytest.mark.torchscript
def test_scripts(case):
    check(torch.jit.script(CASES[case][0]), case)


@every_device
def test_opcheck():
    ops, y = torch.ops.losskit, values(8).requires_grad_()
    for spec in "ce", "gce", "cauchy":
        torch.library.opcheck(ops.classification_loss.default, (y, labels(8), spec))
    torch.library.opcheck(ops.mad_scale.default, (y.detach(), y > 0))


def test_mad_scale_is_the_same_as_tensor_ops():
    r, mask = values(12).view(3, 4, 3), torch.rand(3, 4, 1) > 0.3
    r[0], mask[1] = r[0].sign().clamp_min(0), False
    expected = [losskit.functional.mad_scale(*each) for each in zip(r, mask, strict=True)]
    assert_close(torch.vmap(losskit.functional.mad_scale)(r, mask), torch.stack(expected))


@pytest.mark.parametrize("classes", [100, 1000])
@pytest.mark.parametrize("spec", ["ce", "gce", "sce", "exp:tau=-2"])
@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_trains_many_classes_under_mixed_precision(classes, spec, half, device):
    x, y = torch.randn(classes, 32), torch.arange(classes)
    model, scaler = torch.nn.Linear(32, classes), torch.amp.GradScaler(device)
    optimizer = torch.optim.Adam(model.parameters(), 0.05, eps=1e-12)
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast(device, half):
            loss = losskit.functional.classification_loss(model(x), y, spec)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert loss.dtype == torch.float32
    assert (model(x).argmax(1) == y).float().mean() > 0.95


@pytest.mark.parametrize(
    ("noise", "alpha", "scale"), [("normal_", 2, 3), ("cauchy_", 0, 3 / 2**0.5)]
)
def test_the_adaptive_loss_finds_the_noise(noise, alpha, scale):
    r = 3 * getattr(torch.empty(20_000), noise)()
    criterion = nn.AdaptiveBarronLoss()
    optimizer = torch.optim.Adam(criterion.parameters(), 0.1, betas=(0.8, 0.9))
    for _ in range(150):
        optimizer.zero_grad()
        criterion(r, torch.zeros_like(r)).backward()
        optimizer.step()
    assert criterion.alpha_and_scale() == pytest.approx((alpha, scale), abs=0.2)
