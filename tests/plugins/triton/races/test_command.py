"""`samebytes races`, on files of TTGIR and on scripts that are written for a GPU."""

import importlib.util
import json
import re
import sys

import pytest

from tests.plugins.triton.races import shapes
from tests.plugins.triton.races.compiling import compiled, mended
from tests.support import tools

needs_pytorch = pytest.mark.skipif(
    importlib.util.find_spec("torch") is None, reason="only the newer environment has PyTorch"
)

TUNED = """
import sys, torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": n}) for n in (32, 128)], key=[], cache_results=True)
@triton.jit
def shift(source, target, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at))

data = torch.zeros(1000, device="cuda")
shift[(1,)](data, data[int(sys.argv[1]):])
"""

COMPILED = """
import torch

@torch.compile
def update(x, y):
    return x.add_(y.softmax(-1)).sum(0)

x, y = torch.randn(64, 512, device="cuda"), torch.randn(64, 512, device="cuda", requires_grad=True)
update(x, y).sum().backward()
"""


def races(*arguments, **options):
    return tools.run(sys.executable, "-m", "samebytes", "races", *arguments, **options)


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "racy.ttgir", tmp_path / "mended.ttgir"
    for path, body in zip(paths, [shapes.COUNTER, mended(shapes.COUNTER)], strict=True):
        path.write_text(compiled(body, tmp_path).asm["ttgir"])
    return paths


def test_files_have_the_exit_status_of_their_verdict(files, tmp_path):
    racy, safe = files
    proved = races(safe)
    assert (proved.returncode, proved.stderr) == (0, "")
    shown = races(racy, safe, "--json", report := tmp_path / "report.json")
    assert shown.returncode == 1
    assert ":8: tl.store(ids, place + 256)" in shown.stdout
    assert json.loads(report.read_text())["findings"][0]["buffer"] == "ids"
    assert races(racy, "--known", report).returncode == 0


def test_ttir_is_refused(tmp_path):
    (path := tmp_path / "kernel.ttir").write_text(compiled(shapes.COUNTER, tmp_path).asm["ttir"])
    result = races(path)
    assert result.returncode == 2
    assert "this is no TTGIR" in result.stderr


@needs_pytorch
@pytest.mark.parametrize("gpu", ["sm_90a", "gfx942"])
def test_each_configuration_is_examined_with_its_launch(gpu, tmp_path):
    (script := tmp_path / "script.py").write_text(TUNED)
    for offset, verdicts in [("500", ["proved", "proved"]), ("64", ["faulty", "proved"])]:
        result = races("--gpu", gpu, "--json", "-", "--", sys.executable, script, offset)
        report = json.loads(result.stdout)
        assert report["command_status"] == 0, result.stderr
        assert sorted(each["verdict"] for each in report["kernels"]) == verdicts
    assert not list(tmp_path.rglob("*.autotune.json"))


@needs_pytorch
def test_the_kernels_of_torch_compile_are_examined(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    (script := tmp_path / "script.py").write_text(COMPILED)
    result = races("--gpu", "sm_90a", "--json", "-", "--", sys.executable, script)
    report = json.loads(result.stdout)
    assert (report["verdict"], report["command_status"]) == ("proved", 0), result.stderr
    assert any("softmax" in each["name"] for each in report["kernels"])
    assert [each.name for each in (tmp_path / "inductor").iterdir()] == ["samebytes-races"]


@needs_pytorch
def test_the_manual_shows_what_is_printed():
    manual = (tools.ROOT / "docs/triton-races.md").read_text()
    command, printed = re.search(r"(?s)```\n\$ samebytes races (.*?)\n(.*?)```", manual).groups()
    words = [sys.executable if each == "python" else each for each in command.split()]
    assert races(*words, cwd=tools.ROOT).stdout == printed


ADVANCE = """import triton, triton.language as tl

@triton.jit
def advance(cursor, out):
    slot = tl.load(cursor)
    tl.store(cursor, slot + 1)
    tl.store(out + tl.arange(0, 128), slot)
"""

CALLER = """import triton
from helpers import advance

@triton.jit
def kernel(cursor, out):
    advance(cursor, out)

triton.compile(triton.compiler.ASTSource(kernel, {"cursor": "*i32", "out": "*i32"}))
"""


def project(folder):
    folder.mkdir()
    (folder / "helpers.py").write_text(ADVANCE)
    (folder / "main.py").write_text(CALLER)
    return folder / "main.py"


def test_a_copy_of_a_cached_kernel_is_told_with_its_own_files(tmp_path):
    for name in "old", "new":
        result = races("--gpu", "sm_90a", "--", sys.executable, project(tmp_path / name))
        assert result.returncode == 1, result.stderr
        assert set(re.findall(r"(\w+)/(\w+)\.py", result.stdout)) == {
            (name, "main"),
            (name, "helpers"),
        }


@pytest.mark.parametrize("is_races_outside", [True, False])
def test_races_and_enable_may_run_each_other(is_races_outside, tmp_path):
    commands = [["races", "--gpu", "sm_90a", "--"], ["enable", "--barriers", "--"]]
    outer, inner = commands if is_races_outside else commands[::-1]
    samebytes = [sys.executable, "-m", "samebytes"]
    script = project(tmp_path / "project")
    result = tools.run(*samebytes, *outer, *samebytes, *inner, sys.executable, script)
    assert "main.py:5): proved" in result.stderr
    assert "1 kernel: 1 proved" in result.stdout
    assert "Races between blocks are not looked for" in result.stdout
    assert "Triton: 0 hits, 1 misses" in result.stderr


STENCIL = """import triton, triton.language as tl

@triton.jit
def smooth(data, steps):
    at = tl.arange(0, 128)
    for _ in range(steps):
        x = tl.load(data + (at + 1) % 128)
        tl.debug_barrier()
        tl.store(data + at, x + 1)

triton.compile(triton.compiler.ASTSource(smooth, {"data": "*fp32", "steps": "i32"}))
"""


def test_a_known_race_does_not_cover_its_lines_in_the_other_order(tmp_path):
    script, known = tmp_path / "smooth.py", tmp_path / "known.json"
    command = "--gpu", "sm_90a", "--", sys.executable, script
    script.write_text(STENCIL)
    assert races("--json", known, *command).returncode == 1
    assert races("--known", known, *command).returncode == 0
    script.write_text(STENCIL.replace("        tl.debug_barrier()\n", ""))
    result = races("--known", known, *command)
    assert result.returncode == 1
    assert re.findall(r"Put .* before .*smooth.py:(\d+)", result.stdout) == ["8"]
