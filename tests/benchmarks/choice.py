"""fit with its defaults beside scikit-learn's MLP, on clean and on corrupted training data."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import losskit

FLIPPED, OUTLIERS = 0.3, 0.2


def read_sets(folder):
    """Each as features and targets. Regression targets are floats."""
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (500, 1))
    sets = {"power": (x, np.abs(x[:, 0]) ** (2 / 3) + random.normal(0, 0.1, 500))}
    for path in [*sorted(folder.glob("*.csv")), *sorted(folder.glob("more/*.csv"))]:
        table = np.loadtxt(path, str, delimiter=",", comments=None)
        targets = table[1:, -1].astype(float if table[0, -1] == "target" else str)
        sets[path.stem] = table[1:, :-1].astype(float), targets
    return sets


def corrupt(y, random):
    """Flips labels to another class, or moves targets 5 to 20 deviations, most of them upwards."""
    y, regression = y.copy(), y.dtype == float
    rows = random.permutation(len(y))[: round(len(y) * (OUTLIERS if regression else FLIPPED))]
    if regression:
        signs = random.choice([-1, 1], len(rows), p=[0.25, 0.75])
        y[rows] = np.median(y) + signs * random.uniform(5, 20, len(rows)) * y.std()
    else:
        classes, places = np.unique(y, return_inverse=True)
        y[rows] = classes[
            (places[rows] + random.integers(1, len(classes), len(rows))) % len(classes)
        ]
    return y


def in_sklearn(early_stopping):
    def train(X, y, seed):
        kind = MLPRegressor if y.dtype == float else MLPClassifier
        network = kind(early_stopping=early_stopping, random_state=seed)
        with threadpool_limits(1, "blas"):  # faster than two at these sizes
            return make_pipeline(StandardScaler(), network).fit(X, y)

    return train


TRAINERS = {
    "losskit": lambda X, y, seed: losskit.fit(X, y, seed=seed),
    "sklearn": in_sklearn(False),
    "stopped": in_sklearn(True),
}


def measure(train, X, y, seeds):
    """The mean test error after clean and after corrupted training, and the seconds of a fit."""
    results = []
    for seed in seeds:
        strata = None if y.dtype == float else y
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, random_state=seed, stratify=strata
        )
        errors, start = [], time.perf_counter()
        for targets in y_train, corrupt(y_train, np.random.default_rng(seed)):
            predicted = train(X_train, targets, seed).predict(X_test)
            if y.dtype == float:
                errors.append(np.sqrt(np.mean((predicted - y_test) ** 2)))
            else:
                errors.append(100 * np.mean(predicted != y_test))
        results.append([*errors, (time.perf_counter() - start) / 2])
    return np.mean(results, 0)


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3g}" for c in cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    print("scikit-learn's figures are the better of those with and without early stopping.\n")
    print_row("set", "clean", "scikit-learn", "corrupted", "scikit-learn", "seconds", "in its fits")
    print_row(*7 * ["---"])
    classification = []
    for name, (X, y) in read_sets(options.data).items():
        ours, plain, stopped = (
            measure(each, X, y, range(options.splits)) for each in TRAINERS.values()
        )
        theirs = np.minimum(plain, stopped)
        row = [ours[0], theirs[0], ours[1], theirs[1], ours[2], ours[2] / plain[2]]
        print_row(name, *row)
        if y.dtype != float:
            classification.append(row)
    print_row("mean of classification", *np.mean(classification, 0))


if __name__ == "__main__":
    main()
