"""Times contenders side by side."""

import statistics
import time


def median_seconds(contenders, rounds=9, seconds_per_round=0.03):
    """The median time of a call to each function in the dict.

    The contenders take turns, so that each meets the same allocator and the same neighbours. They
    must have been compiled already.
    """

    def seconds_per_call(function, calls):
        start = time.perf_counter()
        for _ in range(calls):
            function()
        return (time.perf_counter() - start) / calls

    calls = {}
    for name, function in contenders.items():
        if seconds_per_call(function, 1) > seconds_per_round:
            calls[name] = 1
        else:
            calls[name] = max(1, round(seconds_per_round / seconds_per_call(function, 3)))
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            samples[name].append(seconds_per_call(function, calls[name]))
    return {name: statistics.median(times) for name, times in samples.items()}
