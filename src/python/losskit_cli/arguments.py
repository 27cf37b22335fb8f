import argparse
from collections.abc import Sequence
from pathlib import Path


def _widths(text: str) -> list[int]:
    try:
        return [] if text == "0" else [int(width) for width in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 16 or 32,16") from None


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 1e18")
    return int(text)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a table: CSV or similar text, or xlsx")
    group = parser.add_argument_group("reading the table (found from the file unless given)")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    group.add_argument("--delimiter", metavar="CHAR")
    group.add_argument("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark")
    group.add_argument("--encoding", choices=["utf-8", "utf-16", "latin-1"], default="utf-8")
    group.add_argument("--sheet", metavar="NAME", help="of an xlsx file")
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="another mark of a missing value",
    )


def _add_columns(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("columns, by name or by number from 1")
    group.add_argument("--target", metavar="COL", help="what to predict (default: the last column)")
    for flag, meaning in [
        ("--ignore", "leave these out"),
        ("--text", "take these as categories, even numbers"),
        ("--keep", "use these although they look like row names"),
    ]:
        group.add_argument(
            flag, nargs="+", action="extend", default=[], metavar="COL", help=meaning
        )
    parser.add_argument(
        "--task", choices=["classification", "regression"], help="default: from the target"
    )
    parser.add_argument("--seed", type=_count, default=0)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "losskit", description="Find the loss that suits a table, and leave with a model."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    compare = commands.add_parser("compare", help="rank losses and sizes over many splits")
    _add_reading(compare)
    _add_columns(compare)
    compare.add_argument("--group", metavar="COL", help="rows with one value stay in one split")
    compare.add_argument("--losses", nargs="+", metavar="SPEC", help="such as ce mse exp:tau=-2")
    compare.add_argument(
        "--hidden",
        nargs="+",
        type=_widths,
        default=[[4], [16]],
        metavar="WIDTHS",
        help="such as 8 32,16",
    )
    compare.add_argument(
        "--repeats", type=_count, help="splits (default: 30, fewer for large tables)"
    )
    compare.add_argument("--epochs", type=_count, default=100)
    for form in "json", "csv", "html":
        compare.add_argument(
            f"--{form}", type=Path, metavar="FILE", help=f"write the result as {form.upper()}"
        )

    fit = commands.add_parser("fit", help="train a model and export it as TorchScript")
    _add_reading(fit)
    _add_columns(fit)
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.pt")
    fit.add_argument("--loss", default="auto", metavar="SPEC", help="default: auto")
    fit.add_argument("--hidden", type=_widths, metavar="WIDTHS", help="such as 16 or 32,16")

    predict = commands.add_parser("predict", help="print a model's predictions as CSV")
    predict.add_argument("model", type=Path, help="what fit wrote")
    _add_reading(predict)
    return parser.parse_args(arguments)
