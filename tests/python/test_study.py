"""The op `study`."""

import threading
import time

import pytest
import torch

study = torch.ops.losskit.study


def blobs():
    labels = torch.arange(120) % 3
    return 8 * torch.eye(3)[labels] + torch.randn(120, 3), labels


def test_returns_a_column_per_figure():
    result = study(*blobs(), ["mse", "exp:tau=2"], [[2], [4, 3], []], repeats=5, epochs=60)
    assert result["errors"].shape == (6, 5)
    assert result["validation_error_curve"].shape == (6, 60)
    torch.testing.assert_close(result["error"], result["errors"].mean(1))
    assert result["error"][result["best"]] == result["error"].min() < 0.02
    assert result["repeats"] == 5
    assert not result["cancelled"]


def test_another_thread_sees_progress_and_cancels():
    progress = torch.zeros(3, dtype=torch.int64)
    cells = progress.numpy()

    def cancel_once_started():
        deadline = time.monotonic() + 60
        while cells[0] < 10 and time.monotonic() < deadline:
            time.sleep(0.001)
        cells[2] = 1

    watcher = threading.Thread(target=cancel_once_started)
    watcher.start()
    result = study(*blobs(), ["mse"], [[64]], repeats=20000, progress=progress)
    watcher.join()
    assert result["cancelled"]
    assert 0 < result["repeats"] < cells[1] == 20000


def test_errors_name_the_argument():
    with pytest.raises(ValueError, match=r"protocol must be .*'swap'.*'cv'"):
        study(*blobs(), ["mse"], [[2]], protocol="cv")
