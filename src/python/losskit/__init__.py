"""Fast, robust loss functions for PyTorch, and an engine that finds the right one for your data.

Importing the package also registers the ops in ``torch.ops.losskit``.
"""

from losskit import _build, _library, functional, nn
from losskit._library import has_cuda_kernels
from losskit.model import Model, load
from losskit.studies import StudyResult, study
from losskit.training import fit

__version__ = _build.VERSION

#: For ``cmake -DCMAKE_PREFIX_PATH=...``, so that ``find_package(losskit)`` finds this installation.
cmake_prefix_path = str(_library.FOLDER)

__all__ = [
    "Model",
    "StudyResult",
    "cmake_prefix_path",
    "fit",
    "functional",
    "has_cuda_kernels",
    "load",
    "nn",
    "study",
]
