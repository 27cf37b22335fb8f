"""Times one fit beside scikit-learn's MLP and beside losskit's own autograd engine."""

import functools
import warnings

import torch
from data import synthetic
from sklearn.neural_network import MLPClassifier
from threadpoolctl import ThreadpoolController
from timing import load_benchmark_ops, median_seconds

AUTOMATIC, AUTOGRAD = 0, 1

# Rows, the widths of the layers, and epochs.
WORKLOADS = [
    (178, (13, 3, 3), 200),
    (569, (30, 4, 1), 200),
    (990, (10, 20, 11), 200),
    (990, (10, 100, 11), 200),
    (4601, (57, 6, 1), 200),
    (100000, (20, 16, 3), 10),
    (20000, (64, 128, 128, 10), 10),
    (10000, (256, 512, 512, 10), 5),
]


def measure(rows, widths, epochs, solver):
    features, labels = synthetic(rows, widths)
    peer = MLPClassifier(
        widths[1:-1],
        activation="tanh",
        solver=solver,
        alpha=0,
        max_iter=epochs,
        tol=0,
        n_iter_no_change=epochs,
        random_state=0,
    )
    # L-BFGS may converge sooner; then both sides get the iterations that it took.
    epochs = peer.fit(features.numpy(), labels.numpy()).n_iter_
    ours = functools.partial(
        torch.ops.losskit_benchmark.fit, features, labels, widths, solver == "adam", epochs
    )

    def in_sklearn(threads):
        with pools.limit(limits=threads, user_api="blas"):
            peer.fit(features.numpy(), labels.numpy())

    pools = ThreadpoolController()
    contenders = {
        "losskit": functools.partial(ours, AUTOMATIC),
        "autograd": functools.partial(ours, AUTOGRAD),
        "sklearn": functools.partial(in_sklearn, torch.get_num_threads()),
        "one thread": functools.partial(in_sklearn, 1),
    }
    times = median_seconds(contenders, rounds=3, seconds_per_round=0.3)
    times["sklearn"] = min(times["sklearn"], times.pop("one thread"))
    return epochs, times, f"{ours(AUTOMATIC):.3f} / {peer.loss_:.3f}"


def main():
    load_benchmark_ops()
    warnings.simplefilter("ignore")
    print("Times are in milliseconds, with losskit's lead in brackets.\n")
    print("| rows, layers | optimiser, epochs | losskit | autograd engine | scikit-learn", end="")
    print(" | final loss, losskit / scikit-learn |\n" + "| --- " * 6 + "|")
    for solver in "adam", "lbfgs":
        for rows, widths, epochs in WORKLOADS:
            epochs_run, times, losses = measure(rows, widths, epochs, solver)
            ours, *peers = times.values()
            cells = [f"{rows}, {'-'.join(map(str, widths))}", f"{solver}, {epochs_run}"]
            cells += [f"{1e3 * ours:.1f}", *(f"{1e3 * t:.1f} ({t / ours:.1f}×)" for t in peers)]
            print("|", " | ".join(cells), "|", losses, "|", flush=True)


if __name__ == "__main__":
    main()
