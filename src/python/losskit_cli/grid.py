"""A file as a grid of text, with its header and the start of its data found."""

import contextlib
import re
import unicodedata
import zipfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

SAMPLE_ROWS = 20_000
MOST_COLUMNS = 10_000
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def literal(text: str) -> str:
    """As SQL."""
    return str(duckdb.ConstantExpression(text))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the readers' errors into a user's."""
    try:
        yield
    except (duckdb.Error, zipfile.BadZipFile, KeyError) as error:
        text = str(error)
        if "unicode" in text.lower() or "encoded" in text.lower():
            raise ValueError(
                f"{path} is not in this encoding; try --encoding latin-1 or utf-16"
            ) from None
        cause = " ".join(text.split("Possible")[0].split("The search space")[0].split())[:300]
        raise ValueError(
            f"cannot read {path} as a table; look for mixed line endings or a stray quote, or "
            f"try --delimiter. {cause}"
        ) from None


def _read_sheet(
    database: duckdb.DuckDBPyConnection, path: Path, name: str | None
) -> duckdb.DuckDBPyRelation:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    filled = [sheet.title for sheet in book.worksheets if sheet.max_row > 1]
    if name not in book.sheetnames and (name is not None or len(filled) != 1):
        raise ValueError(f"{path} has data in the sheets {filled}; name one with --sheet")
    columns = book[name or filled[0]].iter_cols(values_only=True)
    cells = {
        f"c{i}": np.array(["" if x is None else str(x) for x in each], object)
        for i, each in enumerate(columns)
    }
    database.register("sheet", cells)
    return database.table("sheet")


def _read_text(database: duckdb.DuckDBPyConnection, options: Namespace) -> duckdb.DuckDBPyRelation:
    pattern = re.sub(r"[*?[]", r"[\g<0>]", str(options.file.resolve()))
    delimiter = f", delim={literal(options.delimiter)}" if options.delimiter else ""
    # An empty cell stays "", so that NULL marks a row that is too short. The parallel
    # reader cannot pad rows if a cell holds a line break.
    return database.sql(
        f"FROM read_csv({literal(pattern)}, encoding={literal(options.encoding)}{delimiter}, "
        "header=false, all_varchar=true, null_padding=true, nullstr=chr(1), comment='', "
        "quote='\"', escape='\"', hive_partitioning=false, parallel=false)"
    )


class Grid:
    """A table's cells, not yet read as numbers.

    Attributes:
        relation: The rows of data. Column ``c0``, ``c1``, ... goes with ``names[0]``, ...
        names: From the header, or else "1", "2", ...
        sample: The cells of each column in the first rows, trimmed.
    """

    def __init__(self, options: Namespace, known_names: list[str]) -> None:
        self.path: Path = options.file
        self.missing = {*MISSING, *options.missing}
        if not self.path.is_file():
            raise ValueError(f"there is no file {self.path}")
        self.database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.database.execute("SET enable_progress_bar = false")
        with reading(self.path):
            if self.path.suffix.lower() in (".xlsx", ".xlsm"):
                whole = _read_sheet(self.database, self.path, options.sheet)
            else:
                whole = _read_text(self.database, options)
            if len(whole.columns) > MOST_COLUMNS:
                raise ValueError(
                    f"{self.path} has {len(whole.columns)} columns; the limit is {MOST_COLUMNS}"
                )
            cells = [f'"{name}"' for name in whole.columns]
            whole = whole.filter(" OR ".join(f"trim({cell}) <> ''" for cell in cells))
            head = whole.limit(max(200, min(SAMPLE_ROWS, 200_000 // len(cells)))).fetchall()
        rows = [
            [unicodedata.normalize("NFC", (cell or "").strip()) for cell in row] for row in head
        ]
        titles = self._count_titles(rows)
        first, *rest = rows[titles:]
        # R leaves the row names' column out of the header.
        if rest and head[titles][-1] is None and rest[0][-1] and head[titles][-2] is not None:
            first = ["", *first[:-1]]
        self.has_header = options.header
        if self.has_header is None:
            self.has_header = self._is_header(first, rest, known_names)
        data = rest if self.has_header else rows[titles:]
        if not data:
            raise ValueError(f"{self.path} has no rows of data")

        used = [i for i in range(len(cells)) if first[i] or any(row[i] for row in data)]
        self.names = [
            first[i] if self.has_header else str(place + 1) for place, i in enumerate(used)
        ]
        self.sample = [[row[i] for row in data] for i in used]
        kept = ", ".join(f"{cells[i]} AS c{place}" for place, i in enumerate(used))
        self.relation = whole.limit(2**61, titles + self.has_header).project(kept)
        for name, count in Counter(self.names).items():
            if name and count > 1:
                raise ValueError(
                    f"{count} columns are named {name!r}; rename one, "
                    "or pass --no-header if that row is data"
                )

    def _count_titles(self, rows: list[list[str]]) -> int:
        """Rows above the table have one or two cells."""
        if not rows:
            raise ValueError(f"{self.path} is empty")
        filled = [sum(map(bool, row)) for row in rows]
        usual = sorted(filled)[len(filled) // 2]
        for place, count in enumerate(filled):
            if count > min(2, usual // 2) or any(
                NUMBER.fullmatch(cell) for cell in rows[place][:1]
            ):
                return place
        return 0

    def holds_numbers(self, cells: list[str]) -> bool:
        present = [cell for cell in cells if cell not in self.missing]
        return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in present) >= len(present)

    def _is_header(self, first: list[str], rest: list[list[str]], known_names: list[str]) -> bool:
        like_names = like_data = 0
        for cell, *below in zip(first, *rest[:1000], strict=True):
            if cell in known_names and not cell.isdecimal() and cell not in below:
                return True
            if cell in self.missing:
                continue
            if self.holds_numbers(below):
                like_data += bool(NUMBER.fullmatch(cell))
                like_names += not NUMBER.fullmatch(cell)
            elif 2 * len(set(below)) <= len(below):
                like_data += cell in below
                like_names += cell not in below
        cells = [cell for cell in first if cell]
        counts_columns = len(cells) > 2 and cells == [str(i) for i in range(len(cells))]
        if counts_columns or (like_names and like_data and like_names < 3 * like_data):
            raise ValueError(
                f"the first row of {self.path} ({', '.join(first[:6])}) could be names or data; "
                "pass --header or --no-header"
            )
        return like_names >= like_data

    def find(self, column: str, flag: str) -> int:
        """The place of a column that the user has named or numbered."""
        if column in self.names:
            return self.names.index(column)
        if column.isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        if column == "last":
            return len(self.names) - 1
        shown = ", ".join(map(repr, self.names[:40])) + (", ..." if len(self.names) > 40 else "")
        raise ValueError(f"{flag}: there is no column {column!r}; the columns are {shown}")
