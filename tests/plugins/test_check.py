"""`samebytes check` on a script that compiles with Triton."""

import sys

from samebytes.check import Command, check
from tests.support.first_pass import first_pass_of

SCRIPT = """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
from triton._C.libtriton import passes

ORDER = [len(name) for name in {"q", "key", "value", "gate"}]
FRONT = tl.constexpr(ORDER[0] if "front" in __import__("sys").argv else 0)
if not FRONT.value:  # A pass that does its work or not, as the seed has it.
    usual = passes.common.add_cse
    passes.common.add_cse = lambda manager: ORDER[0] > 3 and usual(manager)

@triton.jit
def kernel(P):
    at = P + FRONT + tl.arange(0, 128)
    tl.store(at, tl.load(at) + tl.load(at))

source = triton.compiler.ASTSource(kernel, {"P": "*fp32"})
print(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ttir"])
"""


def script_in(folder, *arguments):
    (folder / "script.py").write_text(SCRIPT)
    return Command([sys.executable, "script.py", *arguments], cwd=folder)


def test_a_fault_before_tritons_passes_is_the_front_ends(tmp_path):
    report = check(script_in(tmp_path, "front"), hold=["path"])
    assert (report.causes, report.first_pass) == (["hash-seed"], "front end"), str(report)
    assert report.locations == [f"{tmp_path}/script.py:6"]


def test_a_pass_of_triton_is_named(tmp_path):
    assert "CSE" in first_pass_of(script_in(tmp_path), hold=["path"])
