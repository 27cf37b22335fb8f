"""Times contenders side by side."""

import ctypes
import mmap
import statistics
import time
from pathlib import Path

import torch

import losskit


def load_benchmark_ops():
    """Loads the C++ side of the benchmarks from the build that the package is in."""
    build = Path(losskit.cmake_prefix_path).parents[1]
    torch.ops.load_library(build / "tests/benchmarks/libbenchmark_ops.so")
    page_in_libtorch()


def page_in_libtorch():
    """Some of torch's vector maths, such as log1p, runs 20 times slower while the pages near its
    constants have not been mapped in. Reading them all gives the peers their best form."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions, *_ = line.split()
        if "libtorch_cpu" in line and permissions.startswith("r"):
            for page in range(*(int(end, 16) for end in span.split("-")), mmap.PAGESIZE):
                ctypes.string_at(page, 1)


def median_seconds(contenders, rounds=9, seconds_per_round=0.03, wait=lambda: None, settles=False):
    """The median time of a call to each function in the dict.

    The contenders take turns, so that each meets the same allocator and the same neighbours. They
    must have been compiled already. One with an attribute `calls` makes that many calls itself.
    `wait` returns once a device has done all that the calls asked of it.

    With `settles`, each turn is run twice and timed the second time. Contenders that share tensors
    need that: the first calls free what the one before has left, and find the cache as it left it.
    """

    def seconds_per_call(function, calls):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        wait()
        return (time.perf_counter() - start) / calls / getattr(function, "calls", 1)

    calls = {}
    for name, function in contenders.items():
        budget = seconds_per_round / getattr(function, "calls", 1)
        if seconds_per_call(function, 1) > budget:
            calls[name] = 1
        else:
            calls[name] = max(1, round(budget / seconds_per_call(function, 3)))
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            for _ in range(calls[name] if settles else 0):
                function()
            samples[name].append(seconds_per_call(function, calls[name]))
    return {name: statistics.median(times) for name, times in samples.items()}
