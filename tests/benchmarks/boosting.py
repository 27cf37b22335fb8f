"""The default fit beside CatBoost and LightGBM, on real tables, clean and dirty.

Needs pandas, catboost and lightgbm. The peers are told when the data is dirty; losskit is not.
"""

import argparse
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from tails import throw_off

import losskit

FLIPPED = 0.25


def read_table(path):
    """Text becomes codes, with the categories by place."""
    table = pd.read_csv(path)
    features, categories = table.iloc[:, :-1].copy(), {}
    for place, name in enumerate(features):
        if not pd.api.types.is_numeric_dtype(features[name]):
            features[name], texts = pd.factorize(features[name].fillna(""), sort=True)
            categories[place] = list(texts)
    y = table.iloc[:, -1]
    targets = y.to_numpy(float) if y.name == "target" else pd.factorize(y, sort=True)[0]
    return features.set_axis(range(features.shape[1]), axis=1), targets, categories


def spoil(y, random):
    if y.dtype == float:
        return throw_off(y, random, upwards=0.5)
    shifts = (random.random(len(y)) < FLIPPED) * random.integers(1, y.max() + 1, len(y))
    return (y + shifts) % (y.max() + 1)


def in_losskit(X, y, categories, dirty, seed):
    return losskit.fit(X, y, categories=categories, fill_missing=True, seed=seed)


def in_catboost(X, y, categories, dirty, seed):
    options = {"cat_features": list(categories), "random_seed": seed, "verbose": False}
    options["allow_writing_files"] = False
    if y.dtype == float:
        model = catboost.CatBoostRegressor(loss_function="MAE" if dirty else "RMSE", **options)
    else:
        model = catboost.CatBoostClassifier(**options)
    if not dirty:
        return model.fit(X, y)
    held = np.arange(len(y)) % 5 == 0
    return model.fit(X[~held], y[~held], eval_set=(X[held], y[held]), early_stopping_rounds=100)


def in_lightgbm(X, y, categories, dirty, seed):
    if y.dtype == float:
        model = lightgbm.LGBMRegressor(objective="l1" if dirty else "l2")
    else:
        model = lightgbm.LGBMClassifier()
    model.set_params(random_state=seed, verbose=-1)
    return model.fit(X, y, categorical_feature=list(categories))


def measure(table, dirty, seed):
    """The test error and the seconds of each trainer."""
    X, y, categories = table
    random = np.random.default_rng(seed)
    test, train = np.split(random.permutation(len(y)), [len(y) // 4])
    targets = spoil(y[train], random) if dirty else y[train]
    for trainer in in_losskit, in_catboost, in_lightgbm:
        start = time.perf_counter()
        model = trainer(X.iloc[train], targets, categories, dirty, seed)
        seconds = time.perf_counter() - start
        predicted = model.predict(X.iloc[test]).reshape(-1)
        if y.dtype == float:
            yield np.sqrt(np.mean((predicted - y[test]) ** 2)), seconds
        else:
            yield np.mean(predicted != y[test]), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    print("Errors and seconds are over CatBoost's.\n")
    print("| table | clean | LightGBM | seconds | dirty | LightGBM | seconds |")
    print("| --- " * 7 + "|")

    def print_row(name, figures):
        print(f"| {name} |", " | ".join(f"{x:.2f}" for x in figures), "|", flush=True)

    rows = {"classes": [], "values": []}
    for path in sorted(options.data.glob("tables/*.csv")):
        table, row = read_table(path), []
        for dirty in False, True:
            runs = [list(measure(table, dirty, seed)) for seed in range(options.splits)]
            ours, peer, other = np.mean(runs, 0)
            row += [ours[0] / peer[0], other[0] / peer[0], ours[1] / peer[1]]
        rows["values" if table[1].dtype == float else "classes"].append(row)
        print_row(path.stem, row)
    for task, figures in rows.items():
        print_row(f"geometric mean, {task}", np.exp(np.log(figures).mean(0)))


if __name__ == "__main__":
    main()
