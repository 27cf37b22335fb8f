"""Trains one model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from losskit._data import (
    Categories,
    Data,
    Hidden,
    as_array,
    as_categories,
    as_tensor,
    as_widths,
    by_name,
    column_names,
    holds_labels,
    number_labels,
)
from losskit._library import ops
from losskit._progress import Progress, showing
from losskit.model import Model

#: A weight for each label, which is 1 unless given; or "balanced".
ClassWeight = Mapping[Any, float] | str | None


def _places_among(classes: Data, labels: Data) -> torch.Tensor:
    distinct, places = number_labels(labels, "the validation labels")
    unknown = distinct[~np.isin(distinct, as_array(classes))]
    if len(unknown) > 0:
        raise ValueError(f"the validation label {unknown[0].item()!r} does not occur in y")
    return torch.from_numpy(np.searchsorted(as_array(classes), distinct))[places]


def _by_class(class_weight: ClassWeight, classes: NDArray[Any] | None) -> list[float]:
    if class_weight is None or class_weight == "balanced":
        return []
    if isinstance(class_weight, str):
        raise ValueError(f"class_weight must be a dict or 'balanced', but is {class_weight!r}")
    if classes is None:
        raise ValueError("class weights need classes, but the task is regression")
    labels = classes.tolist()
    # A class may be absent from a sample of the data, but not while another lacks its weight.
    if (unknown := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
        raise ValueError(f"class_weight names {unknown.pop()!r}, which does not occur in y")
    return [float(class_weight.get(label, 1)) for label in labels]


def fit(
    X: Data,
    y: Data,
    loss: str = "auto",
    hidden: Hidden | None = None,
    *,
    activation: str | None = None,
    output: str | None = None,
    initialization: str = "scaled",
    optimizer: str = "automatic",
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    validation_fraction: float = 0,
    validation: tuple[Data, Data] | None = None,
    patience: int = 50,
    weight_decay: float | None = None,
    tune: bool = True,
    narrow_gradually: bool = True,
    auto_scale: bool = True,
    sample_weight: Data | None = None,
    class_weight: ClassWeight = None,
    groups: Data | None = None,
    feature_names: Iterable[str] | None = None,
    categories: Categories | None = None,
    fill_missing: bool = False,
    seed: int = 0,
    progress: Progress = None,
) -> Model:
    """Trains a multilayer perceptron on raw features, and returns it.

    Cross-validation on these rows chooses what you leave open: the loss, the activation, the weight
    decay and the number of epochs. Other Python threads run meanwhile, and Ctrl-C stops it.

    Args:
        X: Raw features ``[N, features]``: a tensor, an array or a DataFrame.
        y: Labels ``[N]`` (integers or strings), or floating-point regression targets ``[N]`` or
            ``[N, outputs]``.
        loss: ``"auto"``, or a loss spec such as ``"ce"``, ``"cauchy"`` or ``"exp:tau=-2"``.
        hidden: A width, or the widths of several hidden layers. By default 32, 64 or 128 units.
        activation: ``"tanh"``, ``"sigmoid"``, ``"relu"`` or ``"gelu"``. By default tanh, or
            ReLU if tuning finds that clearly better.
        output: ``"softmax"``, ``"sigmoid"`` or ``"tanh"`` for classes, ``"linear"`` for
            regression. By default the one that suits `y` and the loss.
        initialization: ``"scaled"``, ``"small"`` or ``"nguyen_widrow"``.
        optimizer: ``"adaptive"``, ``"lbfgs"``, ``"levenberg_marquardt"`` or ``"adam"``. By default
            Adam if `batch_size` or `learning_rate` is given, and otherwise L-BFGS, or the adaptive
            descent if `tune` is off.
        epochs: The most to train for; by default 500.
        batch_size: For Adam; by default 200.
        learning_rate: For Adam; by default 0.001.
        validation_fraction: Holds out this share of the rows, and keeps the epoch that does best
            on them.
        validation: Features and targets to use for that instead. DataFrames are matched by name.
        patience: Stops after this many epochs in which validation has not improved; 0 never stops.
        weight_decay: Adds half this times the sum of the squared weights to the mean loss.
        tune: If false, trains once for all of `epochs`, with tanh units and no weight decay unless
            you name others.
        narrow_gradually: Whether a loss that is flat far from zero may start wide.
        auto_scale: For regression, whether a loss's scale follows that of the residuals.
        sample_weight: For each row, 0 or more. Only their ratios matter.
        class_weight: A further factor on each row, as a dict by label; or ``"balanced"``, which
            gives each class the same total weight.
        groups: A value per row. Rows with the same value stay on one side of every split.
        feature_names: By default a DataFrame's column names.
        categories: For text features, which `X` holds as codes 0, 1, ...: by column name or place,
            the names that the codes stand for.
        fill_missing: Takes NaN in `X` for a missing value, and fills in the training rows' mean.
        seed: Of the initial weights, the splits and the batches.
        progress: Whether to show a bar (by default, in a terminal or notebook), or a function of
            the fraction done.

    Returns:
        The model. Its ``report`` has

        - ``loss`` (a spec that trains the same objective again) and ``weight_decay``;
        - ``candidates``, the chosen loss and the runners-up, each with its held-out ``error`` and
          its ``trimmed_error``, which leaves out the targets that were taken for errors;
        - ``baseline_error``, that of the commonest class or the mean on the same rows;
        - ``set_aside``, the share of each regression target's sum that the predictions leave out;
        - ``row_weights``, near 0 for rows treated as outliers;
        - ``best_epoch``, ``stop_reason``, and per epoch ``training_loss``, ``validation_loss`` and
          ``validation_error``.
    """
    features, columns = as_tensor(X, "X"), column_names(X)
    names = [str(name) for name in (() if feature_names is None else feature_names)] or columns
    classes = None
    if holds_labels(y, output):
        classes, targets = number_labels(y, "y")
    else:
        targets = as_tensor(y, "y")
    held_features = held_targets = None
    if validation is not None:
        held = by_name(validation[0], columns or names, "the validation frame")
        held_features = as_tensor(held, "the validation features")
        held_targets = (
            as_tensor(validation[1], "the validation targets")
            if classes is None
            else _places_among(classes, validation[1])
        )
    with showing("fit", progress):
        network, report = ops._fit(
            features,
            targets,
            hidden=None if hidden is None else as_widths(hidden),
            activation=activation,
            output=output,
            initialization=initialization,
            feature_names=names,
            categories=as_categories(features, names, categories),
            fill_missing=fill_missing,
            sample_weight=None
            if sample_weight is None
            else as_tensor(sample_weight, "sample_weight"),
            class_weight=_by_class(class_weight, classes),
            balance_classes=class_weight == "balanced",
            groups=None if groups is None else number_labels(groups, "groups")[1],
            class_names=[] if classes is None else [str(label) for label in classes],
            loss=loss,
            optimizer=optimizer,
            epochs=500 if epochs is None else epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            validation_fraction=validation_fraction,
            validation_features=held_features,
            validation_targets=held_targets,
            patience=patience,
            narrow_gradually=narrow_gradually,
            auto_scale=auto_scale,
            weight_decay=weight_decay,
            tune=tune,
            seed=seed,
        )
    return Model(network, classes, report)
