"""Loading the package, each time in a new process."""

import shutil
from pathlib import Path

import pytest
import torch
from support import python

import losskit

LIBRARY = Path(losskit.cmake_prefix_path) / losskit._build.LIBRARY
USE = """
x, y = torch.arange(8.0)[:, None], torch.arange(8) // 4
print(losskit.functional.l1_loss(x, x + 2).item(), losskit.fit(x, y, "ce").predict(x).sum().item())
"""


@pytest.mark.parametrize(
    "loading",
    [
        "torch.ops.load_library(sys.argv[1]); import losskit",
        "import losskit; torch.ops.load_library(sys.argv[1])",
        "import losskit as first\n"
        "for name in [name for name in sys.modules if name.startswith('losskit')]:\n"
        "    del sys.modules[name]\n"
        "import losskit",
    ],
    ids=["after another copy", "before another copy", "twice"],
)
def test_loading_again_is_harmless(loading, tmp_path):
    other_copy = shutil.copy(LIBRARY, tmp_path)
    assert python("-c", f"import sys, torch\n{loading}\n{USE}", other_copy).split() == ["2.0", "4"]


def test_another_torch_is_refused_with_the_remedy():
    program = "import torch\ntorch.__version__ = '2.99.1+cpu'\n"
    message = python("-c", program + "try: import losskit\nexcept ImportError as e: print(e)")
    built_for = ".".join(torch.__version__.split(".")[:2])
    assert f"built for torch {built_for}, but this is torch 2.99.1+cpu" in message
    assert "pip install --force-reinstall --no-deps --no-cache-dir " in message
    assert f"pip install 'torch=={built_for}.*'" in message
