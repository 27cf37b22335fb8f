"""What only a GPU can show of the CUDA kernels."""

import subprocess
import sys

import pytest
import torch
from peers import has_term_per_sample
from support import blobs, every_loss, function, pair, reference, with_gradient
from torch.testing import assert_close

import losskit
import losskit.functional as L

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and losskit.has_cuda_kernels()), reason="no GPU, or no kernels"
)


def on_gpu(rows, device="cuda"):
    y, t = pair(rows, torch.float32)
    return y.detach().to(device).requires_grad_(), t.to(device)


def assert_agree(actual, expected):
    """The gradient of a mean is too small for a fixed tolerance."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert_close(ours, theirs, rtol=1e-4, atol=1e-5 * theirs.abs().max().item())


def captured(step):
    """A CUDA graph of the step, and the results that it writes. A step that waits would fail."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        results = step()
    return graph, results


@every_loss
def test_a_step_can_be_captured_in_a_graph(name):
    y, t = on_gpu(5000)
    weight = torch.rand((5000,) if has_term_per_sample(name) else (5000, 1), device="cuda")
    factor = torch.ones((), device="cuda")
    ours, theirs = function(name, weight=weight), reference(name, weight=weight)
    graph, results = captured(lambda: with_gradient(lambda y, t: factor * ours(y, t), y, t))
    for new_factor in 3, 1:
        factor.fill_(new_factor)
        t.uniform_(0.1, 0.9)
        weight.uniform_(0.1, 0.9)
        graph.replay()
        assert_agree(results, with_gradient(lambda y, t: factor * theirs(y, t), y, t))


def test_a_graph_follows_its_labels_and_its_tau():
    y, t = on_gpu(500)
    labels, tau = torch.arange(500, device="cuda") % 3, torch.tensor(2.0, device="cuda")

    def loss(y, t):
        return L.classification_loss(y, labels) + L.log_exp_loss(y, t, tau)

    def plain(y, t):
        pooled = tau * ((t - y).square().sum(1) / tau).double().exp().mean().log()
        return torch.nn.functional.cross_entropy(y, labels) + pooled.float()

    graph, results = captured(lambda: with_gradient(loss, y, t))
    labels[::2] = -100
    tau.fill_(0.01)  # needs an offset
    graph.replay()
    assert_agree(results, with_gradient(plain, y, t))


def test_runs_on_the_device_of_its_tensors():
    if torch.cuda.device_count() < 2:
        pytest.skip("one GPU")
    y, t = on_gpu(5000, "cuda:1")
    assert_agree(with_gradient(L.cauchy_loss, y, t), with_gradient(reference("cauchy"), y, t))


@every_loss
def test_allocates_one_buffer(name):
    y, t = on_gpu(1 << 21)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    (3 * function(name)(y, t)).backward()
    assert torch.cuda.max_memory_allocated() - before < 1.1 * y.nbytes


@pytest.mark.parametrize("dim", [None, 1])
def test_takes_more_elements_than_32_bits_count(dim):
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("too little memory")
    y = torch.zeros((1 << 29) + 1, 8, dtype=torch.bfloat16, device="cuda")
    y[-1, -1] = 3
    value = L.l2_loss(y.requires_grad_(), y.new_zeros(()).expand_as(y), reduction="sum", dim=dim)
    value.backward()
    assert (value, y.grad[-1, -1], y.grad.sum()) == (4.5, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("binary_cross_entropy_loss(x + 2, x)", "must be probabilities"),
        ("cauchy_loss(x, x, x.sum())", "outside its range"),
        ("classification_loss(x, x[:, 0].long() + 3)", "label is out of range"),
    ],
)
def test_bad_data_is_a_device_side_assert(call, message):
    program = f"import torch, losskit.functional as L; x = torch.zeros(2, 3).cuda(); L.{call}.cpu()"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode != 0
    assert message in ended.stdout + ended.stderr


@pytest.mark.parametrize("options", [{}, {"loss": "ce", "batch_size": 30, "learning_rate": 0.01}])
def test_fit_takes_and_gives_gpu_tensors(options):
    X, y = (each.cuda() for each in blobs())
    model = losskit.fit(X, y, hidden=4, **options)
    assert model(X).is_cuda
    assert (model.predict(X) == y).float().mean() > 0.98
