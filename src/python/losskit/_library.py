"""Loads the C++ library, once."""

import importlib.metadata
import importlib.util
import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from losskit import _build

FOLDER = Path(_build.__file__).parent
_PIP = f"{shlex.quote(sys.executable)} -m pip install"


def _source() -> str:
    """Where pip got this losskit from, if it can be built from there again."""
    for distribution in importlib.metadata.distributions(name="losskit"):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin and not origin["url"].endswith(".whl"):
            return shlex.quote(("git+" if "vcs_info" in origin else "") + origin["url"])
    return "<losskit's source folder, sdist or git URL>"


def _check_torch() -> None:
    if torch.__version__.split(".")[:2] != _build.TORCH_VERSION.split("."):
        raise ImportError(
            f"losskit was built for torch {_build.TORCH_VERSION}, but this is torch "
            f"{torch.__version__}. Build losskit again:\n"
            f"    {_PIP} --force-reinstall --no-deps --no-cache-dir {_source()}\n"
            "or install the torch that it was built for:\n"
            f"    {_PIP} 'torch=={_build.TORCH_VERSION}.*'"
        )


ops: Any = torch.ops.losskit

if not hasattr(ops, "mse_loss"):
    _check_torch()
    torch.ops.load_library(FOLDER / _build.LIBRARY)  # type: ignore[no-untyped-call]

_callbacks = torch.library.Library("losskit", "IMPL")  # type: ignore[no-untyped-call]


def implement(op: str, function: Callable[..., object]) -> None:
    """Gives C++ a way to call back into Python."""
    _callbacks.impl(op, function, "CompositeExplicitAutograd", allow_override=True)  # type: ignore[no-untyped-call]


implement("_is_exporting", torch.compiler.is_exporting)
implement("_is_subclass", lambda tensor: not isinstance(tensor, FakeTensor | FunctionalTensor))
implement("_local_part", lambda tensor: getattr(tensor, "to_local", lambda: tensor)())


def require(extra: str, *modules: str) -> None:
    """Names the command that installs an optional extra, if one of its modules is missing."""
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        packages = " ".join(missing).replace("sklearn", "scikit-learn")
        raise ModuleNotFoundError(
            f"this needs the extra losskit[{extra}]. Install it with:\n    {_PIP} {packages}"
        )


def has_cuda_kernels() -> bool:
    """Whether this build has them. Without, CUDA tensors get the losses as tensor ops."""
    return bool(ops.has_cuda_kernels())
