"""A trained model."""

import os
import re
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from losskit._data import Data, as_tensor, by_name
from losskit._library import ops
from losskit._plain import plain_module


class Model:
    """A multilayer perceptron that takes raw features ``[N, features]``. `fit` and `load` make one.

    It computes on the CPU. Its methods give a tensor for a tensor, on the same device, and an array
    for anything else. A DataFrame's columns are matched by name, if the model has learnt names.
    A wrong width is an error, and so is NaN unless the model fills it in. It can
    be pickled and copied.

    Attributes:
        classes: The labels, in the order of the probabilities. None for a regressor.
        feature_names: A DataFrame's column names, or ``x0``, ``x1``, ...
        categories: For each text feature, what the codes 0, 1, ... in its column stand for.
        fills_missing: Whether it takes NaN for a missing value.
        hidden: The width of each hidden layer.
        activation: That of the hidden layers.
        output: That of the last layer.
        report: What `fit` recorded; empty after `load`.
    """

    def __init__(self, network: Any, classes: NDArray[Any] | None, report: dict[str, Any]) -> None:
        self._network = network
        self.classes = classes
        self.feature_names: list[str] = network.feature_names()
        unnamed = [f"x{place}" for place in range(len(self.feature_names))]
        self._learnt_names = [] if self.feature_names == unnamed else self.feature_names
        self.categories: dict[str, list[str]] = {
            name: texts
            for name, texts in zip(self.feature_names, network.categories(), strict=False)
            if texts
        }
        self.fills_missing: bool = network.fills_missing()
        self.hidden: list[int] = network.hidden()
        self.activation: str = network.activation()
        self.output: str = network.output()
        self.report: dict[str, Any] = {
            name: value.numpy() if isinstance(value, torch.Tensor) else value
            for name, value in report.items()
        }

    def __call__(self, X: Data) -> Any:
        """Class probabilities ``[N, classes]``, or regression values ``[N, outputs]``."""
        result = self._network.forward(self._features(X))
        return result.to(X.device) if isinstance(X, torch.Tensor) else result.numpy()

    def predict(self, X: Data) -> Any:
        """Labels ``[N]``, as `fit` was given them; or values, ``[N]`` if there is one target.

        Labels that are text always come as an array.
        """
        result = self._network.predict(self._features(X)).numpy(force=True)
        if self.classes is not None:
            result = self.classes[result]
        elif result.shape[1] == 1:
            result = result[:, 0]
        if isinstance(X, torch.Tensor) and result.dtype.kind in "biuf":
            return torch.from_numpy(result).to(X.device)
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a TorchScript file that stock LibTorch runs, and that `load` reads."""
        self._network.save(os.fspath(path))

    def to_module(self) -> torch.nn.Module:
        """A copy made of torch's own layers, for ``torch.export``, ONNX or further training.

        It gives what calling this model gives, and needs no losskit. It does not check
        its input for NaN or wrong codes.
        """
        return plain_module(
            self._network.state(),
            len(self.feature_names),
            self.activation,
            self.output,
            self.fills_missing,
        )

    def _in_float64(self, X: NDArray[Any]) -> NDArray[np.float64]:
        """As calling the model, whatever the type of `X`."""
        return self._network.forward_in_float64(as_tensor(X, "X")).numpy()  # type: ignore[no-any-return]

    def _features(self, X: Data) -> torch.Tensor:
        return as_tensor(by_name(X, self._learnt_names, "X"), "X").cpu()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._network.to_bytes().numpy().tobytes(), self.classes, self.report)

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"classes={len(self.classes)}"
        return (
            f"Model(features={len(self.feature_names)}, hidden={self.hidden}, {task}, "
            f"activation={self.activation!r}, output={self.output!r})"
        )


# Stored pickles name this function.
def _unpickle(archive: bytes, classes: NDArray[Any] | None, report: dict[str, Any]) -> Model:
    contents = torch.frombuffer(bytearray(archive), dtype=torch.uint8)
    return Model(ops._from_bytes(contents), classes, report)


def load(path: str | os.PathLike[str]) -> Model:
    """Reads what `Model.save` or C++'s ``save_torchscript`` wrote.

    The file holds labels as text. If all are whole numbers, they come back as integers.
    """
    network = ops._load(os.fspath(path))
    names = network.class_names()
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return Model(network, np.array(names, int if whole else str) if names else None, {})
