from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--update-expected", action="store_true", help="rewrite tests/expected")


@pytest.fixture
def expected(request):
    """Compare text with a file in tests/expected."""

    def compare(name, text):
        path = Path(__file__).parent / "expected" / name
        if request.config.getoption("--update-expected"):
            path.write_text(text)
        assert text == path.read_text()

    return compare
