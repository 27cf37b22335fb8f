"""A comparison as text, JSON, CSV and HTML."""

import io
import json
import math
from html import escape
from typing import Any

from losskit_cli.outputs import write_csv

Report = dict[str, Any]
Table = list[list[str]]

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1em 0 }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child { text-align: left }
.bar { width: 14em } .bar div { height: .8em; background: #4a7fb5 }
:root { color-scheme: light dark }
"""


def _widths(hidden: list[int]) -> str:
    return ",".join(map(str, hidden)) or "0"


def _figure(report: Report, error: float) -> str:
    return f"{error:.2%}" if report["task"] == "classification" else f"{error:.4g}"


def _ranking(report: Report) -> Table:
    classifies = report["task"] == "classification"
    table = [["loss", "hidden", "error" if classifies else "RMSE", "std", "epoch", "p", ""]]
    for place, row in enumerate(report["rows"]):
        verdict = "best" if place == 0 else "worse *" if row["significantly_worse"] else ""
        verdict += f" ({row['failed']} failed)" if row["failed"] else ""
        figures = [_figure(report, row["error"]), _figure(report, row["std"]), str(row["epoch"])]
        p_value = f"{row['p_value']:.3f}" if place else ""
        table.append([row["loss"], _widths(row["hidden"]), *figures, p_value, verdict])
    baseline = "baseline: majority class" if classifies else "baseline: the mean"
    return [*table, [baseline, "", _figure(report, report["baseline"]), "", "", "", ""]]


def _legend(report: Report) -> str:
    return (
        f"Means over {report['repeats']} splits. * significantly worse than the best "
        "(p < 0.05, corrected resampled t-test); the others may differ from it by chance."
    )


def _verdict(report: Report) -> str:
    held, best = report["held_out"], report["rows"][0]
    if report["task"] == "classification":
        figures = f"error {held['error']:.2%}, balanced error {held['balanced_error']:.2%}"
    else:
        figures = (
            f"RMSE {held['error']:.4g}, median absolute error {held['median_absolute_error']:.4g}"
        )
    return (
        f"The winner ({best['loss']}, hidden {_widths(best['hidden'])}) on {held['rows']} rows "
        f"that played no part in choosing it: {figures}."
    )


def _confusion(report: Report) -> Table:
    classes, counts = (report["held_out"].get(key, []) for key in ("classes", "confusion"))
    rows = [[name, *map(str, row)] for name, row in zip(classes, counts, strict=True)]
    return [["true \\ predicted", *classes], *rows] if rows else []


def _aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in table
    )


def as_text(report: Report) -> str:
    parts = (
        _aligned(_ranking(report)),
        _legend(report),
        _verdict(report),
        _aligned(_confusion(report)),
    )
    return "\n\n".join(filter(None, parts))


def as_json(report: Report) -> str:
    # JSON has no NaN, which is the deviation of a single repeat.
    finite = json.loads(json.dumps(report), parse_constant=lambda _: None)
    return json.dumps(finite, indent=2, ensure_ascii=False) + "\n"


def as_csv(report: Report) -> str:
    stream = io.StringIO()
    rows = [{**row, "hidden": " ".join(map(str, row["hidden"]))} for row in report["rows"]]
    write_csv(stream, list(rows[0]), (list(row.values()) for row in rows))
    return stream.getvalue()


def _html_table(table: Table, bars: list[float] | None = None) -> str:
    lines = []
    for place, row in enumerate(table):
        tag = "td" if place else "th"
        cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        if bars and place:
            cells += f'<td class="bar"><div style="width:{bars[place - 1]:.1%}"></div></td>'
        lines.append(f"<tr>{cells}</tr>")
    return "<table>\n" + "\n".join(lines) + "\n</table>" if lines else ""


def as_html(report: Report) -> str:
    errors = [row["error"] for row in report["rows"]] + [report["baseline"]]
    largest = max(filter(math.isfinite, errors), default=0) or 1
    title = escape(f"Losses compared on {report['file']}")
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><style>{STYLE}</style>
<h1>{title}</h1>
<p>{escape(report["summary"])}</p>
{_html_table(_ranking(report), [min(1, error / largest) for error in errors])}
<p>{escape(_legend(report))}</p>
<h2>The winner on new rows</h2>
<p>{escape(_verdict(report))}</p>
{_html_table(_confusion(report))}
</html>
"""
