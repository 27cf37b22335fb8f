"""Runs the Python and the losskit commands in the README and docs/. docs.cmake takes the C++."""

import re
import shlex

import pytest
import torch
from support import ROOT

import losskit
from losskit_cli import main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    # What the blocks take for granted.
    y = torch.arange(60) % 3
    scope = {"torch": torch, "losskit": losskit, "y": y, "X": torch.randn(60, 5) + y[:, None]}
    scope |= {"prediction": torch.randn(60, 3, requires_grad=True), "target": torch.randn(60, 3)}
    for language, code in blocks:
        for mark, extra in (
            ("sklearn", "sklearn"),
            ("import plot", "matplotlib"),
            ("onnx", "onnxscript"),
        ):
            if language == "python" and mark in code:
                pytest.importorskip(extra)
        if language == "python" and ("torch.jit" not in code or hasattr(torch.jit, "load")):
            exec(code, scope)
        for command in re.findall(r"^losskit (.*)", code if language == "sh" else "", re.MULTILINE):
            pytest.importorskip("duckdb")
            assert main(shlex.split(command, comments=True)) == 0


def test_the_page_on_custom_losses_shows_the_example():
    page = (ROOT / "docs/custom-losses.md").read_text()
    assert (ROOT / "examples/custom_loss/soft_cap.h").read_text() in page
