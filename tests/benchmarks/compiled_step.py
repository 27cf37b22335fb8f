"""Times a compiled training step with each loss, beside the same formula written inline."""

import argparse

import torch
from peers import arguments, listed_losses, peer
from timing import median_seconds, page_in_libtorch

import losskit

# Rows, features, hidden units and outputs. In the last, the loss is much of the step.
WORKLOADS = ["64x20x32x3", "4096x20x32x10", "2048x32x32x1000"]


def training_step(loss, rows, features, hidden, outputs):
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, outputs), nn.Sigmoid()
    )
    x, t = torch.randn(rows, features), torch.rand(rows, outputs)
    compiled = torch.compile(lambda x, t: loss(model(x), t), fullgraph=True, dynamic=False)

    def step():
        model.zero_grad()
        compiled(x, t).backward()
        return model[0].weight.grad

    return step


def measure(name, sizes):
    torch.compiler.reset()
    function, extra = getattr(losskit.functional, f"{name}_loss"), arguments(name, sizes[-1])
    steps = {
        "losskit": training_step(lambda y, t: function(y, t, *extra), *sizes),
        "inline": training_step(peer(name, sizes[-1]), *sizes),
    }
    ours, inline = (step() for step in steps.values())
    assert (ours - inline).norm() <= 1e-3 * inline.norm()
    return median_seconds(steps, rounds=15, seconds_per_round=0.01).values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losses", nargs="+", help="default: all")
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS)
    options = parser.parse_args()
    page_in_libtorch()
    print("Each cell: losskit / inline in µs, and their ratio.\n")
    print("| loss |", " | ".join(options.workloads), "|")
    print("| --- " * (len(options.workloads) + 1) + "|")
    for name in options.losses or listed_losses():
        times = [measure(name, list(map(int, each.split("x")))) for each in options.workloads]
        cells = [f"{1e6 * a:.0f} / {1e6 * b:.0f} ({a / b:.2f})" for a, b in times]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
