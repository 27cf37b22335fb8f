"""Summarises the CSV of losses.py as the tables and the chart of docs/performance.md."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

LARGE = 500_000


def geometric_mean(values):
    return np.exp(np.log(values.dropna()).mean())


def read(path):
    cells = pd.read_csv(path)
    cells["elements"] = [np.prod(list(map(int, shape.split("x")))) for shape in cells["shape"]]
    cells["lead"] = cells[["eager", "compile"]].min(axis=1) / cells["functional"]
    cells["at_limit"] = cells["functional"] <= 1.2 * cells["memory"]
    return cells


def print_table(table):
    print(f"| {table.index.name} |", " | ".join(table.columns), "|")
    print("| --- " * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(f"| {name} |", " | ".join("" if pd.isna(x) else f"{x:.1f}" for x in row), "|")
    print()


def print_targets(cells):
    large = cells[cells["elements"] >= LARGE]
    short = large[(large["lead"] < 2) & ~large["at_limit"]]
    float32 = cells[~cells["variant"].isin(["bfloat16", "float64"])]
    print(f"{len(cells)} cells; float32 geometric mean {geometric_mean(float32['lead']):.2f}")
    print(f"{len(short)} of {len(large)} large cells are below 2× and not at the memory limit:")
    print(short.groupby("variant", sort=False).size().to_dict())
    print("The slowest cells:")
    print(cells.nsmallest(12, "lead")[["loss", "variant", "shape", "lead", "at_limit"]].round(2))


def print_interfaces(cells):
    tiny = cells[cells["elements"] < 1000]
    columns = ["functional", "ops", "nn", "torch_mse", "cpp", "torch_cpp"]
    print_table(tiny.groupby("variant", sort=False)[columns].agg(geometric_mean))


def draw(cells, path):
    order = cells.groupby("loss")["lead"].agg(geometric_mean).sort_values().index
    figure, panel = plt.subplots(figsize=(7.5, 6), layout="constrained")
    places = cells["loss"].map(order.get_loc)
    large = cells["elements"] >= LARGE
    for chosen, shift, label in (
        (~large, 0.14, "smaller"),
        (large, -0.14, "500,000 elements or more"),
    ):
        panel.scatter(cells["lead"][chosen], places[chosen] + shift, s=12, alpha=0.6, label=label)
    panel.axvline(1, color="0.3", linewidth=1)
    panel.set_xscale("log")
    panel.set_xticks([1, 2, 4, 8, 16], ["1×", "2×", "4×", "8×", "16×"])
    panel.minorticks_off()
    panel.set_yticks(range(len(order)), order)
    panel.set_xlabel("lead over the faster of torch eager and torch.compile; a dot per cell")
    panel.grid(alpha=0.25)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", help="the CSV")
    parser.add_argument("chart", help="the picture to write")
    options = parser.parse_args()
    cells = read(options.results)
    plain = cells[cells["variant"] == "plain"]
    by_shape = plain.pivot_table("lead", "loss", "shape", sort=False)
    by_shape.loc["geometric mean"] = by_shape.agg(geometric_mean)
    print_table(by_shape)
    others = cells[cells["variant"] != "plain"]
    print_table(others.pivot_table("lead", "variant", "shape", geometric_mean, sort=False))
    print_interfaces(cells)
    print_targets(cells)
    draw(cells, options.chart)


if __name__ == "__main__":
    main()
