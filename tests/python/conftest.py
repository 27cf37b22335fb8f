import os

import pytest
import torch

torch.ops.load_library(os.environ["LOSSKIT_LIBRARY"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("torchscript") and not hasattr(torch.jit, "load"):
        pytest.skip("this torch has no TorchScript in Python")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
