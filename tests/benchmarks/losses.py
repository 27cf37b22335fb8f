"""Times every loss through each interface, beside torch eager and torch.compile.

Writes a CSV row per cell, with times in microseconds. losses_report.py summarises it.
"""

import argparse
import csv
import functools
import sys

import torch
from cells import VARIANTS, Cell, list_cells
from peers import OWN_OPS, arguments, listed_losses, module_class, peer
from timing import load_benchmark_ops, median_seconds

import losskit

# Above this many elements the interfaces cannot differ, and only the function is timed.
SMALL = 100_000
COLUMNS = ["functional", "ops", "nn", "cpp", "eager", "compile", "torch_cpp", "torch_mse", "memory"]


def from_cpp(op, *operands):
    loop = functools.partial(op, *operands, 20)
    loop.calls = 20
    return loop


def our_steps(cell):
    name, reduction, extra = cell.name, cell.variant.reduction, arguments(cell.name, cell.outputs)
    keywords = {} if cell.weight is None else {"weight": cell.weight}
    keywords |= {} if reduction == "mean" else {"reduction": reduction}

    def bound(loss):
        return (lambda y, t: loss(y, t, *extra, **keywords)) if extra or keywords else loss

    steps = {"functional": cell.step(bound(getattr(losskit.functional, f"{name}_loss")))}
    if cell.y.numel() <= SMALL:
        steps["ops"] = cell.step(bound(getattr(torch.ops.losskit, f"{name}_loss")))
        steps["nn"] = cell.step(module_class(name)(*extra, **keywords))
    return steps


def small_extras(cell):
    """The calls from C++, and torch's mse_loss as the yardstick of overhead."""
    ops, name, reduction = torch.ops.losskit_benchmark, cell.name, cell.variant.reduction
    operands, last = (name, cell.y, cell.t), (reduction, cell.upstream)
    extra = list(arguments(name, cell.outputs))
    steps = {"cpp": from_cpp(ops.repeat_ours, *operands, extra, cell.weight, *last)}
    if name in OWN_OPS and cell.weight is None:
        steps["torch_cpp"] = from_cpp(ops.repeat_torch, *operands, *last)
    if cell.upstream is None or cell.upstream.shape == cell.y.shape:
        steps["torch_mse"] = cell.step(peer("mse", cell.outputs, reduction))
    return steps


def memory_limit(cell):
    """Moves the bytes that the cell must, in as many arrays, with no allocation."""
    streams = 3 if cell.variant.backward else 2
    passes = 1 if cell.upstream is None else 2
    a, b, c = (torch.ones(cell.least_bytes() // (4 * streams * passes)) for _ in range(3))
    if not cell.variant.backward:
        return lambda: torch.dot(a, b)
    return lambda: [torch.add(a, b, out=c) for _ in range(passes)]


def measure(cell, with_compile):
    steps = our_steps(cell)
    formula = peer(cell.name, cell.outputs, cell.variant.reduction, cell.weight)
    steps["eager"] = cell.step(formula)
    if with_compile:
        torch.compiler.reset()
        steps["compile"] = cell.step(torch.compile(formula, fullgraph=True, dynamic=False))

    def digest(step):
        results = step().detach(), cell.y.grad if cell.variant.backward else cell.t
        return [result.double().abs().mean() for result in results]

    # Torch rounds every intermediate to bfloat16.
    tolerance = 0.5 if cell.variant.dtype == torch.bfloat16 else 1e-3
    first, *others = map(digest, steps.values())
    torch.testing.assert_close(others, len(others) * [first], rtol=tolerance, atol=0)
    steps |= small_extras(cell) if cell.y.numel() <= SMALL else {"memory": memory_limit(cell)}
    return median_seconds(steps, rounds=5, seconds_per_round=0.005, settles=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losses", nargs="+", default=listed_losses())
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--shapes", nargs="+", help="as ROWSxOUTPUTS")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    load_benchmark_ops()

    table = csv.DictWriter(sys.stdout, ["loss", "variant", "shape", *COLUMNS], lineterminator="\n")
    table.writeheader()
    for name, variant, shape in list_cells(options.losses, options.variants, options.shapes):
        times = measure(Cell(name, variant, shape), not options.no_compile)
        microseconds = {key: f"{1e6 * seconds:.1f}" for key, seconds in times.items()}
        table.writerow({"loss": name, "variant": variant, "shape": shape, **microseconds})
        sys.stdout.flush()


if __name__ == "__main__":
    main()
