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
