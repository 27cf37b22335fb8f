"""Compares losses and architectures over many trained networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from losskit._data import (
    Categories,
    Data,
    Hidden,
    as_categories,
    as_tensor,
    as_widths,
    column_names,
    holds_labels,
    number_labels,
)
from losskit._distributed import share
from losskit._library import ops
from losskit._progress import Progress, showing


@dataclass(frozen=True, repr=False)
class StudyResult:
    """What `study` found.

    Attributes:
        rows: A dict for each loss and architecture, in the order given. It has ``loss``,
            ``hidden``, ``error`` (the fraction misclassified, or the root mean square error),
            ``std``, ``epoch``, ``p_value`` (for the difference from the best row) and ``failed``;
            and as arrays ``errors``, ``training_loss_curve``, ``validation_error_curve`` and
            ``test_error_curve``.
        best: The row with the lowest error.
    """

    rows: list[dict[str, Any]]
    best: dict[str, Any]

    def __repr__(self) -> str:
        width = max(len(row["loss"]) for row in self.rows) + 4
        lines = [f"{'loss':{width}}{'hidden':14}{'error':>10}{'std':>10}{'epoch':>7}{'p':>7}"]
        lines += [
            f"{row['loss']:{width}}{row['hidden']!s:14}{row['error']:10.4g}{row['std']:10.3g}"
            f"{row['epoch']:7}{'best' if row is self.best else format(row['p_value'], '.3f'):>7}"
            for row in self.rows
        ]
        return "\n".join(lines)


def study(
    X: Data,
    y: Data,
    losses: Sequence[str],
    hidden: Sequence[Hidden],
    *,
    protocol: str = "holdout",
    repeats: int = 100,
    epochs: int | None = None,
    seed: int = 0,
    groups: Data | None = None,
    train_fraction: float = 0.5,
    activation: str = "tanh",
    output: str | None = None,
    initialization: str | None = None,
    optimizer: str = "adaptive",
    narrow_gradually: bool = True,
    auto_scale: bool = True,
    categories: Categories | None = None,
    fill_missing: bool = False,
    distributed: bool = True,
    progress: Progress = None,
) -> StudyResult:
    """Trains every loss with every architecture on many random splits, and compares test errors.

    Other Python threads run meanwhile, and Ctrl-C stops it.

    Args:
        X: Raw features ``[N, features]``: a tensor, an array or a DataFrame.
        y: Labels ``[N]`` (integers or strings), or floating-point regression targets ``[N]`` or
            ``[N, outputs]``.
        losses: Loss specs, such as ``"mse"``, ``"ce"`` and ``"exp:tau=0.1"``.
        hidden: The architectures. Each is a width, or the widths of several hidden layers.
        protocol: ``"holdout"`` has training, validation and test rows. ``"swap"`` trains on each
            half and tests on the other, and picks the epoch by test error.
        repeats: The number of splits.
        epochs: By default 1000 for holdout and 200 for swap.
        seed: Of the splits and the initial weights.
        groups: A value per row. Rows with the same value stay in one part of every split.
        train_fraction: For holdout. Validation and test share the other rows equally.
        activation: ``"tanh"``, ``"sigmoid"``, ``"relu"`` or ``"gelu"``.
        output: ``"softmax"``, ``"sigmoid"`` or ``"tanh"`` for classes, ``"linear"`` for
            regression. By default the one that suits `y` and the loss.
        initialization: ``"scaled"``, ``"small"`` or ``"nguyen_widrow"``.
        optimizer: ``"adaptive"``, ``"lbfgs"`` or ``"levenberg_marquardt"``.
        narrow_gradually: Whether a loss that is flat far from zero may start wide.
        auto_scale: For regression, whether a loss's scale follows that of the residuals.
        categories: For text features, which `X` holds as codes 0, 1, ...: by column name or place,
            the names that the codes stand for.
        fill_missing: Takes NaN in `X` for a missing value, and fills in the training rows' mean.
        distributed: Under ``torchrun``, or with a process group, shares the networks among the
            ranks. All must make the same call, and all get the result of a single process.
        progress: Whether to show a bar (by default, in a terminal or notebook), or a function of
            the fraction done.
    """
    specs = [losses] if isinstance(losses, str) else list(losses)
    architectures = [as_widths(each) for each in ([hidden] if isinstance(hidden, int) else hidden)]
    features = as_tensor(X, "X")
    targets = number_labels(y, "y")[1] if holds_labels(y, output) else as_tensor(y, "y")
    arguments = features, targets, specs, architectures
    options = {
        "protocol": protocol,
        "repeats": repeats,
        "epochs": epochs,
        "seed": seed,
        "groups": None if groups is None else number_labels(groups, "groups")[1],
        "train_fraction": train_fraction,
        "activation": activation,
        "output": output,
        "initialization": initialization,
        "optimizer": optimizer,
        "narrow_gradually": narrow_gradually,
        "auto_scale": auto_scale,
        "categories": as_categories(features, column_names(X), categories),
        "fill_missing": fill_missing,
    }
    rank, ranks = share([*arguments, *options.values()]) if distributed else (0, 1)
    with showing("study", progress if rank == 0 else False):
        columns = ops.study(*arguments, **options, rank=rank, ranks=ranks)
    rows: list[dict[str, Any]] = [
        {"loss": loss, "hidden": widths} for loss, widths in product(specs, architectures)
    ]
    for name, column in columns.items():
        if column.dim() > 0:
            values = column.tolist() if column.dim() == 1 else column.numpy()
            for row, value in zip(rows, values, strict=True):
                row[name] = value
    return StudyResult(rows, rows[int(columns["best"])])
