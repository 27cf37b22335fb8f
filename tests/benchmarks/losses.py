"""Times forward and backward of every loss from Python, beside torch eager and torch.compile."""

import argparse
import statistics

import torch
from peers import PEERS, arguments, listed_losses
from timing import median_seconds

SHAPES = ["64x3", "4096x10", "1048576x4", "16384x1000"]


def training_step(loss, y, t, extra):
    def step():
        y.grad = None
        value = loss(y, t, *extra)
        value.backward()
        return value

    return step


def measure(name, rows, outputs, with_compile):
    torch.manual_seed(0)
    y = torch.rand(rows, outputs).clamp(0.01, 0.99).requires_grad_()
    t = torch.rand(rows, outputs)
    losses = {"losskit": getattr(torch.ops.losskit, f"{name}_loss"), "eager": PEERS[name]}
    if with_compile:
        torch.compiler.reset()
        losses["compile"] = torch.compile(PEERS[name], fullgraph=True, dynamic=False)
    steps = {key: training_step(f, y, t, arguments(name, outputs)) for key, f in losses.items()}

    expected = steps["eager"](), y.grad.norm()
    for step in steps.values():
        torch.testing.assert_close((step(), y.grad.norm()), expected, rtol=1e-3, atol=0)
    return median_seconds(steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of liblosskit.so")
    parser.add_argument("--losses", nargs="+", help="default: all")
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="as ROWSxOUTPUTS")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    torch.ops.load_library(options.library)

    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, ", end="")
    print(f"{torch.backends.cpu.get_cpu_capability()}, float32")
    print("Each cell: losskit / eager / compile in µs, and the lead over the faster peer.\n")
    print("| loss |", " | ".join(options.shapes), "| geometric mean |")
    print("| --- " * (len(options.shapes) + 2) + "|")
    leads = []
    for name in options.losses or listed_losses():
        cells, row = [], []
        for shape in options.shapes:
            times = measure(name, *map(int, shape.split("x")), not options.no_compile)
            ours, *peers = times.values()
            row.append(min(peers) / ours)
            microseconds = " / ".join(f"{1e6 * seconds:.0f}" for seconds in times.values())
            cells.append(f"{microseconds} ({row[-1]:.1f}×)")
        leads.append(row)
        mean = statistics.geometric_mean(row)
        print(f"| `{name}` |", " | ".join(cells), f"| {mean:.1f}× |", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*leads, strict=True)]
    means.append(statistics.geometric_mean(means))
    print("| all |", " | ".join(f"{mean:.1f}×" for mean in means), "|")


if __name__ == "__main__":
    main()
