"""Reads a grid's columns as numbers or as codes of text, in one pass that checks every cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from losskit_cli.grid import NUMBER, Grid, literal, reading

MOST_CATEGORIES = 1000
BLOCK_CELLS = 1_000_000
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(grid: Grid, places: Sequence[int], given: str | None) -> str:
    if given:
        return given
    marked: dict[str, list[tuple[str, str]]] = {".": [], ",": []}
    for place in places:
        for cell in set(grid.sample[place]):
            if "," in cell and NUMBER.fullmatch(cell):
                marked[","].append((cell, grid.names[place]))
            elif "." in cell:
                marked["."].append((cell, grid.names[place]))
    if len(marked[","]) <= len(marked["."]):
        return "."
    if all(THOUSANDS.fullmatch(cell) for cell, _ in marked[","]):
        cell, name = min(marked[","])
        raise ValueError(
            f"the comma of {cell!r} in column {name!r} could mark decimals or thousands; pass "
            "--decimal , or save the file without thousands separators"
        )
    return ","


def _needs_float64(cells: list[str], mark: str) -> bool:
    """Whether float32 would blur the column, as it does timestamps."""
    values = np.array(
        [
            float(cell.replace(mark, "."))
            for cell in cells[:200]
            if NUMBER.fullmatch(cell) and (mark == "," or "," not in cell)
        ]
    )
    largest = np.abs(values).max(initial=0)
    return bool(
        largest > 1e30 or 0 < largest < 1e-30 or (largest and 0 < np.ptp(values) < 1e-3 * largest)
    )


@dataclass
class Columns:
    """What was read.

    Attributes:
        values: A column for each place asked for: numbers, or codes of text. Missing is NaN.
        categories: For each place read as text, what its codes stand for.
        apart: The columns that were to be kept out of `values`, in float64.
    """

    values: NDArray[Any]
    categories: dict[int, list[str]]
    apart: dict[int, NDArray[np.float64]]


def _as_sql(grid: Grid, place: int, is_text: bool, mark: str, kind: str) -> str:
    """A number that is missing is NaN. What cannot be read is NULL, or infinite."""
    if is_text:
        return f"nfc_normalize(trim(c{place}, ' \t\u00a0'))"
    marks = ", ".join(literal(each) for each in sorted(grid.missing))
    cell = f"c{place}" if mark == "." else f"translate(c{place}, ',.', '.!')"
    if_missing = f"CASE WHEN trim(c{place}) IN ({marks}) THEN 'NaN'::{kind} END"
    return f"coalesce(TRY_CAST({cell} AS {kind}), {if_missing})"


def _refuse_cell(grid: Grid, place: int, row: int) -> ValueError:
    (cell,) = grid.relation.limit(1, row).project(f"c{place}").fetchall()[0]
    where = f"row {row + 1} of the data"
    if cell is None:
        return ValueError(f"{where} has too few cells: it ends before column {grid.names[place]!r}")
    return ValueError(
        f"column {grid.names[place]!r} holds numbers, but {where} has {cell!r}; correct it, or "
        f"pass --missing {cell.strip()!r} if it marks a missing value, or --text for categories"
    )


def _distinct(grid: Grid, place: int) -> list[str]:
    found = grid.database.execute(f"SELECT DISTINCT v{place} FROM cells").fetchall()
    return sorted({text for (text,) in found if text is not None} - grid.missing)


def read_columns(
    grid: Grid, places: Sequence[int], apart: Sequence[int], text: set[int], decimal: str | None
) -> Columns:
    wanted = [*places, *apart]
    mark = decimal_mark(grid, [place for place in wanted if place not in text], decimal)
    wide = any(_needs_float64(grid.sample[place], mark) for place in places if place not in text)
    kinds = {place: "DOUBLE" if wide or place in apart else "FLOAT" for place in wanted}
    query = ", ".join(f"{_as_sql(grid, p, p in text, mark, kinds[p])} AS v{p}" for p in wanted)
    with reading(grid.path):
        grid.relation.project(query).create("cells")
    cells = grid.database.table("cells")
    rows = len(cells)
    result = Columns(
        np.empty((rows, len(places)), np.float64 if wide else np.float32),
        {place: _distinct(grid, place) for place in wanted if place in text},
        {place: np.empty(rows) for place in apart},
    )
    codes = {
        p: {name: code for code, name in enumerate(names)} for p, names in result.categories.items()
    }
    # In blocks, so that the table is in memory twice at most.
    step = max(2048, BLOCK_CELLS // len(wanted))
    for first in range(0, rows, step):
        block = f"FROM cells WHERE rowid BETWEEN {first} AND {first + step - 1}"
        columns = {}
        for place, column in zip(
            wanted, grid.database.execute(block).fetchnumpy().values(), strict=True
        ):
            unread = np.ma.getmaskarray(column) | (
                place not in text and np.isinf(np.asarray(column))
            )
            if unread.any():
                raise _refuse_cell(grid, place, first + int(unread.argmax()))
            if place in text:
                column = np.array([codes[place].get(cell, np.nan) for cell in column], np.float32)
            columns[place] = column
        result.values[first : first + step] = np.array([columns[place] for place in places]).T
        for place in apart:
            result.apart[place][first : first + step] = columns[place]
    grid.database.close()
    return result
