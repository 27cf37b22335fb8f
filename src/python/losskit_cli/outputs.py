"""Writes files whole or not at all, and never over an input."""

import csv
import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from losskit_cli.grid import NUMBER


def check_outputs(outputs: Sequence[Path], table: Path) -> None:
    """Before the work starts, so that none is lost."""
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("two outputs name the same file")
    for path in outputs:
        if path.exists() and table.exists() and path.samefile(table):
            raise ValueError(f"{path} is the input; name another file to write")
        if path.is_dir():
            raise ValueError(f"{path} is a folder; name a file to write")
        if not os.access(path.resolve().parent, os.W_OK) or not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist or is read-only")


def replace_file(path: Path, text: str) -> None:
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_cell(value: Any) -> Any:
    """Keeps a spreadsheet from running a user's text as a formula."""
    runs = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if runs and len(value) > 1 and not NUMBER.fullmatch(value) else value


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(as_cell, header))
    writer.writerows(rows)
