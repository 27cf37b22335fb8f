"""The cells of the loss benchmark: a loss, a shape and a variant of the plain call."""

from dataclasses import dataclass

import torch
from peers import has_term_per_sample, takes

# Tiny, small, narrow, odd and narrow, odd and middling, odd and wide, few long rows, and 2²⁴.
SHAPES = ["64x3", "4096x10", "1048576x4", "100003x7", "20011x50", "523x1001", "8x262144"]
SHAPES += ["16384x1024"]
VARIANT_SHAPES = ["64x3", "524288x4", "4099x1001"]


@dataclass(frozen=True)
class Variant:
    dtype: torch.dtype = torch.float32
    reduction: str = "mean"
    weighted: bool = False
    layout: str = "contiguous"
    backward: bool = True


VARIANTS = {
    "plain": Variant(),
    "bfloat16": Variant(dtype=torch.bfloat16),
    "float64": Variant(dtype=torch.float64),
    "sum": Variant(reduction="sum"),
    "none": Variant(reduction="none"),
    "weighted": Variant(weighted=True),
    "transposed": Variant(layout="transposed"),
    "sliced": Variant(layout="sliced"),
    "forward": Variant(backward=False),
}


def list_cells(losses, variants, shapes=None):
    return [
        (name, variant, shape)
        for variant in variants
        for shape in shapes or (SHAPES if variant == "plain" else VARIANT_SHAPES)
        for name in losses
        if VARIANTS[variant].reduction == "mean" or takes(name, "reduction")
    ]


class Cell:
    """The tensors of one cell. Only the input has the unusual layout, as a model's output would."""

    def __init__(self, name, variant, shape):
        self.name = name
        self.variant = VARIANTS[variant]
        self.rows, self.outputs = map(int, shape.split("x"))
        torch.manual_seed(0)
        if self.variant.layout == "transposed":
            y = self.random(self.outputs, self.rows).t()
        else:
            spare = self.variant.layout == "sliced"
            y = self.random(self.rows, self.outputs + spare)[:, : self.outputs]
        self.y = y.detach().requires_grad_(self.variant.backward)
        self.t = self.random(self.rows, self.outputs)

        terms = (self.rows,) if has_term_per_sample(name) else (self.rows, self.outputs)
        per_sample = (self.rows, 1)[: len(terms)]
        self.weight = self.random(*per_sample) if self.variant.weighted else None
        self.upstream = self.random(*terms) if self.variant.reduction == "none" else None

    def random(self, *shape):
        return torch.rand(shape).clamp(0.01, 0.99).to(self.variant.dtype)

    def step(self, loss):
        """A function that takes the loss, and its gradient unless the variant is forward only."""
        y, t, upstream = self.y, self.t, self.upstream
        if not self.variant.backward:
            return lambda: loss(y, t)

        def forward_and_backward():
            y.grad = None
            value = loss(y, t)
            value.backward(upstream)
            return value

        return forward_and_backward

    def least_bytes(self):
        """What any implementation has to read and write."""
        inputs = self.y.untyped_storage().nbytes() + self.t.nbytes
        inputs += 0 if self.weight is None else self.weight.nbytes
        if self.upstream is not None:
            return 2 * inputs + 2 * self.upstream.nbytes + self.y.nbytes
        return inputs + self.variant.backward * self.y.nbytes
