"""Finding non-determinism in any compiler: its cause, its pass and its line."""

from samebytes.check.command import Command
from samebytes.check.investigation import check, replay
from samebytes.check.report.check_report import CheckReport
from samebytes.check.suite.server import check_each
from samebytes.check.suite.suite_report import SuiteReport

__all__ = ["CheckReport", "Command", "SuiteReport", "check", "check_each", "replay"]
