"""What `losskit compare` finds: a ranking, and the winner's result on rows kept out of it."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import losskit
from losskit._data import number_labels
from losskit._library import ops
from losskit_cli.data import TrainingData

REPORT_FORMAT = 1
HELD_OUT = 0.2
SIGNIFICANCE = 0.05
FIGURES = ("loss", "hidden", "error", "std", "epoch", "p_value", "failed")


def _judge(data: TrainingData, used: NDArray[np.bool_], predicted: NDArray[Any]) -> dict[str, Any]:
    """The baseline's error on the rows of the study, and the winner's figures on the others."""
    seen, truth = data.targets[used], data.targets[~used]
    if not data.classifies:
        errors = predicted - truth
        figures = {
            "error": np.sqrt(np.mean(errors**2)),
            "median_absolute_error": np.median(np.abs(errors)),
        }
        return {"baseline": seen.std(), "held_out": {"rows": len(truth), **figures}}
    classes = np.unique(data.targets)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (classes.searchsorted(truth), classes.searchsorted(predicted)), 1)
    totals = confusion.sum(1)
    return {
        "baseline": 1 - np.unique(seen, return_counts=True)[1].max() / len(seen),
        "held_out": {
            "rows": len(truth),
            "error": np.mean(predicted != truth),
            "balanced_error": 1 - np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0]),
            "classes": [str(label) for label in classes],
            "confusion": confusion.tolist(),
        },
    }


def compare(data: TrainingData, options: Namespace) -> dict[str, Any]:
    """As the JSON report holds it."""
    rows = len(data.targets)
    labels = number_labels(data.targets, "the target")[1] if data.classifies else None
    groups = None if data.groups is None else number_labels(data.groups, "--group")[1]
    used = np.ones(rows, bool)
    used[ops._hold_out(rows, labels, groups, HELD_OUT, options.seed).numpy()] = False
    features, targets = data.features[used], data.targets[used]
    repeats = max(3, min(30, 300_000 // rows)) if options.repeats is None else options.repeats
    shared: dict[str, Any] = {
        "optimizer": "lbfgs",
        "initialization": "scaled",
        "seed": options.seed,
    }
    shared |= {"categories": data.categories, "fill_missing": data.fill_missing}
    result = losskit.study(
        features,
        targets,
        options.losses or ops._candidate_losses(data.classifies),
        options.hidden,
        repeats=repeats,
        epochs=options.epochs,
        groups=None if data.groups is None else data.groups[used],
        progress=True,
        **shared,
    )
    best = result.best
    winner = losskit.fit(
        features, targets, best["loss"], best["hidden"], epochs=best["epoch"], tune=False, **shared
    )
    ranking = [
        {name: row[name] for name in FIGURES}
        | {"significantly_worse": row["p_value"] < SIGNIFICANCE}
        for row in sorted(
            result.rows, key=lambda row: (row is not best, np.isnan(row["error"]), row["error"])
        )
    ]
    return {
        "losskit_report": REPORT_FORMAT,
        "file": options.file.name,
        "summary": data.summary,
        "target": data.target_name,
        "task": "classification" if data.classifies else "regression",
        "repeats": repeats,
        "seed": options.seed,
        "rows": ranking,
        **_judge(data, used, winner.predict(data.features[~used])),
    }
