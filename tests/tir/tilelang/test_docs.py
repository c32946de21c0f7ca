import sys

import pytest

from tests.support import docs, tools
from tests.tir.tilelang.support.lowering import newest_only

PRINT_THE_MERGE = """
import tilelang
print(tilelang.transform.MergeSharedMemoryAllocations.__module__)
"""


@newest_only
@pytest.mark.parametrize("code", docs.blocks("python", plugin="tilelang"))
def test_python_examples_do_what_the_manual_says(code, tmp_path):
    enables = "enable()" in code
    (script := tmp_path / "example.py").write_text(code + (PRINT_THE_MERGE if enables else ""))
    printed = tools.output_of(sys.executable, script, cwd=tmp_path)
    if enables:
        assert printed.startswith("samebytes.")
    else:
        assert f"```\n{printed.strip()}\n```" in (tools.ROOT / "docs/tilelang.md").read_text()
