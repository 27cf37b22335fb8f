"""Receives the reports of `fit` and `study`, which C++ makes about 20 times a second.

They arrive on the calling thread. That gives Python the chance to raise KeyboardInterrupt, which
unwinds the C++ call.
"""

import contextlib
import contextvars
import sys
import time
from collections.abc import Callable, Iterator

from losskit._library import implement

Listener = Callable[[float], object]

#: True or False for a bar on standard error, None for one in a terminal or notebook only, or a
#: function of the fraction done.
Progress = bool | Listener | None

_listener = contextvars.ContextVar[Listener | None]("listener", default=None)


def _report(fraction: float) -> None:
    if listener := _listener.get():
        listener(fraction)


implement("_report", _report)


class _Bar:
    WIDTH = 30

    def __init__(self, label: str, delay: float) -> None:
        self.label = label
        self.start = time.monotonic()
        self.delay = delay
        self.shown = False

    def __call__(self, fraction: float) -> None:
        seconds = time.monotonic() - self.start
        if seconds >= self.delay:
            bar = ("#" * round(fraction * self.WIDTH)).ljust(self.WIDTH, ".")
            line = f"\r{self.label} [{bar}] {fraction:4.0%} {seconds:.0f} s"
            print(line, end="", file=sys.stderr, flush=True)
            self.shown = True


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def showing(label: str, progress: Progress) -> Iterator[None]:
    listener: Listener | None = None
    if callable(progress):
        listener = progress
    elif progress or (progress is None and _is_interactive()):
        listener = _Bar(label, delay=0 if progress else 0.5)
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
        if isinstance(listener, _Bar) and listener.shown:
            print(file=sys.stderr)
