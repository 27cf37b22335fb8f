"""The commands, on tables as people save them."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import BUILT, ROOT, python

pytest.importorskip("duckdb")
openpyxl = pytest.importorskip("openpyxl")

import losskit
from losskit_cli import main
from losskit_cli.arguments import parse
from losskit_cli.data import read_training_data

HEADER = ["size", "mass", "colour", "kind"]


def make_rows():
    random = np.random.default_rng(0)
    sizes, colours = random.normal(5, 2, 90).round(2), 30 * ["red", "green", "Red"]
    return [
        [
            size,
            int(random.integers(50)),
            colour,
            "a" if size > 6 else "A" if colour == "red" else "b",
        ]
        for size, colour in zip(sizes.tolist(), colours, strict=True)
    ]


ROWS = make_rows()


def as_text(rows=ROWS, header=HEADER, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [header, *rows] if row)


def with_cell(row, column, text):
    rows = [list(each) for each in ROWS]
    rows[row][column] = text
    return as_text(rows)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text(as_text())
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(command, fails=False):
        assert main(command.split()) == fails
        printed = capsys.readouterr()
        return printed.err if fails else printed.out

    return run


def read(folder, contents, *flags):
    (folder / "table.csv").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    return read_training_data(parse(["fit", "table.csv", "-o", "model.pt", *flags]))


def assert_is_clean(data):
    assert data.features[:, :2].tolist() == np.float32([row[:2] for row in ROWS]).tolist()
    assert [data.categories[2][int(code)] for code in data.features[:, 2]] == [
        row[2] for row in ROWS
    ]
    assert data.targets.tolist() == [row[3] for row in ROWS]


NUMBERED = [[i + 1, *row] for i, row in enumerate(ROWS)]
FORMS = {
    "clean": as_text(),
    "semicolons and decimal commas": as_text(delimiter=";").replace(".", ","),
    "tabs": as_text(delimiter="\t"),
    "spaces after commas": as_text(delimiter=", "),
    "BOM and CRLF": "\ufeff" + as_text().replace("\n", "\r\n"),
    "title rows": "Measurements, spring\n\n" + as_text(),
    "padded title and semicolons": "Report;;;\n;;;\n" + as_text(delimiter=";").replace(".", ","),
    "bare title and semicolons": "Report\n" + as_text(delimiter=";").replace(".", ","),
    "blank rows": as_text().replace("\n", "\n\n,,,\n", 3) + ",,,\n\n",
    "empty columns": as_text().replace("\n", ",,\n"),
    "a line break in a cell": as_text(header=['"size\nin cm"', *HEADER[1:]]),
    "no header": as_text(header=None),
    "row names": as_text(NUMBERED, ['""', *HEADER]),
    "row names without a header cell": as_text(NUMBERED),
    "an id column": as_text(NUMBERED, ["Sample ID", *HEADER]),
    "names of people": as_text([[f"person {i}", *row] for i, *row in NUMBERED], ["who", *HEADER]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_table(form, folder):
    assert_is_clean(read(folder, FORMS[form]))


@pytest.mark.parametrize(
    ("contents", "message", "flags"),
    [
        (
            as_text().replace("size", "größe").encode("latin-1"),
            "--encoding",
            ["--encoding", "latin-1"],
        ),
        (as_text().encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        (
            as_text(header=["2019", "2020", "colour", "kind"]),
            "--header or --no-header",
            ["--header"],
        ),
    ],
    ids=["latin-1", "utf-16", "numbers as names"],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(contents, message, flags, folder):
    with pytest.raises(ValueError, match=message):
        read(folder, contents)
    assert_is_clean(read(folder, contents, *flags))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (
            with_cell(40, 0, "4.2 cm"),
            "column 'size' holds numbers, but row 41 .* '4.2 cm'.*--missing",
        ),
        (with_cell(40, 0, "inf"), "row 41 .* 'inf'"),
        (with_cell(40, 1, '"1,234"'), "row 41 .* '1,234'"),
        (as_text([[f'"{i},500"', *row[1:]] for i, *row in NUMBERED]), "decimals or thousands"),
        (as_text([[f"{row[0]}%", *row[1:]] for row in ROWS]), "'size' has values such as"),
        (as_text([*ROWS[:9], ROWS[9][:2], *ROWS[10:]]), "row 10 of the data has too few cells"),
        (as_text([*ROWS[:9], [*ROWS[9], 7], *ROWS[10:]]), "too many cells|no name"),
        (as_text(header=["size", "size", "colour", "kind"]), "2 columns are named 'size'"),
        (as_text(rows=[]), "no rows of data"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20] if "\n" not in value else "",
)
def test_nothing_is_silently_misread(contents, message, folder):
    with pytest.raises(ValueError, match=message):
        read(folder, contents)


def test_the_summary_states_the_task_and_what_was_done(folder):
    data = read(folder, with_cell(3, 1, "?").replace(",b\n", ",NA\n", 2))
    assert data.summary == (
        "88 rows, 3 features; target kind: classification, 3 classes; one-hot coded: colour; "
        "1 missing values filled with means; 2 rows without a target left out"
    )
    assert not read(folder, as_text(), "--target", "mass").classifies
    assert read(folder, as_text(), "--target", "2", "--task", "classification").classifies
    assert read(folder, as_text(), "--ignore", "mass", "colour").names == ["size"]
    stamps = [[1.7e9 + i, *row[1:]] for i, row in enumerate(ROWS)]
    assert read(folder, as_text(stamps)).features[:, 0].tolist() == [row[0] for row in stamps]


def test_from_a_spreadsheet_to_a_stock_libtorch_program(run):
    book = openpyxl.Workbook()
    rows = [[None, *ROWS[0][1:]], [*ROWS[1][:2], None, ROWS[1][3]], *ROWS[2:]]
    for row in ["Our measurements"], [], HEADER, *rows:
        book.active.append(row)
    book.save("table.xlsx")
    assert "2 missing values filled" in run("fit table.xlsx --target kind -o model.pt")
    header, *answers = csv.reader(io.StringIO(run("predict model.pt table.xlsx")))
    assert header == ["prediction", "p(A)", "p(a)", "p(b)"]
    assert np.mean([answer[0] == row[3] for answer, row in zip(answers, rows, strict=True)]) > 0.95
    for row, answer in list(zip(rows, answers, strict=True))[:4]:
        cells = ["nan" if cell is None else str(cell) for cell in row[:3]]
        served = subprocess.check_output(
            [BUILT.parent / "examples/serve", "model.pt", *cells], text=True
        )
        assert served.split()[0] == answer[0]
        assert float(served.split()[1]) == pytest.approx(max(map(float, answer[1:])), rel=1e-4)
    model, x = losskit.load("model.pt"), torch.tensor([[5, 9, 2], [torch.nan, 3, torch.nan]])
    torch.testing.assert_close(model.to_module()(x), model(x))


def test_predict_matches_columns_by_name(run, folder):
    run("fit clean.csv --loss ce -o model.pt")
    (folder / "new.csv").write_text(
        as_text([["x", *row[2::-1]] for row in ROWS[::3]], ["more", *HEADER[2::-1]])
    )
    assert (
        run("predict model.pt new.csv").split()[1:]
        == run("predict model.pt clean.csv").split()[1::3]
    )
    for contents, message in [
        ("size,colour\n1,red\n", "lacks the column(s) 'mass'"),
        ("size,mass,colour\n1,2,pink\n", "'colour' has 'pink', which training did not have"),
        ("size,mass,colour\n1,,red\n", "'mass' has no value in row 1"),
    ]:
        (folder / "new.csv").write_text(contents)
        assert message in run("predict model.pt new.csv", fails=True)


def test_compare_ranks_and_writes_reports(run, folder):
    hostile = as_text().replace(",b\n", ",=HYPERLINK(<script>)\n")
    (folder / "table.csv").write_text(hostile)
    printed = run(
        "compare table.csv --losses ce mse --hidden 0 4 --json r.json --csv r.csv --html r.html"
    )
    report = json.loads((folder / "r.json").read_text())
    errors = [row["error"] for row in report["rows"]]
    assert errors == sorted(errors)
    assert errors[0] < 0.5 * report["baseline"]
    assert [
        float(row["error"]) for row in csv.DictReader(io.StringIO((folder / "r.csv").read_text()))
    ] == errors
    confusion = np.array(report["held_out"]["confusion"])
    assert confusion.sum() == 18
    assert report["held_out"]["balanced_error"] == pytest.approx(
        1 - (confusion.diagonal() / confusion.sum(1)).mean()
    )
    assert "baseline: majority class" in printed
    assert "<script>" not in (folder / "r.html").read_text()

    stored = json.loads((ROOT / "tests/python/samples/report_1.json").read_text())
    for old, new in (
        (stored, report),
        (stored["rows"][0], report["rows"][0]),
        (stored["held_out"], report["held_out"]),
    ):
        assert {key: type(new[key]) for key in old} == {key: type(old[key]) for key in old}

    run("fit table.csv -o model.pt")
    assert "\n'=HYPERLINK" in run("predict model.pt table.csv")


def test_groups_stop_a_leak_between_splits(run, folder):
    random = np.random.default_rng(0)
    people = [[*random.normal(size=6).round(3), f"p{i}", "ab"[i % 2]] for i in range(30)]
    (folder / "visits.csv").write_text(as_text(8 * people, [*"uvwxyz", "person", "kind"]))
    errors = []
    for flag in "--ignore", "--group":
        run(f"compare visits.csv {flag} person --losses ce --hidden 16 --json r.json")
        errors.append(json.loads((folder / "r.json").read_text())["rows"][0]["error"])
    assert errors[0] < 0.1 < 0.3 < errors[1]


@pytest.mark.parametrize("target", ["kind", "size"])
def test_compare_tries_the_losses_that_fit_chooses_among(target, run, folder):
    run(f"compare clean.csv --target {target} --hidden 0 --repeats 1 --json r.json")
    compared = [row["loss"] for row in json.loads((folder / "r.json").read_text())["rows"]]
    data = read_training_data(parse(["fit", "clean.csv", "-o", "m.pt", "--target", target]))
    candidates = losskit.fit(data.features, data.targets, hidden=4).report["candidates"]
    # fit's report spells out the parameters that were left at their defaults.
    assert len(compared) == len(candidates) > 1
    for loss in compared:
        assert any(f"{each['loss']}:".startswith(f"{loss}:") for each in candidates), loss


def test_compares_regression(run):
    assert "median absolute error" in run("compare clean.csv --target size --repeats 3")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -o m.pt", "there is no file absent.csv"),
        ("fit clean.csv -o clean.csv", "clean.csv is the input"),
        ("compare clean.csv --csv ./clean.csv", "is the input"),
        ("fit clean.csv -o no/m.pt", "folder does not exist"),
        ("fit clean.csv -o m.pt --target Kind", "no column 'Kind'; the columns are 'size'"),
        ("fit clean.csv -o m.pt --loss hubr", "unknown loss 'hubr'"),
        ("fit clean.csv -o m.pt --task regression", "'kind' holds text"),
        ("compare clean.csv --repeats 0", "repeats must be at least 1"),
        ("predict clean.csv clean.csv", "as a losskit model"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(command, message, run, folder):
    assert message in run(command, fails=True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"clean.csv": as_text()}


def test_help_does_not_load_torch():
    program = (
        "import sys; sys.modules['torch'] = None; import losskit_cli; losskit_cli.main(['--help'])"
    )
    assert "compare" in python("-c", program)


def test_a_missing_extra_gives_the_command_that_installs_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    monkeypatch.delitem(sys.modules, "losskit_cli.commands", raising=False)
    monkeypatch.delattr("losskit_cli.commands", raising=False)
    assert "-m pip install duckdb" in run("fit clean.csv -o m.pt", fails=True)
