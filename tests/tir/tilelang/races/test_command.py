"""`samebytes races`, on scripts that are written for a GPU."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest

from tests.support import tools
from tests.tir.tilelang.support.lowering import newest_only

SCRIPT = """
import sys, tilelang, torch
import tilelang.language as T

@tilelang.jit(out_idx=[1])
def reversal(length, shift):
    rows = T.dynamic("rows")
    matrix = T.Tensor((rows, length), "float32")

    @T.prim_func
    def reverse(source: matrix, out: matrix):
        with T.Kernel(rows, threads=length) as row:
            t = T.get_thread_binding()
            tile = T.alloc_shared(length, "float32")
            tile[t] = source[row, t]
            out[row, t] = tile[length - 1 - t + shift]

    return reverse

class Reversal(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, x: x + torch.zeros(1, device="cuda"))

Reversal.apply(torch.ones(1, device="cuda", requires_grad=True)).backward()
assert torch.cuda.get_device_capability() == (9, 0)
for length in (64, 128):
    source = torch.randn(3, length, device="cuda")
    out = reversal(length, int(sys.argv[1]))(source)
    assert out.is_cuda and out.shape == source.shape
    torch.testing.assert_close(out, source.flip(1).cuda())
"""
LOWERING = """
import sys
from tests.tir.tilelang.support import faulty, lowering
getattr(lowering, sys.argv[1])(faulty.update_by_every_thread())
"""


def races(*arguments, **options):
    return tools.run(sys.executable, "-m", "samebytes", "races", *arguments, **options)


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "script.py").write_text(SCRIPT)
    return sys.executable, path


def test_a_script_runs_unchanged_without_a_gpu_and_in_a_shell(script):
    result = races("--gpu", "sm_90a", "--", "sh", "-c", '"$0" "$1" 0', *script)
    assert result.returncode == 0
    assert "2 kernels: 2 proved, 0 with a fault, 0 open.\n" in result.stdout
    assert result.stderr.count(": proved") == 2


def test_a_fault_fails_until_it_is_known_even_on_another_line(script, tmp_path):
    known, junit = tmp_path / "known.json", tmp_path / "junit.xml"
    result = races("--gpu=sm_90a", "--json", known, "--junit", junit, "--", *script, "1")
    assert (result.returncode, result.stdout.count("has a read outside tile")) == (1, 1)
    assert [each["address"] for each in json.loads(known.read_text())["findings"]] in (
        [256, 512],
        [512, 256],
    )
    assert len(ElementTree.parse(junit).findall(".//failure")) == 2
    script[1].write_text(f"\n\n{SCRIPT}")
    result = races("--gpu=sm_90a", "--known", known, "--", *script, "1")
    assert (result.returncode, "The findings of 2 are known" in result.stdout) == (0, True)


@pytest.mark.parametrize(("lowering", "status"), [("stock", 1), ("ours", 0)])
def test_the_kernel_that_the_command_gets_is_examined(lowering, status):
    result = races("--", sys.executable, "-c", LOWERING, lowering, cwd=tools.ROOT)
    assert result.returncode == status, result.stdout + result.stderr


@newest_only
def test_the_example_prints_what_the_manual_says():
    shown = re.search(
        r"(?s)```\n\$ samebytes races (.*?)\n(.*?)```", (tools.ROOT / "docs/races.md").read_text()
    )
    arguments = [sys.executable if each == "python" else each for each in shown[1].split()]
    assert races(*arguments, cwd=tools.ROOT).stdout.endswith(shown[2])
