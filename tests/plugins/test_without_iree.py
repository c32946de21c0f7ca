"""An install with no IREE. tools/test-plugins makes one, and tests both plug-ins in it too."""

import tomllib
from importlib.util import find_spec

import jax
import numpy
import pytest

from tests.support import tools

pytestmark = pytest.mark.skipif(find_spec("iree") is not None, reason="this install has IREE")

GENERIC = """
"func.func"() <{function_type = (i32, i32) -> i32, sym_name = "f"}> ({
^bb0(%a: i32, %b: i32):
  %sum = "arith.addi"(%a, %b) : (i32, i32) -> i32
  "func.return"(%sum) : (i32) -> ()
}) : () -> ()
"""


def output(command, text):
    result = tools.samebytes(command, "-", input=text)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("command", ["opt", "hash"])
def test_the_generic_form_works(command):
    assert output(command, GENERIC) == output(command, GENERIC.replace("(%a, %b)", "(%b, %a)"))


def test_jax_reads_its_own_syntax():
    text = jax.jit(lambda x: x * x).lower(numpy.float32(2)).as_text()
    assert "stablehlo.multiply %arg0, %arg0" in output("opt", text)


def test_custom_syntax_says_what_to_install():
    project = tomllib.loads((tools.ROOT / "pyproject.toml").read_text())["project"]
    (pinned,) = [each for each in project["dependencies"] if each.startswith("iree")]
    result = tools.samebytes("opt", tools.ROOT / "examples/saxpy.mlir")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.endswith(f"IREE, which is not installed: pip install {pinned}\n")
