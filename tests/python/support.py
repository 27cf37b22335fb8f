import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peers import arguments, listed_losses, module_class, peer

import losskit

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("LOSSKIT_BUILD", ROOT / "build")) / "tests"
OUTPUTS = 3

every_loss = pytest.mark.parametrize("name", listed_losses())
every_device = pytest.mark.usefixtures("device")


def probabilities(rows=7, dtype=torch.float64):
    return (0.05 + 0.9 * torch.rand(rows, OUTPUTS, dtype=dtype)).requires_grad_()


def pair(rows=7, dtype=torch.float64):
    """An input that requires grad, and a target."""
    return probabilities(rows, dtype), probabilities(rows, dtype).detach()


def blobs():
    labels = torch.arange(120) % 3
    return 8 * torch.eye(3)[labels] + torch.randn(120, 3), labels


def function(name, **keywords):
    loss, extra = getattr(losskit.functional, f"{name}_loss"), arguments(name, OUTPUTS)
    return lambda y, t: loss(y, t, *extra, **keywords)


def module(name, **keywords):
    return module_class(name)(*arguments(name, OUTPUTS), **keywords)


def reference(name, **keywords):
    """The formula in plain torch, which torch differentiates itself."""
    return peer(name, OUTPUTS, **keywords)


def with_gradient(loss, y, t):
    value = loss(y, t)
    return value, *torch.autograd.grad(value.sum(), y)


def assert_agrees(loss, name, y, t, **keywords):
    expected = with_gradient(reference(name, **keywords), y, t)
    torch.testing.assert_close(with_gradient(loss, y, t), expected)


def stock_program(module, inputs, dynamic_shapes=None):
    program = torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes)
    program = program.run_decompositions()
    assert "losskit." not in program.graph_module.code
    return program


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
