# ruff: noqa: E402

import os
import sys
from argparse import Namespace

import losskit
from losskit._library import require

require("cli", "duckdb", "openpyxl")

from losskit_cli import comparison, reports
from losskit_cli.data import read_features, read_training_data
from losskit_cli.outputs import as_cell, check_outputs, replace_file, write_csv


def compare(options: Namespace) -> None:
    forms = {"json": reports.as_json, "csv": reports.as_csv, "html": reports.as_html}
    paths = {form: path for form in forms if (path := getattr(options, form))}
    check_outputs(list(paths.values()), options.file)
    data = read_training_data(options)
    # Under torchrun every rank trains, and the first speaks.
    speaks = "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"
    if speaks:
        print(data.summary, flush=True)
    report = comparison.compare(data, options)
    if speaks:
        for form, path in paths.items():
            replace_file(path, forms[form](report))
        print("\n" + reports.as_text(report))


def fit(options: Namespace) -> None:
    check_outputs([options.output], options.file)
    data = read_training_data(options)
    print(data.summary, flush=True)
    model = losskit.fit(
        data.features,
        data.targets,
        options.loss,
        options.hidden,
        feature_names=data.names,
        categories=data.categories,
        fill_missing=data.fill_missing,
        seed=options.seed,
    )
    model.save(options.output)
    chosen, *others = model.report["candidates"]
    figure = "error {:.2%}" if data.classifies else "RMSE {:.4g}"
    error, baseline = map(figure.format, (chosen["error"], model.report["baseline_error"]))
    choice = f"loss {chosen['loss']}, hidden {model.hidden}, {model.activation}"
    print(f"{choice}: cross-validated {error} (baseline: {baseline})")
    if chosen["trimmed_error"] != chosen["error"]:
        print(f"without the targets taken for errors: {figure.format(chosen['trimmed_error'])}")
    if abs(share := model.report["set_aside"].sum()) >= 0.01:
        print(f"the predictions leave out {share:.0%} of the target's sum")
    if others:
        print("runners-up:", ", ".join(other["loss"] for other in others))
    if outliers := int((model.report["row_weights"] < 0.1).sum()):
        print(f"{outliers} rows were treated as outliers")
    print(f"wrote {options.output}")


def predict(options: Namespace) -> None:
    model = losskit.load(options.model)
    outputs = model(read_features(options, model))
    if model.classes is None:
        several = outputs.shape[1] > 1
        header = [
            f"prediction_{i + 1}" if several else "prediction" for i in range(outputs.shape[1])
        ]
        write_csv(
            sys.stdout, header, ([f"{value:.9g}" for value in row.tolist()] for row in outputs)
        )
        return
    labels = [as_cell(str(label)) for label in model.classes]
    rows = zip(outputs.argmax(1).tolist(), outputs, strict=True)
    write_csv(
        sys.stdout,
        ["prediction", *(f"p({label})" for label in model.classes)],
        ([labels[place], *(f"{p:.6g}" for p in row.tolist())] for place, row in rows),
    )
