"""scikit-learn estimators. They need the extra ``losskit[sklearn]``."""

# ruff: noqa: E402
# mypy: disable-error-code="misc"

import os
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from losskit._data import FLOATS, Data, Hidden
from losskit._library import require
from losskit.training import fit

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data


class _Estimator(BaseEstimator):
    """What both estimators share.

    Attributes:
        model_: The trained `losskit.Model`. Its ``report`` has the runners-up and the row weights.
        loss_: The loss that was chosen or given, as a spec.
    """

    def __init__(
        self,
        loss: str = "auto",
        hidden: Hidden | None = None,
        *,
        activation: str | None = None,
        optimizer: str = "automatic",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        validation_fraction: float = 0,
        weight_decay: float | None = None,
        tune: bool = True,
        random_state: Any = None,
    ) -> None:
        self.loss = loss
        self.hidden = hidden
        self.activation = activation
        self.optimizer = optimizer
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.weight_decay = weight_decay
        self.tune = tune
        self.random_state = random_state

    def save_torchscript(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that stock LibTorch runs, with its scaling and names."""
        check_is_fitted(self)
        self.model_.save(path)

    def to_module(self) -> torch.nn.Module:
        """As `losskit.Model.to_module`."""
        check_is_fitted(self)
        return self.model_.to_module()

    def _fit(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        sample_weight: NDArray[Any] | None,
        groups: Data | None,
    ) -> None:
        options = self.get_params()
        seed = check_random_state(options.pop("random_state")).randint(2**31)
        names = list(getattr(self, "feature_names_in_", ()))
        self.model_ = fit(
            X,
            y,
            **options,
            sample_weight=sample_weight,
            groups=groups,
            feature_names=names,
            seed=seed,
            progress=False,
        )
        self.loss_: str = self.model_.report["loss"]

    def _checked(self, X: Data) -> NDArray[Any]:
        # validate_data takes longer than predicting a row, and has nothing to do for such an array.
        is_ready = (
            type(X) is np.ndarray
            and X.dtype in FLOATS
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X) > 0
            and hasattr(self, "model_")
            and not hasattr(self, "feature_names_in_")
        )
        if not is_ready:
            check_is_fitted(self, "model_")
            # The model itself refuses NaN and infinity.
            X = validate_data(self, X, dtype=FLOATS, ensure_all_finite=False, reset=False)
        return np.asarray(X)


class MLPClassifier(ClassifierMixin, _Estimator):
    """A multilayer perceptron that chooses its own loss. It needs no scaler before it.

    The arguments are those of `losskit.fit`, with ``random_state`` for its ``seed``, and
    ``class_weight`` (a dict or ``"balanced"``).
    """

    def __init__(
        self,
        loss: str = "auto",
        hidden: Hidden | None = None,
        *,
        activation: str | None = None,
        optimizer: str = "automatic",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        validation_fraction: float = 0,
        weight_decay: float | None = None,
        tune: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            loss,
            hidden,
            activation=activation,
            optimizer=optimizer,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            validation_fraction=validation_fraction,
            weight_decay=weight_decay,
            tune=tune,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(
        self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None
    ) -> "MLPClassifier":
        features, labels = validate_data(self, X, y, dtype=FLOATS, ensure_min_samples=2)
        check_classification_targets(labels)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, features)
        self.classes_ = np.unique(labels)
        self._fit(
            features, labels.astype(int) if labels.dtype.kind == "f" else labels, weights, groups
        )
        return self

    def predict_proba(self, X: Data) -> NDArray[Any]:
        """``[N, classes]``, each row non-negative and summing to 1, whatever the loss."""
        features = self._checked(X)
        return self.model_._in_float64(features)

    def predict(self, X: Data) -> NDArray[Any]:
        features = self._checked(X)
        return self.model_.predict(features).astype(self.classes_.dtype, copy=False)  # type: ignore[no-any-return]


class MLPRegressor(RegressorMixin, _Estimator):
    """A multilayer perceptron that chooses its own loss, for one or several targets in any units.

    The arguments are those of `losskit.fit`, with ``random_state`` for its ``seed``.
    """

    def fit(
        self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None
    ) -> "MLPRegressor":
        features, targets = validate_data(
            self, X, y, dtype=FLOATS, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, features)
        self._target_shape = targets.shape[1:]
        self._fit(features, targets.astype(np.float64), weights, groups)
        return self

    def predict(self, X: Data) -> NDArray[Any]:
        features = self._checked(X)
        return self.model_._in_float64(features).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
