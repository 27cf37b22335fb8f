"""The default regression beside "mse", on real tails and on wrong targets. Needs pandas."""

import argparse
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import losskit


def synthetic(random, rows=2000):
    """Clean targets of awkward shapes."""
    X = random.normal(size=(rows, 4))
    mean = np.exp(0.5 * X[:, 0] - 0.3 * X[:, 1])
    noise = random.normal(size=rows)
    line = random.uniform(-3, 3, (rows, 1))
    return {
        "lognormal": (X, mean * np.exp(noise)),
        "lognormal, added": (X, mean + np.exp(1.5 * noise)),
        "counts": (X, random.poisson(0.7 * mean).astype(float)),
        "claims": (X, (random.random(rows) < 0.1 * mean) * random.lognormal(7, 1, rows)),
        "rare flag": (X, (random.random(rows) < 0.05 * mean).astype(float)),
        "narrow peak": (line, 5 * np.exp(-((line[:, 0] / 0.1) ** 2)) + 0.05 * noise),
        "Student's t": (X, 3 + mean + 0.3 * random.standard_t(2.5, rows)),
    }


def real(folder):
    for path in sorted(folder.glob("tables/*.csv")):
        table = pd.read_csv(path)
        if table.columns[-1] == "target":
            X = pd.get_dummies(table.iloc[:, :-1], dtype=float).to_numpy(float)
            yield path.stem, (X, table["target"].to_numpy(float))


def throw_off(y, random, upwards):
    """15% of the targets, by 3 to 8 deviations."""
    signs = np.where(random.random(len(y)) < upwards, 1, -1)
    return y + (random.random(len(y)) < 0.15) * signs * random.uniform(3, 8, len(y)) * y.std()


def measure(X, y, seed):
    random = np.random.default_rng(seed)
    test, train = np.split(random.permutation(len(y)), [len(y) // 4])

    def fit(targets, loss="auto"):
        model = losskit.fit(X[train], targets, loss, fill_missing=True, seed=seed)
        return model, np.sqrt(np.mean((model.predict(X[test]) - y[test]) ** 2))

    (model, clean), (_, usual) = fit(y[train]), fit(y[train], "mse")
    errors = [clean, *(fit(throw_off(y[train], random, share))[1] for share in (0.5, 1))]
    return [model.predict(X[train]).mean() / y[train].mean(), *(e / usual for e in errors)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    print('Errors are test RMSEs over that of "mse" on clean targets.\n')
    print("| target | mean prediction over mean target | clean | thrown both ways | thrown up |")
    print("| --- " * 5 + "|")
    rows = []
    for name, (X, y) in [*synthetic(np.random.default_rng(0)).items(), *real(options.data)]:
        rows.append(np.mean([measure(X, y, seed) for seed in range(options.splits)], 0))
        print(f"| {name} |", " | ".join(f"{x:.2f}" for x in rows[-1]), "|", flush=True)
    means = (statistics.geometric_mean(np.maximum(c, 1e-3)) for c in zip(*rows, strict=True))
    print("| geometric mean |", " | ".join(f"{x:.2f}" for x in means), "|")


if __name__ == "__main__":
    main()
