"""Draws the README's picture: python outliers.py picture.png"""

import sys

import numpy as np

import losskit
from losskit import plot


def main(path: str) -> None:
    random = np.random.default_rng(0)
    X = random.uniform(-3, 3, (300, 1))
    y = np.sin(1.5 * X[:, 0]) + random.normal(0, 0.12, 300)
    y += (random.random(300) < 0.25) * random.uniform(1.5, 7, 300)

    chosen, usual = losskit.fit(X, y), losskit.fit(X, y, "mse")
    figure = plot.fit_with_outliers(chosen, X, y, compare=usual)
    figure.set_size_inches(7.5, 3.8)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "outliers.png")
