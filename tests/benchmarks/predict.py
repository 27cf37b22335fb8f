"""Times prediction beside scikit-learn's MLP of the same shape."""

import functools
import warnings

import numpy as np
from data import synthetic
from sklearn.neural_network import MLPClassifier
from threadpoolctl import ThreadpoolController
from timing import median_seconds

import losskit.sklearn

SHAPES = [(30, 64, 2), (8, 32, 5), (200, 128, 128, 10)]


def measure(widths, rows, dtype):
    features, labels = (each.numpy() for each in synthetic(max(rows, 1000), widths))
    features = features.astype(dtype)
    some = features[:1000], labels[:1000]
    ours = losskit.sklearn.MLPClassifier("ce", widths[1:-1], epochs=5, tune=False).fit(*some)
    # ReLU is the faster of its activations; ours has tanh.
    peer = MLPClassifier(widths[1:-1], max_iter=5).fit(*some)
    batch = features[:rows]
    contenders = {
        "model": functools.partial(ours.model_.predict, batch),
        "estimator": functools.partial(ours.predict, batch),
        "sklearn": functools.partial(peer.predict, batch),
    }
    times = median_seconds(contenders, rounds=7, settles=True)
    with ThreadpoolController().limit(limits=1, user_api="blas"):
        alone = median_seconds({"sklearn": contenders["sklearn"]}, rounds=7)
    return times["model"], times["estimator"], min(times["sklearn"], alone["sklearn"])


def main():
    warnings.simplefilter("ignore")
    print("Times are in milliseconds, with losskit's lead in brackets.\n")
    print("| layers | rows | type | `Model.predict` | estimator | scikit-learn |")
    print("| --- " * 6 + "|")
    for widths in SHAPES:
        for rows, dtype in (1, np.float64), (500_000, np.float64), (500_000, np.float32):
            *ours, peer = measure(widths, rows, dtype)
            cells = ["-".join(map(str, widths)), f"{rows:,}", dtype.__name__]
            cells += [*(f"{1e3 * t:.3g} ({peer / t:.1f}×)" for t in ours), f"{1e3 * peer:.3g}"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
