"""Times the estimators and the command line beside the engine under them, and measures memory."""

import argparse
import json
import subprocess
import sys
import tempfile
import time

import duckdb
import numpy as np

# Runs in a process of its own, and prints the seconds and the memory beyond those of the imports.
MEASURE = """
import contextlib, io, json, re, sys, time
import numpy as np, losskit, losskit.sklearn, losskit_cli, losskit_cli.commands
from losskit._library import ops

def memory(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

engine = 0
def timed(op):
    def call(*arguments, **keywords):
        global engine
        engine -= time.perf_counter()
        result = op(*arguments, **keywords)
        engine += time.perf_counter()
        return result
    return call
ops._fit, ops.study = timed(ops._fit), timed(ops.study)

imported = memory("VmRSS")
if sys.argv[1] == "estimator":
    X, y = np.load("X.npy"), np.load("y.npy")
start = time.perf_counter()
if sys.argv[1] == "estimator":
    losskit.sklearn.MLPClassifier(random_state=0).fit(X, y)
else:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert losskit_cli.main(sys.argv[1:]) == 0
print(json.dumps([time.perf_counter() - start, engine, memory("VmHWM") - imported]))
"""
CALLS = [
    "estimator",
    "fit table.csv -o model.pt",
    "compare table.csv",
    "predict model.pt table.csv",
]


def write_table(folder, rows, columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(columns, rows)).astype(np.float32).round(3)
    y = np.array(["low", "high"])[
        (X[0] * X[1] + np.sin(2 * X[2]) + X[3:].sum(0) / 7 > 0).astype(int)
    ]
    np.save(f"{folder}/X.npy", np.ascontiguousarray(X.T))
    np.save(f"{folder}/y.npy", y)
    duckdb.register(
        "data", {f"x{i}": column for i, column in enumerate(X)} | {"label": y.astype(object)}
    )
    duckdb.table("data").write_csv(f"{folder}/table.csv")
    return X.nbytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 1_000_000])
    parser.add_argument("--calls", nargs="+", default=CALLS)
    options = parser.parse_args()
    start = time.perf_counter()
    subprocess.check_output(
        [sys.executable, "-c", "import losskit_cli; losskit_cli.main(['--help'])"]
    )
    print(f"--help: {time.perf_counter() - start:.2f} s\n")
    print("| rows | call | seconds | in the engine | memory, MB | over the float32 values |")
    print("| --- " * 6 + "|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            size = write_table(folder, rows, 50)
            for call in options.calls:
                printed = subprocess.check_output(
                    [sys.executable, "-c", MEASURE, *call.split()], cwd=folder
                )
                seconds, engine, memory = json.loads(printed)
                cells = f"{seconds:.2f} | {engine:.2f} | {memory / 1e6:.0f} | {memory / size:.1f}×"
                print(f"| {rows:,} | {call.split()[0]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
