"""Times classification_loss, forward and backward, beside torch eager and torch.compile."""

import argparse
import statistics

import torch
import torch.nn.functional as F
from timing import median_seconds, page_in_libtorch

import losskit

SHAPES = ["64x10", "262144x2", "65536x10", "8192x100", "256x1000", "4096x1000"]


def label_probability(z, y):
    return (-F.cross_entropy(z, y, reduction="none")).exp()


def squared_distance(z, y):
    """From the softmax to the one-hot target, without building that."""
    p = z.softmax(1)
    return p.square().sum(1) - 2 * p.gather(1, y[:, None])[:, 0] + 1


def exp_of_tanh(z, y):
    tau, a = -4.0 * z.shape[1], z.tanh()
    s = (a + 1).square().sum(1) - 4 * a.gather(1, y[:, None])[:, 0]
    return tau * (s / tau).exp().mean()


def cases(classes):
    """The arguments of classification_loss, and the same in plain torch."""
    smoothing = {"label_smoothing": 0.1}
    return {
        "ce": ({}, F.cross_entropy),
        "ce, smoothed": (smoothing, lambda z, y: F.cross_entropy(z, y, **smoothing)),
        "gce": ({"loss": "gce"}, lambda z, y: (1 - label_probability(z, y).pow(0.7)).mean() / 0.7),
        "exp": (
            {"loss": "exp:tau=-2"},
            lambda z, y: -2 * (squared_distance(z, y) / -2).exp().mean(),
        ),
        "mse": ({"loss": "mse"}, lambda z, y: squared_distance(z, y).mean() / classes),
        "exp, tanh": ({"loss": f"exp:tau={-4 * classes}", "output": "tanh"}, exp_of_tanh),
    }


def lead(case, rows, classes):
    torch.manual_seed(0)
    torch.compiler.reset()
    z, y = torch.randn(rows, classes, requires_grad=True), torch.randint(classes, (rows,))
    keywords, peer = cases(classes)[case]

    def step_of(loss):
        def step():
            z.grad = None
            value = loss(z, y)
            value.backward()
            return value

        return step

    steps = {
        "losskit": step_of(lambda z, y: losskit.functional.classification_loss(z, y, **keywords)),
        "eager": step_of(peer),
        "compile": step_of(torch.compile(peer, fullgraph=True, dynamic=False)),
    }
    first, *others = ((step(), z.grad.norm()) for step in steps.values())
    torch.testing.assert_close(others, [first, first], rtol=2e-3, atol=0)
    ours, *peers = median_seconds(steps, rounds=7, seconds_per_round=0.01, settles=True).values()
    return ours, min(peers) / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="as ROWSxCLASSES")
    shapes = parser.parse_args().shapes
    page_in_libtorch()
    print("Each cell: losskit in µs, and its lead over the faster peer.\n")
    print("| loss |", " | ".join(shapes), "|\n" + "| --- " * (len(shapes) + 1) + "|")
    leads = []
    for case in cases(2):
        row = [lead(case, *map(int, shape.split("x"))) for shape in shapes]
        print(
            f"| {case} |", " | ".join(f"{1e6 * t:.0f} ({x:.1f}×)" for t, x in row), "|", flush=True
        )
        leads += [x for _, x in row]
    print(f"\nGeometric mean: {statistics.geometric_mean(leads):.1f}×")


if __name__ == "__main__":
    main()
