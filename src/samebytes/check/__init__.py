"""Finding non-determinism in any compiler: its cause, its pass and its line.

A `Command` goes in and a report comes out. `investigation` is the outline, and the folders are its
stages. Of the rest of samebytes, this imports only `errors`.
"""

from typing import TYPE_CHECKING, Any

from samebytes.check.command import Command
from samebytes.check.investigation import check, replay
from samebytes.check.report.check_report import CheckReport

if TYPE_CHECKING:
    from samebytes.check.suite.sweep import check_each

__all__ = ["CheckReport", "Command", "check", "check_each", "replay"]


def __getattr__(name: str) -> Any:
    """Every worker imports this file, and few need the suites' code."""
    if name != "check_each":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from samebytes.check.suite.sweep import check_each

    return check_each
