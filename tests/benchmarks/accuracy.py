"""The largest relative error of each float32 kernel against float64, per instruction set."""

import json
import os
import subprocess
import sys

import torch
from peers import arguments, has_term_per_sample, listed_losses, takes, takes_probabilities

import losskit

CAPABILITIES = ["DEFAULT", "AVX2", "AVX512"]
# Beyond this, rounding the residual to float32 alone moves the result by more than 2e-6.
LARGEST_CONDITION_NUMBER = 32
FLOAT32 = torch.finfo(torch.float32)


def evaluate(name, sizes, width, nudge=1):
    """The terms and their gradients in the first output, for residuals of the given sizes."""
    y = torch.zeros(len(sizes), width, dtype=sizes.dtype)
    t = torch.zeros_like(y)
    if takes_probabilities(name):
        y[:, 0], y[:, 1:], t[:, 0] = sizes * nudge, 0.5, 0.75
    else:
        t[:, 0] = sizes * nudge
    y.requires_grad_()
    loss, extra = getattr(losskit.functional, f"{name}_loss"), arguments(name, 2)
    if takes(name, "reduction"):
        terms = loss(y, t, *extra, reduction="none")
    else:
        terms = torch.stack(
            [loss(a, b, *extra) for a, b in zip(y[:, None], t[:, None], strict=True)]
        )
    terms = terms if has_term_per_sample(name) else terms[:, 0]
    return torch.stack([terms.detach(), torch.autograd.grad(terms.sum(), y)[0][:, 0]]).double()


def largest_errors(name):
    """Of the value and of the gradient."""
    sizes = torch.logspace(-20, 20, 40_001 if takes(name, "reduction") else 801)
    sizes = sizes[sizes < 0.999] if takes_probabilities(name) else torch.cat([sizes, -sizes])
    errors = []
    for width in 2, 40, 300:  # one for each layout of the kernels
        some = sizes[:: 1 if width == 2 else 20]
        exact, nudged = (evaluate(name, some.double(), width, nudge) for nudge in (1, 1 + 1e-8))
        judged = (nudged / exact - 1).abs() < 1e-8 * LARGEST_CONDITION_NUMBER
        judged &= (exact.abs() >= FLOAT32.tiny) & (exact.abs() <= FLOAT32.max)
        if not takes(name, "reduction"):
            judged &= exact[0] <= FLOAT32.max  # its gradient is divided by what has overflowed
        error = (evaluate(name, some, width) / exact - 1).abs().nan_to_num(torch.inf)
        errors.append(error.where(judged, 0).amax(1))
    return torch.stack(errors).amax(0).tolist()


def errors_by_capability():
    """For each instruction set that this processor has, each loss's largest errors."""
    own = torch.backends.cpu.get_cpu_capability()
    available = CAPABILITIES[: CAPABILITIES.index(own) + 1] if own in CAPABILITIES else ["DEFAULT"]
    command = [sys.executable, __file__, "--this-process"]
    return {
        capability: json.loads(
            subprocess.check_output(
                command, env=os.environ | {"ATEN_CPU_CAPABILITY": capability.lower()}
            )
        )
        for capability in available
    }


def main():
    if "--this-process" in sys.argv:
        print(json.dumps({name: largest_errors(name) for name in listed_losses()}))
        return
    errors = errors_by_capability()
    print("| loss |", " | ".join(errors), "|\n" + "| --- " * (len(errors) + 1) + "|")
    for name in listed_losses():
        cells = [" / ".join(f"{error:.1e}" for error in each[name]) for each in errors.values()]
        print(f"| `{name}` |", " | ".join(cells).replace("e-0", "e-").replace("0.0e+00", "0"), "|")


if __name__ == "__main__":
    main()
