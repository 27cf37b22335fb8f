"""The Python example, and exported models in a Python that has not loaded losskit."""

import os
import re

import pytest
from support import ROOT, python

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


@pytest.mark.parametrize(
    "model", [os.environ["LOSSKIT_DEMO_MODEL"], ROOT / "tests/model/samples/format_1.pt"]
)
@pytest.mark.torchscript
def test_stock_pytorch_serves_the_model(model):
    output = python("-c", SERVE, model, ROOT / "examples/data/new_thyroid.csv")
    accuracy, wrong_width, not_finite = output.splitlines()
    assert float(accuracy) > 0.95
    assert "[N, 5], but got [215, 4]" in wrong_width
    assert "row 0, column 0" in not_finite
