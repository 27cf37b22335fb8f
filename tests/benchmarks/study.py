"""Times a study beside the same procedure in JAX and in torch. Needs jax."""

import argparse
import functools
import itertools
import statistics
import time

import jax
import torch
from data import STANDARD, synthetic
from study_in_jax import jax_form
from study_peers import draw_networks, torch_batched, torch_loop
from timing import median_seconds, page_in_libtorch

# As STANDARD.
FURTHER = [
    (2000, (20, 16, 16, 16, 16, 5), 20, 200),
    (4000, (64, 128, 128, 10), 4, 100),
    (10000, (20, 16, 3), 4, 200),
    (100000, (20, 16, 3), 4, 200),
]


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def jax_forms(networks, epochs):
    """The fastest of all forms, with its name, and the faster of plain `vmap` and `map`."""
    choices = itertools.product(["vmap", "map"], [False, True], [False, True])
    forms = {choice: jax_form(networks, epochs, *choice) for choice in choices}
    for form in forms.values():
        form()
    ranked = sorted(forms, key=lambda choice: min(seconds_of(forms[choice]) for _ in range(3)))
    best, plain = ranked[0], next(choice for choice in ranked if not any(choice[1:]))
    name = best[0] + ", samples last" * best[1] + ", per core" * best[2]
    return name, forms[best], forms[plain]


def count_flops(rows, widths, networks, epochs):
    """Of the matrix products alone. Only accepted steps are tested: 9 in 10, by the rate's rule."""
    products = [2 * inputs * outputs for inputs, outputs in itertools.pairwise(widths)]
    return networks * epochs * rows / 2 * (3.9 * sum(products) - products[0])


def measure(rows, widths, networks, epochs):
    features, labels = synthetic(rows, widths)
    ours = functools.partial(
        torch.ops.losskit.study,
        features,
        labels,
        ["mse"],
        [widths[1:-1]],
        protocol="swap",
        repeats=networks // 2,
        epochs=epochs,
        initialization="small",
    )
    drawn = draw_networks(features, labels, widths, networks)
    form, best_jax, plain_jax = jax_forms(drawn, epochs)
    contenders = {
        "losskit": ours,
        "jax": best_jax,
        "plain jax": plain_jax,
        "batched": functools.partial(torch_batched, *drawn, epochs=epochs),
        "loop": functools.partial(torch_loop, *drawn, epochs=epochs),
    }
    result = ours()
    assert result["failed"] == 0
    for name in "jax", "plain jax", "batched", "loop":
        error = float(contenders[name]().min())
        assert abs(error - result["error"].item()) < 0.05, (
            f"{name} gives {error}: {result['error']}"
        )
    times = median_seconds(contenders, rounds=3, seconds_per_round=0.3)
    return times, form, count_flops(rows, widths, networks, epochs)


def report(workloads):
    print("| rows, layers | networks × epochs | losskit | GFLOP/s | best JAX form", end="")
    print(" | best JAX | plain JAX | torch, batched | torch, loop |\n" + "| --- " * 9 + "|")
    leads = []
    for rows, widths, networks, epochs in workloads:
        times, form, flops = measure(rows, widths, networks, epochs)
        ours, *peers = times.values()
        leads.append([peer / ours for peer in peers])
        of_peers = (f"{1e3 * peer:.0f} ({peer / ours:.1f}×)" for peer in peers)
        cells = [f"{rows}, {'-'.join(map(str, widths))}", f"{networks} × {epochs}"]
        cells += [f"{1e3 * ours:.1f}", f"{flops / ours / 1e9:.0f}", form, *of_peers]
        print("|", " | ".join(cells), "|", flush=True)
    means = [f"{statistics.geometric_mean(column):.1f}×" for column in zip(*leads, strict=True)]
    print("| geometric mean | | | | |", " | ".join(means), "|\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--standard-only", action="store_true")
    options = parser.parse_args()
    page_in_libtorch()
    jax.config.update("jax_num_cpu_devices", torch.get_num_threads())
    print(f"torch {torch.__version__}, JAX {jax.__version__}, {torch.get_num_threads()} threads")
    print("Times are in milliseconds, with losskit's lead in brackets.\n")
    report(STANDARD)
    if not options.standard_only:
        report(FURTHER)


if __name__ == "__main__":
    main()
