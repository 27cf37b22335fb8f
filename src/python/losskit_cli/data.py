"""Settles what each column of a table is for, and says what was done."""

import re
from argparse import Namespace
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from losskit_cli.columns import MOST_CATEGORIES, read_columns
from losskit_cli.grid import Grid

if TYPE_CHECKING:
    from losskit import Model

MOST_NUMERIC_CLASSES = 20
ID_NAME = re.compile(r"(?i:(^|[\s_.-])(id|index|row|no\.?|nr\.?|#)$|^unnamed: 0$)|[a-z]I[dD]$")
QUANTITY = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,:/'T-]*\s?\D{0,4}")


@dataclass
class TrainingData:
    features: NDArray[Any]
    names: list[str]
    categories: dict[int, list[str]]
    fill_missing: bool
    target_name: str
    targets: NDArray[Any]  # floats for regression, else labels
    groups: NDArray[Any] | None
    summary: str

    @property
    def classifies(self) -> bool:
        return self.targets.dtype.kind != "f"


def _is_row_names(grid: Grid, place: int) -> bool:
    name, cells = grid.names[place], grid.sample[place]
    if not name:
        return place == 0
    if len(set(cells)) < 0.9 * len(cells):
        return False
    if ID_NAME.search(name):
        return True
    if len(cells) < 20:
        return False
    if not grid.holds_numbers(cells):
        return not all(QUANTITY.fullmatch(cell) for cell in cells if cell not in grid.missing)
    counts_rows = any(cells == [str(i + start) for i in range(len(cells))] for start in (0, 1))
    looks_like_keys = all(cell.isdecimal() and len(cell) >= 5 for cell in cells)
    return place == 0 and (counts_rows or (looks_like_keys and not grid.has_header))


def _check_text(grid: Grid, place: int) -> None:
    distinct = set(grid.sample[place]) - grid.missing
    like_numbers = sorted(cell for cell in distinct if QUANTITY.fullmatch(cell))
    if len(like_numbers) > max(10, len(distinct) / 2):
        raise ValueError(
            f"column {grid.names[place]!r} has values such as {like_numbers[-1]!r}, which are not "
            "plain numbers; save them without units or separators, or pass --ignore or --text"
        )


def _read_targets(column: NDArray[Any], texts: list[str] | None, task: str | None) -> NDArray[Any]:
    if texts is not None:
        if len(texts) > max(MOST_NUMERIC_CLASSES, len(column) / 2):
            raise ValueError(
                f"the target has {len(texts)} different texts in {len(column)} rows; "
                "is --target right?"
            )
        return np.take(texts, column.astype(int))
    distinct = np.unique(column)
    whole = bool((distinct == distinct.round()).all() and np.abs(distinct).max() < 2**53)
    few = len(distinct) <= max(2, min(MOST_NUMERIC_CLASSES, len(column) / 5))
    if task == "classification" or (task is None and whole and few):
        return column.astype(int) if whole else column.astype(str)
    return column


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def read_training_data(options: Namespace) -> TrainingData:
    grid = Grid(options, [options.target])
    if len(grid.names) < 2:
        raise ValueError(
            f"{options.file} has only one column; if it should have more, pass --delimiter"
        )
    target = grid.find(options.target or "last", "--target")
    group = [grid.find(options.group, "--group")] if getattr(options, "group", None) else []
    if target in group:
        raise ValueError("--group and --target name the same column")
    ignored, text, kept = (
        {grid.find(column, f"--{flag}") for column in getattr(options, flag)}
        for flag in ("ignore", "text", "keep")
    )
    places = [place for place in range(len(grid.names)) if place not in {target, *group, *ignored}]
    row_names = [
        place for place in places if place not in kept | text and _is_row_names(grid, place)
    ]
    places = [place for place in places if place not in row_names]
    if not places:
        raise ValueError("no column is left to be a feature; see --ignore and --keep")
    for place in *places, target:
        if not grid.names[place]:
            raise ValueError(
                f"column {place + 1} has values but no name, or a row has too many cells; "
                f"name it, or pass --ignore {place + 1}"
            )
    for place in {*places, target} - text:
        if not grid.holds_numbers(grid.sample[place]):
            _check_text(grid, place)
            text.add(place)
    if target in text and options.task == "regression":
        raise ValueError(f"regression needs numbers, but column {grid.names[target]!r} holds text")

    columns = read_columns(grid, places, [target, *group], text | set(group), options.decimal)
    categories = {i: columns.categories[place] for i, place in enumerate(places) if place in text}
    names = [grid.names[place] for place in places]
    for i, texts in categories.items():
        if len(texts) > MOST_CATEGORIES:
            raise ValueError(
                f"column {names[i]!r} has {len(texts)} categories; "
                f"the limit is {MOST_CATEGORIES}, so pass --ignore"
            )
    labelled = ~np.isnan(columns.apart[target])
    if not labelled.any():
        raise ValueError(f"column {grid.names[target]!r}, the target, has no values")
    features = columns.values if labelled.all() else columns.values[labelled]
    targets = _read_targets(
        columns.apart[target][labelled], columns.categories.get(target), options.task
    )
    groups = columns.apart[group[0]][labelled] if group else None
    if groups is not None and np.isnan(groups).any():
        raise ValueError(f"--group: column {grid.names[group[0]]!r} has missing values")

    missing = int(np.count_nonzero(np.isnan(features)))
    task = (
        "regression"
        if targets.dtype.kind == "f"
        else f"classification, {len(np.unique(targets))} classes"
    )
    done = [
        (
            row_names,
            f"left out as row names: {_listed([grid.names[p] or 'column 1' for p in row_names])}",
        ),
        (categories, f"one-hot coded: {_listed([names[i] for i in categories])}"),
        (missing, f"{missing} missing values filled with means"),
        (not labelled.all(), f"{np.sum(~labelled)} rows without a target left out"),
    ]
    summary = "; ".join(
        [f"{len(features)} rows, {len(names)} features; target {grid.names[target]}: {task}"]
        + [note for applies, note in done if applies]
    )
    return TrainingData(
        features, names, categories, missing > 0, grid.names[target], targets, groups, summary
    )


def read_features(options: Namespace, model: "Model") -> NDArray[Any]:
    """The model's features, matched by name and coded as in training."""
    grid = Grid(options, model.feature_names)
    if absent := [repr(name) for name in model.feature_names if name not in grid.names]:
        hint = "" if grid.has_header else "; it has no header"
        raise ValueError(f"{options.file} lacks the column(s) {', '.join(absent)}{hint}")
    places = [grid.names.index(name) for name in model.feature_names]
    columns = read_columns(
        grid, places, [], {grid.names.index(name) for name in model.categories}, options.decimal
    )
    for name, column, place in zip(model.feature_names, columns.values.T, places, strict=True):
        present = ~np.isnan(column)
        if not (present.all() or model.fills_missing):
            raise ValueError(
                f"column {name!r} has no value in row {present.argmin() + 1} of the data, "
                "and the model was trained on a table with none missing"
            )
        if name in model.categories:
            known, found = model.categories[name], columns.categories[place]
            if unknown := [text for text in found if text not in known]:
                raise ValueError(
                    f"column {name!r} has {unknown[0]!r}, which training did not have; "
                    f"it had {_listed(known)}"
                )
            column[present] = np.array([known.index(text) for text in found])[
                column[present].astype(int)
            ]
    return columns.values
