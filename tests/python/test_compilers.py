"""Every loss under torch.compile and TorchScript."""

import subprocess

import pytest
import torch
from peers import has_term_per_sample, listed_losses
from support import (
    BUILT,
    assert_agrees,
    every_device,
    every_loss,
    function,
    module,
    pair,
    reference,
    with_gradient,
)
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import losskit


@every_loss
@every_device
def test_compiles_once_for_every_batch_size(name):
    compiled = torch.compile(module(name), fullgraph=True, dynamic=True)
    assert_agrees(compiled, name, *pair(7, torch.float32))
    with torch.compiler.set_stance("fail_on_recompile"):
        for rows in 2, 300, 40_000:
            assert_agrees(compiled, name, *pair(rows, torch.float32))


@every_loss
@every_device
@pytest.mark.parametrize("rows", [7, 20_000], ids=["as tensor ops", "large"])
def test_a_compiled_mask_hides_nan(name, rows):
    y, t = pair(rows)
    mask = torch.arange(rows) > 0
    loss = function(name, weight=mask if has_term_per_sample(name) else mask[:, None])
    compiled = torch.compile(lambda y, t: 3 * loss(y, t), backend="aot_eager", fullgraph=True)
    expected = with_gradient(lambda y, t: 3 * reference(name)(y[1:], t[1:]), y, t)
    t[0] = torch.nan
    assert_close(with_gradient(compiled, y, t), expected)


@every_loss
@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compiled_autograd_gives_the_same_gradient_each_time(name, backend):
    y, t = pair()
    value = 3 * function(name)(y, t)
    for retain_graph in True, True, False:
        y.grad = None
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend=backend)):
            value.backward(retain_graph=retain_graph)
        assert_close(y.grad, 3 * with_gradient(reference(name), y, t)[1])


def test_large_compiled_calls_of_costly_losses_keep_their_kernel():
    graphs = []
    backend = aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph.code) or graph)
    torch.compile(function("cauchy"), backend=backend)(*pair(20_000))
    assert "losskit._evaluate" in graphs[0]


def test_tau_changes_each_step_under_autocast_and_a_grad_scaler(device):
    def train(loss, **compiler):
        torch.manual_seed(0)
        model, x, t = torch.nn.Linear(5, 3), torch.randn(64, 5), torch.randn(64, 3)
        optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler(device)

        def forward(tau):
            with torch.autocast(device, torch.float16):
                return loss(model(x), t, tau)

        forward = torch.compile(forward, **compiler) if compiler else forward
        for tau in torch.linspace(-20, -2, 8):
            optimizer.zero_grad()
            scaler.scale(forward(tau.clone())).backward()
            scaler.step(optimizer)
            scaler.update()
        return model.weight, scaler.get_scale()

    counter = CompileCounterWithBackend("inductor")
    expected = train(lambda y, t, tau: tau * ((t - y.float()).square().sum(1) / tau).exp().mean())
    for compiler in {}, {"backend": counter, "fullgraph": True}:
        assert_close(train(losskit.functional.exp_loss, **compiler), expected, rtol=0, atol=1e-3)
    assert counter.frame_count == 1


@every_loss
@every_device
@pytest.mark.torchscript
def test_scripts(name):
    scripted = torch.jit.script(module(name))
    for _ in range(3):  # the executor optimises after profiling
        assert_agrees(scripted, name, *pair())


@pytest.mark.torchscript
def test_a_cpp_program_runs_every_scripted_loss(tmp_path):
    y, t = pair()
    paths, expected = [], []
    for name in listed_losses():
        criterion = module(name)
        criterion.input, criterion.target = y.detach(), t
        paths.append(tmp_path / f"{name}.pt")
        torch.jit.script(criterion).save(paths[-1])
        value, gradient = with_gradient(reference(name), y, t)
        expected += [value.item(), gradient.norm().item()]
    printed = subprocess.check_output([BUILT / "run_script", *paths], text=True)
    assert list(map(float, printed.split())) == pytest.approx(expected, rel=1e-12)


@pytest.mark.torchscript
def test_a_scripted_module_trains_its_parameter():
    criterion = losskit.nn.CauchyLoss(torch.nn.Parameter(torch.tensor(2.0)))
    y, t = pair()
    gradients = [
        torch.autograd.grad(each(y, t), criterion.c)
        for each in (criterion, torch.jit.script(criterion))
    ]
    assert_close(*gradients)
