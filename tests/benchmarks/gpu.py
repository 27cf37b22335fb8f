"""Times the losses and a study on a GPU, beside their peers, and prints each target's figure."""

import argparse
import functools
import importlib.util
from statistics import geometric_mean

import torch
from cells import Cell
from data import STANDARD, synthetic
from peers import OWN_OPS, arguments, listed_losses, peer
from study_peers import draw_networks, torch_batched
from timing import median_seconds

import losskit

LARGE = ["16777216x4", "65536x1024"]
SMALL = ["64x3", "4096x16"]
HAS_JAX = importlib.util.find_spec("jax") is not None


def loss_steps(name, shape, device):
    """Compiles the peer, and checks that all agree."""
    torch.compiler.reset()
    with torch.device(device):  # not for longer, since it slows every op
        cell = Cell(name, "plain", shape)
    ours, extra = getattr(losskit.functional, f"{name}_loss"), arguments(name, cell.outputs)
    formula = peer(name, cell.outputs)
    steps = {
        "losskit": cell.step(lambda y, t: ours(y, t, *extra)),
        "eager": cell.step(formula),
        "compile": cell.step(torch.compile(formula, fullgraph=True, dynamic=False)),
    }
    first, *others = ([step().detach(), cell.y.grad.abs().mean()] for step in steps.values())
    torch.testing.assert_close(others, [first, first], rtol=1e-3, atol=0)
    copied = torch.empty_like(cell.t)
    return steps | {"copy": lambda: copied.copy_(cell.t)}


def time_losses(names, shapes, device):
    cells, wait = [], torch.get_device_module(device).synchronize
    for name in names:
        for shape in shapes:
            times = median_seconds(loss_steps(name, shape, device), 5, 0.01, wait)
            print(name, shape, {key: f"{1e6 * each:.1f} µs" for key, each in times.items()})
            # A copy moves two arrays, and a loss three.
            times["copy"] *= 1.5
            times["best"] = min(times["eager"], times["compile"])
            cells.append({key: each / times["losskit"] for key, each in times.items()})
            cells[-1]["is_own_op"] = name in OWN_OPS
    return cells


def time_study(rows, widths, networks, epochs, device):
    """The lead over the fastest peer: JAX's `vmap` in either layout, or else batched torch."""
    with torch.device(device):
        features, labels = synthetic(rows, widths)
        drawn = draw_networks(features, labels, widths, networks)
    options = {"protocol": "swap", "repeats": networks // 2, "epochs": epochs}
    study = functools.partial(losskit.study, features, labels, ["mse"], [widths[1:-1]], **options)
    if HAS_JAX:
        from study_in_jax import jax_form

        peers = [jax_form(drawn, epochs, "vmap", last, False) for last in (False, True)]
    else:
        peers = [functools.partial(torch_batched, *drawn, epochs=epochs)]
    error = study().rows[0]["error"]
    assert all(abs(float(each().min()) - error) < 0.05 for each in peers)
    wait = torch.get_device_module(device).synchronize
    ours, *others = median_seconds(dict(enumerate([study, *peers])), 1, 0, wait).values()
    print(rows, widths, f"{ours:.3f} s, against {min(others):.3f} s")
    return min(others) / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losses", nargs="+", default=listed_losses())
    parser.add_argument("--networks", type=int, default=10_000)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--compile-only", action="store_true", help="to fill the compiler's cache")
    options = parser.parse_args()
    device = options.device
    if options.compile_only:
        for name in options.losses:
            for shape in LARGE + SMALL:
                loss_steps(name, shape, device)
        return

    if HAS_JAX:
        import jax

        assert (jax.default_backend() == "cpu") == (device == "cpu"), "JAX lacks the GPU"
    large, small = (time_losses(options.losses, shapes, device) for shapes in (LARGE, SMALL))
    studies = [time_study(*each[:2], options.networks, each[3], device) for each in STANDARD]
    own = [cell["eager"] for cell in small if cell["is_own_op"]]
    figures = [
        ("2²⁶ elements, share of a copy's bandwidth", 0.85, [cell["copy"] for cell in large]),
        ("2²⁶ elements, over torch.compile", 1.5, [cell["compile"] for cell in large]),
        ("2²⁶ elements, over eager", 3, [cell["eager"] for cell in large]),
        ("up to 2¹⁶, over the faster peer", 2, [cell["best"] for cell in small]),
        ("up to 2¹⁶, over torch's own op", 1, own),
        ("study, over JAX vmap", 5, studies) if HAS_JAX else ("study, over torch", "", studies),
    ]
    print("| figure | target | geometric mean | lowest |\n| --- | --- | --- | --- |")
    for title, target, leads in figures:
        if leads:
            print(f"| {title} | {target} | {geometric_mean(leads):.2f} | {min(leads):.2f} |")


if __name__ == "__main__":
    main()
