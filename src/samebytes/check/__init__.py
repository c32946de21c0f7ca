"""Finding non-determinism in any compiler: its cause, its pass and its line."""

from samebytes.check.command import Command
from samebytes.check.investigation import check, replay
from samebytes.check.report import Report
from samebytes.check.suite import check_each
from samebytes.check.suite_report import SuiteReport

__all__ = ["Command", "Report", "SuiteReport", "check", "check_each", "replay"]
