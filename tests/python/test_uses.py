"""The Python example, and exported models in a Python that has not loaded losskit."""

import re

import pytest
from support import BUILT, ROOT, python

SERVE = """
import sys, numpy as np, torch
model = torch.jit.load(sys.argv[1])
table = np.loadtxt(sys.argv[2], str, delimiter=",")
assert model.feature_names == list(table[0, :-1])
x = torch.from_numpy(table[1:, :-1].astype(np.float32))
torch.testing.assert_close(model(x).sum(1), torch.ones(len(x)))
print(np.mean(np.array(model.class_names)[model.predict(x)] == table[1:, -1]))
for bad in x[:, 1:], x / x.eq(107).logical_not():
    try:
        model(bad)
    except torch.jit.Error as error:
        print(str(error).strip().splitlines()[-1])
"""


def test_the_example_trains():
    output = python(ROOT / "examples/train_a_module.py")
    assert float(re.search(r"test error: ([\d.]+)%", output)[1]) < 6


@pytest.mark.parametrize("model", [BUILT / "thyroid.pt", ROOT / "tests/model/samples/format_1.pt"])
@pytest.mark.torchscript
def test_stock_pytorch_serves_the_model(model):
    output = python("-c", SERVE, model, ROOT / "examples/data/new_thyroid.csv")
    accuracy, wrong_width, not_finite = output.splitlines()
    assert float(accuracy) > 0.95
    assert "[N, 5], but got [215, 4]" in wrong_width
    assert "row 0, column 0" in not_finite


def test_a_users_own_loss_is_an_op_and_trains():
    program = """
import sys, torch, losskit
torch.ops.load_library(sys.argv[1])
y, t = torch.randn(2, 9, 3, dtype=torch.float64, requires_grad=True)
loss = torch.ops.mine.soft_cap_loss
torch.testing.assert_close(loss(y, t, c=3), (9 - 27 / (9 + (t - y) ** 2).sqrt()).mean())
assert "SoftCap" in loss(y, t).grad_fn.name()
assert torch.autograd.gradcheck(loss, (y, t)) and torch.autograd.gradgradcheck(loss, (y, t))
torch.library.opcheck(loss.default, (y, t))
print(losskit.fit(y, t, "mine.soft_cap").report["loss"])
"""
    assert python("-c", program, BUILT / "custom_loss/libmine.so").strip() == "mine.soft_cap:c=2"


def test_robust_losses_beat_cross_entropy_on_noisy_digits():
    pytest.importorskip("sklearn")
    printed = python(ROOT / "examples/noisy_digits.py")
    plain, *robust = map(float, re.findall(r"([\d.]+)%", printed))
    assert len(robust) == 2
    assert max(robust) < 0.75 * plain


def test_a_formula_may_use_every_documented_operation():
    program = """
import sys, torch, losskit
torch.ops.load_library(sys.argv[1])
torch.manual_seed(0)
y, t = torch.randn(200, 1, dtype=torch.float64, requires_grad=True), torch.zeros(200, 1).double()
ours = lambda y: torch.ops.probe.every_operation_loss(y, t)
theirs = lambda y: torch.nn.functional.huber_loss(y, t, delta=0.5)
expected = theirs(y), *torch.autograd.grad(theirs(y), y)
torch.testing.assert_close((ours(y), *torch.autograd.grad(ours(y), y)), expected)
torch.testing.assert_close(torch.func.grad_and_value(ours)(y), expected[::-1])
x = torch.linspace(-1, 1, 200)[:, None]
target = x[:, 0] + 20 * (torch.arange(200) % 10 == 0)
fits = [losskit.fit(x, target, spec) for spec in ("probe.every_operation", "huber:delta=0.5")]
print(max(float(each.report["row_weights"][::10].max()) for each in fits) < 0.1)
"""
    assert python("-c", program, BUILT / "libevery_operation.so").strip() == "True"
