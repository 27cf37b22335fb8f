"""losskit.study and its op."""

import threading
import time

import numpy as np
import pytest
import torch
from support import blobs, every_device

import losskit

study = torch.ops.losskit.study


@every_device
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


def test_the_function_gives_the_ops_figures_as_rows():
    X, y = blobs()
    groups = torch.arange(120) // 6
    options = {"repeats": 5, "epochs": 30, "seed": 3}
    columns = study(X, y, ["mse", "ce"], [[2], [4, 3]], groups=groups, **options)
    labels, sites = np.array(["a", "b", "c"])[y], [f"site {each:02}" for each in groups]
    result = losskit.study(X.numpy(), labels, ["mse", "ce"], [2, [4, 3]], groups=sites, **options)
    names = [(row["loss"], row["hidden"]) for row in result.rows]
    assert names == [("mse", [2]), ("mse", [4, 3]), ("ce", [2]), ("ce", [4, 3])]
    for figure in "error", "std", "epoch", "p_value":
        assert [row[figure] for row in result.rows] == columns[figure].tolist()
    assert result.best is result.rows[columns["best"]]
    assert len(repr(result).splitlines()) == 5
