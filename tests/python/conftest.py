import contextlib

import pytest
import torch
import torch._functorch.config
import torch._inductor.config

import losskit  # noqa: F401 (registers the ops)

# These caches do not know when the library changes, and bring back an earlier build's guards.
torch._functorch.config.enable_autograd_cache = False
torch._inductor.config.fx_graph_cache = False


def pytest_runtest_setup(item):
    if item.get_closest_marker("torchscript") and not hasattr(torch.jit, "load"):
        pytest.skip("this torch has no TorchScript in Python")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Where the test's new tensors are made."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    with contextlib.nullcontext() if request.param == "cpu" else torch.device(request.param):
        yield request.param
