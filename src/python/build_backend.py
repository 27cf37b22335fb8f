"""scikit-build-core, building against the torch that the package will run with."""

import os
import subprocess
import sys
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403


def torch_requirement() -> list[str]:
    """Torch, unless it is installed or named. -E looks past pip's build isolation."""
    probe = "import importlib.util as u; raise SystemExit(u.find_spec('torch') is None)"
    installed = subprocess.run([sys.executable, "-E", "-c", probe]).returncode == 0
    return [] if installed or "LOSSKIT_TORCH_ROOT" in os.environ else ["torch"]


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return [*build.get_requires_for_build_wheel(config_settings), *torch_requirement()]


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return [*build.get_requires_for_build_editable(config_settings), *torch_requirement()]
