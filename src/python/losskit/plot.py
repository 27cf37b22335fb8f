"""Pictures, with matplotlib. They need the extra ``losskit[plot]``. Each returns its figure."""

# ruff: noqa: E402

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from losskit import functional as F
from losskit._data import Data, as_array
from losskit._library import ops, require
from losskit.model import Model
from losskit.studies import StudyResult

require("plot", "matplotlib")

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


def _panels(*titles: str) -> tuple[Figure, Any]:
    size = (max(4 * len(titles), 7), 3.6)
    figure, axes = plt.subplots(1, len(titles), figsize=size, layout="constrained", squeeze=False)
    for panel, title in zip(axes[0], titles, strict=True):
        panel.set_title(title)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes[0]


def _curves_of(spec: str, r: torch.Tensor) -> list[torch.Tensor]:
    """r, ρ, ψ and ω. A loss of probabilities is taken with two classes, and y = 1 - |r|."""
    of_probabilities, per_sample, outputs = ops._traits(spec.partition(":")[0].strip())
    if of_probabilities:
        r = r[(r.abs() < 0.99)].requires_grad_()
        logits, output = torch.logit(r.abs())[:, None], "softmax" if per_sample else "sigmoid"
        logits = torch.cat([0 * logits, logits], 1) if per_sample else logits
        labels = torch.zeros(len(r), dtype=torch.long)
        value = F.classification_loss(logits, labels, spec, output, reduction="none").flatten()
    else:
        r = r.clone().requires_grad_()
        y = torch.nn.functional.pad(r[:, None], (0, outputs - 1))
        # A pooled loss has no terms, and so each residual gets a call of its own.
        value = torch.vmap(lambda row: F.loss(row, 0 * row, spec))(y[:, None])
    (influence,) = torch.autograd.grad(value.sum(), r)
    return [each.detach() for each in (r, value - value.min(), influence, influence / r)]


def curves(specs: Sequence[str], limit: float = 5) -> Figure:
    """The loss ρ, the influence ψ and the weight ω of each spec, for residuals within ±`limit`.

    Each loss is shifted to be 0 at a perfect fit.
    """
    figure, panels = _panels("loss ρ(r)", "influence ψ(r)", "weight ω(r)")
    residuals = torch.linspace(-limit, limit, 800, dtype=torch.float64)
    for spec in [specs] if isinstance(specs, str) else specs:
        r, *values = _curves_of(spec, residuals)
        for panel, value in zip(panels, values, strict=True):
            panel.plot(r, value, label=spec)
    for panel in panels:
        panel.set_xlabel("residual r")
        # A curve that shoots up, such as L1's weight, would flatten all the others.
        heights = [np.abs(line.get_ydata()) for line in panel.lines]
        top = 1.1 * max(min(each.max(), 3 * np.quantile(each, 0.7)) for each in heights)
        panel.set_ylim(-top if panel is panels[1] else -0.03 * top, top)
    figure.legend(handles=panels[0].lines, loc="outside right center", frameon=False)
    return figure


def learning_curves(source: StudyResult | Model) -> Figure:
    """A study's mean test error for each row, or a model's losses, against the epoch."""
    if isinstance(source, StudyResult):
        figure, (panel,) = _panels("mean test error; dots mark the epoch reported")
        for row in source.rows:
            curve = row["test_error_curve"]
            (line,) = panel.plot(
                np.arange(len(curve)) + 1, curve, label=f"{row['loss']} {row['hidden']}"
            )
            panel.plot(row["epoch"], row["error"], "o", color=line.get_color())
    else:
        if not source.report:
            raise ValueError(
                "a loaded model has no learning curves; plot the one that fit returned"
            )
        figure, (panel,) = _panels(source.report["loss"])
        for name in "training_loss", "validation_loss":
            if not np.isnan(curve := source.report[name]).all():
                panel.plot(np.arange(len(curve)) + 1, curve, label=name.replace("_", " "))
    panel.set(xlabel="epoch", xscale="log", yscale="log")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def error_against_tau(result: StudyResult) -> Figure:
    """A study's E_Exp rows against τ, with their standard errors. Other losses are level lines."""
    by_architecture = defaultdict(list)
    others = []
    for row in result.rows:
        if found := re.fullmatch(r"(?:log_)?exp: *tau *= *([^,]+).*", row["loss"]):
            error_of_mean = row["std"] / len(row["errors"]) ** 0.5
            by_architecture[str(row["hidden"])].append(
                (float(found[1]), row["error"], error_of_mean)
            )
        else:
            others.append(row)
    if not by_architecture:
        raise ValueError("the study has no loss of the form 'exp:tau=...'")
    figure, (panel,) = _panels("test error of E_Exp")
    taus = sorted({point[0] for points in by_architecture.values() for point in points})
    # In the order of 1/τ, the loss passes smoothly from Z-EDM through MSE to cross-entropy.
    taus.sort(key=lambda tau: 1 / tau)
    for hidden, points in by_architecture.items():
        x, error, spread = zip(
            *sorted((taus.index(tau), *rest) for tau, *rest in points), strict=True
        )
        panel.errorbar(x, error, spread, marker="o", capsize=3, label=f"E_Exp {hidden}")
    for place, row in enumerate(others, len(by_architecture)):
        label = f"{row['loss']} {row['hidden']}"
        panel.axhline(row["error"], color=f"C{place}", linestyle="--", label=label)
    panel.set_xticks(range(len(taus)), [f"{tau:g}" for tau in taus])
    panel.set_xlabel("τ, from playing down badly fitted rows to stressing them")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def fit_with_outliers(model: Model, X: Data, y: Data, compare: Model | None = None) -> Figure:
    """A regressor on the rows that it was trained on, with those of weight below 0.1 marked.

    With one feature it shows the curve, and otherwise targets against predictions. `compare` is a
    second model to draw.
    """
    features, targets = as_array(X), as_array(y).reshape(-1)
    weights = model.report.get("row_weights", ())
    if model.classes is not None or len(weights) != len(targets):
        raise ValueError("this needs a regressor of one target from fit, and its training rows")
    figure, (panel,) = _panels("")
    is_curve = features.shape[1] == 1
    x = features[:, 0] if is_curve else model.predict(features)
    outlier = weights < 0.1
    panel.scatter(x[~outlier], targets[~outlier], s=9, color="0.6", label="rows")
    panel.scatter(
        x[outlier], targets[outlier], s=22, color="C3", marker="x", label="treated as outliers"
    )
    grid = np.linspace(x.min(), x.max(), 400)
    for each, color in (compare, "C1"), (model, "C0"):
        if each is not None and (is_curve or each is model):
            line = each.predict(grid[:, None]) if is_curve else grid
            panel.plot(grid, line, color=color, linewidth=2, label=each.report.get("loss", "model"))
    panel.set(xlabel=model.feature_names[0] if is_curve else "prediction", ylabel="target")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
