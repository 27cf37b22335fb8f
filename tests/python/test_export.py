"""Every loss under torch.export and the ONNX exporter."""

import io

import pytest
import torch
from support import assert_agrees, every_device, every_loss, module, pair, reference, stock_program
from torch.testing import assert_close


@every_loss
@every_device
def test_exports(name):
    rows = {0: torch.export.Dim("rows")}
    y, t = pair()
    program = torch.export.export(module(name), (y.detach(), t), dynamic_shapes=(rows, rows))
    saved = io.BytesIO()
    torch.export.save(program, saved)
    assert_agrees(torch.export.load(saved).module(), name, *pair(11))


@every_loss
@pytest.mark.parametrize("dynamic", [False, True])
def test_exports_as_stock_ops_at_any_size(name, dynamic):
    y, t = pair(20_000)
    shapes = 2 * [{0: torch.export.Dim("rows")}] if dynamic else None
    program = stock_program(module(name), (y.detach(), t), shapes)
    y, t = pair(11 if dynamic else 20_000)
    assert_close(program.module()(y.detach(), t), reference(name)(y, t))


@every_loss
def test_exports_to_onnx(name):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    y, t = (each.detach() for each in pair(20_000, torch.float32))
    shapes = 2 * [{0: torch.export.Dim("rows")}]
    program = torch.onnx.export(module(name).eval(), (y, t), dynamic_shapes=shapes, verbose=False)
    assert_close(program(y[:9], t[:9])[0], reference(name)(y[:9], t[:9]))
