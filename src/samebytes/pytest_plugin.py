"""The fixture `same_bytes`, which pytest finds by an entry point.

A function cannot be sent to another process, so each run is pytest again, on that one test.
"""

import os
import sys
from collections.abc import Callable
from itertools import count
from typing import Any

import pytest

_CALL = "SAMEBYTES_FIXTURE_CALL"  # In a run: which call of the fixture to print the result of.


@pytest.fixture
def same_bytes(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`same_bytes(function)` fails unless `function` returns the same in every fresh process.

    Further keywords are those of `samebytes.check.check`.
    """
    numbers = count()

    def assert_same(function: Callable[[], object], **options: Any) -> None:
        __tracebackhide__ = True
        number = str(next(numbers))
        if _CALL not in os.environ:
            function()  # Its own failure is best told here.
            if complaint := _checked(request, number, options):
                pytest.fail(complaint, pytrace=False)
        elif os.environ[_CALL] == number:
            _print_and_exit(request, function())

    return assert_same


def _checked(request: pytest.FixtureRequest, number: str, options: dict[str, Any]) -> str:
    from samebytes.check import Command, check
    from samebytes.check.report.check_report import NO_DIFFERENCE

    test = f"{request.path}::{request.node.nodeid.partition('::')[2]}"
    words = [sys.executable, "-m", "pytest", "-qq", "--assert=plain", "-p", "no:cacheprovider"]
    words += ["--numprocesses=0"] if request.config.pluginmanager.hasplugin("xdist") else []
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_XDIST_")}
    folder = request.config.invocation_params.dir
    command = Command(
        [*words, test], ignore_stderr=True, cwd=folder, env=inherited | {_CALL: number}
    )
    report = check(command, **options)
    if report.verdict == NO_DIFFERENCE:
        return ""
    report.replay = report.replay and f"{_CALL}={number} {report.replay}"
    return str(report)


def _print_and_exit(request: pytest.FixtureRequest, result: object) -> None:
    """pytest's summary would have a duration in it."""
    data = result if isinstance(result, bytes) else os.fsencode(str(result))
    capture: Any = request.config.pluginmanager.getplugin("capturemanager")
    capture.suspend_fixture()
    capture.suspend_global_capture()
    with open(1, "wb") as stdout:
        stdout.write(data)
    os._exit(0)
