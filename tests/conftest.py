import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.support.corpus import corpus_folder


def pytest_addoption(parser):
    parser.addoption("--update-expected", action="store_true", help="rewrite tests/expected")


def pytest_configure():
    corpus_folder()  # A wrong name stops the run here, with one message.
    # Under nohup, or in the background, what the tests start would ignore their signals too.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_terminal_summary(terminalreporter):
    """Say why tests were skipped, however quiet the run, so that a pass is not overrated."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in sorted(reasons.items()):
        terminalreporter.write_line(f"{count} skipped: {reason}", yellow=True)


@pytest.fixture
def expected(request):
    """Compare text with a file in tests/expected."""

    def compare(name, text):
        path = Path(__file__).parent / "expected" / name
        if request.config.getoption("--update-expected"):
            path.write_text(text)
        assert text == path.read_text()

    return compare
