"""The examples in the docs run."""

import re
import runpy
import subprocess
from pathlib import Path

import pytest
import torch
from torch import nn

import braze
from checks import ROOT, counting

BINARIES = Path(braze.__file__).parent / "lib"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    braze.disable()
    Path("guide.py").write_text("\n".join(blocks("docs/guide.md", "python")))
    with counting() as counts:
        runpy.run_path("guide.py")
    assert counts["launches"] > 0 and counts["fallbacks"] == 0


def test_the_cpp_page_quotes_the_examples():
    def squeezed(code):
        return " ".join(code.split())

    examples = [squeezed(path.read_text()) for path in (ROOT / "examples").glob("*.cpp")]
    quotes = blocks("docs/cpp.md", "cpp")
    assert quotes
    for quote in quotes:
        assert any(squeezed(quote) in example for example in examples), quote


@pytest.mark.parametrize("name", ["fusion", "hand_schedule"])
def test_cpp_example(name):
    assert "agrees with ATen" in subprocess.check_output([BINARIES / f"example_{name}"], text=True)


def test_libtorch_runs_a_saved_model_fused(tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8))
    torch.jit.script(model).save(tmp_path / "model.pt")
    command = [BINARIES / "example_run_model", tmp_path / "model.pt", "4", "8"]
    assert subprocess.check_output(command, text=True).startswith("1 fused launches")
