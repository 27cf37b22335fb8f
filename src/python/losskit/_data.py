"""Turns users' arrays and labels into the tensors that C++ takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

Data = torch.Tensor | ArrayLike
Hidden = int | Sequence[int]
#: By the name or place of each text feature, what the codes 0, 1, ... in its column stand for.
Categories = Mapping[Any, Sequence[str]]

#: The types that are used as they are. Any other becomes the first.
FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def as_tensor(data: Data, name: str) -> torch.Tensor:
    """Shares the memory of a float32 or float64 array where torch can."""
    if isinstance(data, torch.Tensor):
        return data
    if type(data) is np.ndarray and data.dtype in FLOATS and data.flags.carray:
        return torch.from_numpy(data)
    try:
        array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMA(data) else np.asarray(data)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        dtype = np.float32 if array.dtype == np.float32 else np.float64
        return torch.from_numpy(np.require(array, dtype, ["C", "W", "A"]))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def as_array(data: Data) -> NDArray[Any]:
    if isinstance(data, torch.Tensor):
        return (data.double() if data.is_floating_point() else data).numpy(force=True)
    # NumPy would turn a NaN among strings into the label "nan".
    array = np.asarray(data)
    return np.asarray(data, object) if array.dtype.kind == "U" and array is not data else array


def column_names(features: Data) -> list[str]:
    """Those of a DataFrame whose columns have names."""
    names = list(getattr(features, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def by_name(features: Data, names: list[str], argument: str) -> Data:
    """A DataFrame's columns in the order of `names`. With no names on either side, all as it is."""
    given = column_names(features)
    if not given or not names or given == names:
        return features
    present = set(given)
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"{argument} lacks the column(s) {', '.join(map(repr, missing))}")
    return features[names]  # type: ignore[index,call-overload]


def as_categories(
    features: torch.Tensor, names: Sequence[str], categories: Categories | None
) -> list[list[str]]:
    """With an entry for each feature, or none at all."""
    if not categories:
        return []
    result: list[list[str]] = [[] for _ in range(features.shape[-1])]
    for column, texts in categories.items():
        place = names.index(column) if isinstance(column, str) and column in names else column
        if isinstance(place, str) or not 0 <= place < len(result):
            raise ValueError(f"categories names the column {column!r}, which X lacks")
        result[place] = list(texts)
    return result


def holds_labels(targets: Data, output: str | None) -> bool:
    """Floating-point targets are regression and all others classes, unless `output` says."""
    if output is not None:
        return output != "linear"
    if isinstance(targets, torch.Tensor):
        return not targets.is_floating_point()
    array = as_array(targets)
    if array.dtype == object:
        return not all(isinstance(value, float) for value in array.flat)
    return array.dtype.kind != "f" or getattr(targets, "dtype", None) == "category"


def number_labels(labels: Data, name: str) -> tuple[NDArray[Any], torch.Tensor]:
    """The distinct labels in ascending order, and each row's place among them."""
    array = as_array(labels)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{name} must hold one label per row, but has shape {list(array.shape)}")
    array = array.reshape(-1)
    if array.dtype == object:
        for row, label in enumerate(array):
            if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT"):
                raise ValueError(f"{name} has no label in row {row} (counting from 0)")
        # Sorting Python objects is slow; as NumPy's own type they are not.
        array = np.array(array.tolist())
    elif array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError(f"{name} has no label in row {np.isnan(array).argmax()} (counting from 0)")
    classes, places = np.unique(array, return_inverse=True)
    return classes, torch.from_numpy(places)


def as_widths(hidden: Hidden) -> list[int]:
    """A single number is one hidden layer."""
    return np.atleast_1d(hidden).tolist()  # type: ignore[no-any-return]
