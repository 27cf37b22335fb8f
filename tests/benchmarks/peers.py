"""Every loss as a torch user would best write it: torch's own op where there is one."""

import math

import torch
import torch.nn.functional as F

import losskit


class Reduce:
    """Turns terms into the result that a reduction and a weight ask for."""

    def __init__(self, reduction="mean", weight=None):
        self.reduction = reduction
        self.weight = weight

    def __call__(self, terms):
        if self.weight is None:
            return terms if self.reduction == "none" else getattr(terms, self.reduction)()
        weighted = terms * self.weight
        if self.reduction == "mean":
            return weighted.sum() / (self.weight.sum() * (terms.numel() // self.weight.numel()))
        return weighted if self.reduction == "none" else weighted.sum()

    def own(self, op, y, t):
        if self.weight is None:
            return op(y, t, reduction=self.reduction)
        return self(op(y, t, reduction="none"))

    def rows(self, parts):
        if self.weight is None and self.reduction != "none":
            return parts.sum() / len(parts) if self.reduction == "mean" else parts.sum()
        return self(parts.sum(1))


def squared_norm(y, t):
    return (t - y).square().sum(1)


def smf(y, t, reduce):
    lead = t.argmax(1, keepdim=True)
    rival = y.detach().scatter(1, lead, -math.inf).argmax(1, keepdim=True)
    errors = (y - t).gather(1, torch.cat([lead, rival], 1))
    return 0.5 * reduce((errors[:, 0] - errors[:, 1]).square())


def fair(y, t, reduce, c=1.3998):
    a = (t - y).abs() / c
    return c * c * reduce(a - a.log1p())


def cauchy(y, t, reduce, c=2.3849):
    return c * c / 2 * reduce(((t - y) / c).square().log1p())


def geman_mcclure(y, t, reduce):
    squared = (t - y).square()
    return 0.5 * reduce(squared / (1 + squared))


def log_exp(y, t, reduce, tau):
    exponents = squared_norm(y, t) / tau
    if reduce.weight is None:
        return tau * (torch.logsumexp(exponents, 0) - math.log(len(y)))
    return tau * (torch.logsumexp(exponents + reduce.weight.log(), 0) - reduce.weight.sum().log())


def tukey(y, t, reduce, c=4.6851):
    w = (1 - ((t - y) / c).square()).clamp_min(0)
    return c * c / 6 * reduce(1 - w * w * w)


def welsch(y, t, reduce, c=2.9846):
    return c * c / 2 * reduce(1 - (-((t - y) / c).square()).exp())


def log_cosh(y, t, reduce):
    size = (t - y).abs()
    return reduce(size + (-2 * size).exp().log1p() - math.log(2))


def barron(y, t, reduce, alpha):
    b = abs(alpha - 2)
    return b / alpha * reduce(((t - y).square() / b + 1).pow(alpha / 2) - 1)


def zedm(y, t, reduce, h):
    return -h * h * reduce((squared_norm(y, t) / (-2 * h * h)).exp())


OWN_OPS = {
    "mse": F.mse_loss,
    "l1": F.l1_loss,
    "huber": F.huber_loss,
    "binary_cross_entropy": F.binary_cross_entropy,
}

# Each is a function of the input, the target, a Reduce and what `arguments` gives.
FORMULAS = {
    **{name: lambda y, t, reduce, op=op: reduce.own(op, y, t) for name, op in OWN_OPS.items()},
    "categorical_cross_entropy": lambda y, t, reduce: -reduce.rows(t * y.log()),
    "zedm": zedm,
    "smf": smf,
    "moller": lambda y, t, reduce: 0.5 * reduce((t - y).square().exp()),
    "exp": lambda y, t, reduce, tau: tau * reduce((squared_norm(y, t) / tau).exp()),
    "log_exp": log_exp,
    "l2": lambda y, t, reduce: 0.5 * reduce.own(F.mse_loss, y, t),
    "quantile": lambda y, t, reduce, q=0.5: reduce(torch.maximum(q * (t - y), (q - 1) * (t - y))),
    "fair": fair,
    "cauchy": cauchy,
    "geman_mcclure": geman_mcclure,
    "welsch": welsch,
    "tukey": tukey,
    "charbonnier": lambda y, t, reduce: reduce(((t - y).square() + 1).sqrt() - 1),
    "log_cosh": log_cosh,
    "barron": barron,
    "gce": lambda y, t, reduce: reduce.rows(t * (1 - y.pow(0.7))) / 0.7,
    "sce": lambda y, t, reduce: -reduce.rows(0.1 * t * y.log() + y * t.log().clamp_min(-4)),
    "lmls": lambda y, t, reduce: reduce((0.5 * (t - y).square()).log1p()),
}


# The terms as one would type them from docs/losses.md, where FORMULAS has rearranged them.
TYPED = {
    "categorical_cross_entropy": lambda y, t, r: -(t * y.log()).sum(1),
    "moller": lambda y, t, r, alpha=1, beta=0: 0.5 * (alpha * (r**2 - beta**2)).exp(),
    "l2": lambda y, t, r: r**2 / 2,
    "fair": lambda y, t, r, c=1.3998: c**2 * (r.abs() / c - (r.abs() / c).log1p()),
    "cauchy": lambda y, t, r, c=2.3849: c**2 / 2 * ((r / c) ** 2).log1p(),
    "geman_mcclure": lambda y, t, r, c=1: r**2 / 2 / (1 + (r / c) ** 2),
    "welsch": lambda y, t, r, c=2.9846: c**2 / 2 * (1 - (-((r / c) ** 2)).exp()),
    "tukey": lambda y, t, r, c=4.6851: c**2 / 6 * (1 - (1 - (r / c) ** 2).clamp_min(0) ** 3),
    "charbonnier": lambda y, t, r, c=1: c**2 * ((1 + (r / c) ** 2).sqrt() - 1),
    "barron": lambda y, t, r, alpha, scale=1: (
        abs(alpha - 2) / alpha * (((r / scale) ** 2 / abs(alpha - 2) + 1) ** (alpha / 2) - 1)
    ),
    "gce": lambda y, t, r, q=0.7: (t * (1 - y**q) / q).sum(1),
    "sce": lambda y, t, r, alpha=0.1, beta=1: (
        -(alpha * t * y.log() + beta * y * t.log().clamp_min(-4)).sum(1)
    ),
}


def arguments(name, outputs):
    """τ and h grow with the number of outputs, as they must in use."""
    if name in ("exp", "log_exp"):
        return (float(outputs),)
    if name == "barron":
        return (0.5,)  # an α that is none of the simpler losses
    return (math.sqrt(outputs),) if name == "zedm" else ()


def peer(name, outputs, reduction="mean", weight=None):
    """The loss as a function of the input and the target."""
    if name in OWN_OPS and weight is None:
        op = OWN_OPS[name]
        return lambda y, t: op(y, t, reduction=reduction)
    formula, reduce, extra = FORMULAS[name], Reduce(reduction, weight), arguments(name, outputs)
    return lambda y, t: formula(y, t, reduce, *extra)


def as_typed(name, outputs):
    if name not in TYPED:
        return peer(name, outputs)
    terms, extra = TYPED[name], arguments(name, outputs)
    return lambda y, t: terms(y, t, None if takes_probabilities(name) else t - y, *extra).mean()


def listed_losses():
    """The names of all losses, read from the ops that the library registers."""
    ops = {name.split(".")[0] for name in torch._C._dispatch_get_all_op_names()}
    ours = {op.removeprefix("losskit::") for op in ops if op.startswith("losskit::")}
    names = {op.removesuffix("_loss") for op in ours if op.endswith("_loss")}
    return sorted(names - {"classification"})


def takes(name, keyword):
    schema = getattr(torch.ops.losskit, f"{name}_loss").default._schema
    return any(argument.name == keyword for argument in schema.arguments)


def traits(name):
    """Whether the loss takes probabilities and has a term per sample, and its fewest outputs."""
    return torch.ops.losskit._traits(name)


def takes_probabilities(name):
    return traits(name)[0]


def has_term_per_sample(name):
    return traits(name)[1]


def module_class(name):
    classes = {key.lower(): each for key, each in vars(losskit.nn).items()}
    return classes[name.replace("_", "") + "loss"]
