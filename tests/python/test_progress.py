"""While fit and study run: progress, other threads, and Ctrl-C."""

import signal
import threading

import pytest
from support import blobs

import losskit

ENDLESS = {
    "fit": lambda **more: losskit.fit(*blobs(), "mse", [64], epochs=10**8, tune=False, **more),
    "auto": lambda **more: losskit.fit(*blobs(), epochs=10**8, **more),
    "study": lambda **more: losskit.study(*blobs(), ["mse"], [256], repeats=20_000, **more),
}


@pytest.mark.parametrize("call", ENDLESS)
def test_another_thread_runs_and_ctrl_c_stops(call):
    started = threading.Event()

    def press_ctrl_c():
        started.wait()
        signal.raise_signal(signal.SIGINT)

    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        ENDLESS[call](progress=lambda fraction: fraction > 0 and started.set())


@pytest.mark.parametrize("call", ENDLESS)
def test_a_listeners_exception_reaches_the_caller(call):
    with pytest.raises(ZeroDivisionError):
        ENDLESS[call](progress=lambda fraction: fraction / 0)


def test_a_bar_shows_only_if_asked_for_or_in_a_terminal(capsys):
    losskit.study(*blobs(), ["mse"], [2], repeats=2)
    assert capsys.readouterr().err == ""
    losskit.study(*blobs(), ["mse"], [2], repeats=2, progress=True)
    losskit.fit(*blobs(), progress=True)
    bars = [line.split("\r")[-1] for line in capsys.readouterr().err.split("\n")[:-1]]
    assert [bar.split()[::2] for bar in bars] == [["study", "100%", "s"], ["fit", "100%", "s"]]
