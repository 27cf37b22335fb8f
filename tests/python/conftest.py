import os

import pytest
import torch

torch.ops.load_library(os.environ["LOSSKIT_LIBRARY"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
