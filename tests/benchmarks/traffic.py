"""Counts what a loss costs on a device without losskit's kernels, beside plain torch.

It needs no such device: fake tensors on the device "lazy" take the same path, and a dispatch mode
sees each op. An op is taken to read each of its operands whole, and to write each of its results.
"""

import argparse
import statistics
import weakref
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from classification import cases
from peers import OWN_OPS, arguments, as_typed, listed_losses, peer
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import losskit


@dataclass
class Cost:
    """Of forward and backward. Sizes are multiples of the input's."""

    moved: float = 0
    peak: float = 0
    ops: int = 0


class Counter(TorchDispatchMode):
    def __init__(self, unit):
        super().__init__()
        self.unit, self.held, self.cost, self.log = unit, 0, Cost(), []

    def size(self, tensor):
        """An expanded tensor is read only once."""
        return min(tensor.nbytes, tensor.untyped_storage().nbytes()) / self.unit

    def release(self, size):
        self.held -= size

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if op.is_view or op is torch.ops.prim.device.default:
            return result
        read, written = (
            {id(each): each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)}
            for tree in ((args, kwargs), result)
        )
        moved = sum(map(self.size, [*read.values(), *written.values()]))
        self.log.append(f"{op}: {moved:.2f}")
        self.cost.ops += 1
        self.cost.moved += moved
        for new in (each for key, each in written.items() if key not in read):
            self.held += self.size(new)
            weakref.finalize(new.untyped_storage(), self.release, self.size(new))
        self.cost.peak = max(self.cost.peak, self.held)
        return result


def count(loss, shape, labels=False, verbose=False):
    with FakeTensorMode():
        y = torch.empty(shape, device="lazy", requires_grad=True)
        t = y.new_empty(shape[0], dtype=torch.long) if labels else y.new_empty(shape)
        upstream = y.new_ones(())
        with Counter(y.nbytes) as counter:
            torch.autograd.grad(loss(y, t), y, upstream)
    if verbose:
        print(*counter.log, "", sep="\n")
    return counter.cost


def contenders(outputs):
    """Ours, the formula as typed, its best form, whether those are torch's op, and take labels."""
    for name in listed_losses():
        function, extra = getattr(losskit.functional, f"{name}_loss"), arguments(name, outputs)
        ours = lambda y, t, function=function, extra=extra: function(y, t, *extra)  # noqa: E731
        yield name, ours, as_typed(name, outputs), peer(name, outputs), name in OWN_OPS, False
    for name, (keywords, best) in cases(outputs).items():
        ours = losskit.nn.ClassificationLoss(**keywords)
        yield f"logits: {name}", ours, best, best, "loss" not in keywords, True
    ours, best = losskit.nn.ClassificationLoss(output="sigmoid"), F.binary_cross_entropy_with_logits
    yield "logits: ce, multi-label", ours, best, best, True, False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", default="4096x1000", help="as ROWSxOUTPUTS")
    parser.add_argument("--show", help="list the ops of this row instead")
    options = parser.parse_args()
    shape = tuple(map(int, options.shape.split("x")))
    print("Each cell: losskit / the formula as typed / its best form.\n")
    print("| loss | bytes moved | peak memory | ops | missed |\n" + "| --- " * 5 + "|")
    ratios = []
    for name, *losses, is_own, labels in contenders(shape[1]):
        if options.show not in (None, name):
            continue
        ours, typed, best = costs = [count(each, shape, labels, options.show) for each in losses]
        ratios.append((ours.moved / typed.moved, ours.moved / best.moved))
        missed = {
            "bytes": ours.moved > 1.25 * typed.moved + 0.01,
            "memory": ours.peak > typed.peak + 0.01,
            "ops": ours.ops > max(1.5 * typed.ops, is_own * (typed.ops + 5)),
        }
        cells = [
            " / ".join(f"{round(getattr(each, field), 1):g}" for each in costs)
            for field in ("moved", "peak", "ops")
        ]
        print(f"| {name} |", " | ".join([*cells, ", ".join(filter(missed.get, missed))]), "|")
    over_typed, over_best = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"\nBytes, as geometric means: {over_typed:.2f} of typed, {over_best:.2f} of best")


if __name__ == "__main__":
    main()
