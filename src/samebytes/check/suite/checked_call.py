"""One call within a suite, and what its check found."""

import shlex
from dataclasses import dataclass

from samebytes.check.report.check_report import CheckReport


@dataclass(frozen=True)
class CheckedCall:
    words: list[str]
    cwd: str
    report: CheckReport
    seconds: float

    @property
    def line(self) -> str:
        return shlex.join(self.words)

    def order(self) -> tuple[str, list[str]]:
        return self.cwd, self.words
