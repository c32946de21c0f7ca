import sys

from tests.support import tools

TESTS = """
import pytest

NAMES = {"load", "store", "add", "jump"}

@pytest.mark.parametrize("arrange", [sorted, lambda names: [*names]], ids=["a", "b"])
def test_emit(same_bytes, arrange):
    print("This is no part of the result.", id(NAMES))
    same_bytes(lambda: " ".join(arrange(NAMES)), runs=8)
"""


def test_it_fails_with_the_report_only_where_the_result_varies(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    result = tools.run(sys.executable, "-m", "pytest", "-q", cwd=tmp_path)
    assert "1 failed, 1 passed" in result.stdout, result.stdout
    assert "test_emit[b]" in result.stdout
    assert "hash-seed" in result.stdout
    assert "test_it.py:6" in result.stdout
