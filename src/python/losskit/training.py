"""Trains one model."""

import numpy as np
import torch

from losskit._data import (
    Data,
    Hidden,
    as_array,
    as_tensor,
    as_widths,
    column_names,
    holds_labels,
    number_labels,
)
from losskit._library import ops
from losskit._progress import Progress, showing
from losskit.model import Model


def _places_among(classes: Data, labels: Data) -> torch.Tensor:
    distinct, places = number_labels(labels, "the validation labels")
    unknown = distinct[~np.isin(distinct, as_array(classes))]
    if len(unknown) > 0:
        raise ValueError(f"the validation label {unknown[0].item()!r} does not occur in y")
    return torch.from_numpy(np.searchsorted(as_array(classes), distinct))[places]


def fit(
    X: Data,
    y: Data,
    loss: str | None = None,
    hidden: Hidden | None = None,
    *,
    activation: str = "tanh",
    output: str | None = None,
    initialization: str = "scaled",
    optimizer: str = "automatic",
    epochs: int = 500,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    validation_fraction: float = 0,
    validation: tuple[Data, Data] | None = None,
    patience: int = 50,
    narrow_gradually: bool = True,
    seed: int = 0,
    progress: Progress = None,
) -> Model:
    """Trains a multilayer perceptron on raw features, and returns it.

    Other Python threads run meanwhile, and Ctrl-C stops it.
    """
    classes = None
    if holds_labels(y, output):
        classes, targets = number_labels(y, "y")
    else:
        targets = as_tensor(y, "y")
    held_features = held_targets = None
    if validation is not None:
        held_features = as_tensor(validation[0], "the validation features")
        held_targets = (
            as_tensor(validation[1], "the validation targets")
            if classes is None
            else _places_among(classes, validation[1])
        )
    with showing("fit", progress):
        network, report = ops._fit(
            as_tensor(X, "X"),
            targets,
            hidden=None if hidden is None else as_widths(hidden),
            activation=activation,
            output=output,
            initialization=initialization,
            feature_names=column_names(X),
            class_names=[] if classes is None else [str(label) for label in classes],
            loss=loss or "",
            optimizer=optimizer,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            validation_fraction=validation_fraction,
            validation_features=held_features,
            validation_targets=held_targets,
            patience=patience,
            narrow_gradually=narrow_gradually,
            seed=seed,
        )
    return Model(network, classes, report)
