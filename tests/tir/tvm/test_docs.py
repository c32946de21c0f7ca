import sys

import pytest

from tests.support import docs, tools


@pytest.mark.parametrize("code", docs.blocks("python", plugin="tvm"))
def test_python_examples_run(code, tmp_path):
    assert "assert" in code
    (script := tmp_path / "example.py").write_text(code)
    tools.output_of(sys.executable, script)
