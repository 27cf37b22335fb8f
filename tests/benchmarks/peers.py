"""Every loss as a torch user would best write it: torch's own op where there is one."""

import math

import torch
import torch.nn.functional as F


def squared_norm(y, t):
    return (t - y).square().sum(1)


def smf(y, t):
    lead = t.argmax(1, keepdim=True)
    rival = y.detach().scatter(1, lead, -math.inf).argmax(1, keepdim=True)
    errors = (y - t).gather(1, torch.cat([lead, rival], 1))
    return 0.5 * (errors[:, 0] - errors[:, 1]).square().mean()


def fair(y, t, c=1.3998):
    a = (t - y).abs() / c
    return c * c * (a - a.log1p()).mean()


def cauchy(y, t, c=2.3849):
    return c * c / 2 * ((t - y) / c).square().log1p().mean()


def geman_mcclure(y, t):
    squared = (t - y).square()
    return 0.5 * (squared / (1 + squared)).mean()


def log_exp(y, t, tau):
    return tau * (torch.logsumexp(squared_norm(y, t) / tau, 0) - math.log(len(y)))


# Each is a function of the input, the target and the arguments that `arguments` gives.
PEERS = {
    "mse": F.mse_loss,
    "categorical_cross_entropy": lambda y, t: -(t * y.log()).sum() / len(y),
    "binary_cross_entropy": F.binary_cross_entropy,
    "zedm": lambda y, t, h: -h * h * (squared_norm(y, t) / (-2 * h * h)).exp().mean(),
    "smf": smf,
    "moller": lambda y, t: 0.5 * (t - y).square().exp().mean(),
    "exp": lambda y, t, tau: tau * (squared_norm(y, t) / tau).exp().mean(),
    "log_exp": log_exp,
    "l2": lambda y, t: 0.5 * F.mse_loss(y, t),
    "l1": F.l1_loss,
    "fair": fair,
    "huber": F.huber_loss,
    "cauchy": cauchy,
    "geman_mcclure": geman_mcclure,
    "lmls": lambda y, t: (0.5 * (t - y).square()).log1p().mean(),
}


def arguments(name, outputs):
    """τ and h grow with the number of outputs, as they must in use."""
    if name in ("exp", "log_exp"):
        return (float(outputs),)
    return (math.sqrt(outputs),) if name == "zedm" else ()


def listed_losses():
    """The names of all losses, read from the ops that the library registers."""
    ops = {name.split(".")[0] for name in torch._C._dispatch_get_all_op_names()}
    ours = {op.removeprefix("losskit::") for op in ops if op.startswith("losskit::")}
    names = {op.removesuffix("_loss") for op in ours if op.endswith("_loss")}
    return sorted(names - {"classification"})
