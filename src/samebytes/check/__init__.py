"""Finding non-determinism in any compiler: its cause, its pass and its line."""

from samebytes.check.command import Command
from samebytes.check.investigation import check, replay
from samebytes.check.report import Report

__all__ = ["Command", "Report", "check", "replay"]
