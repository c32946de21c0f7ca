"""What the checks of a suite's calls found: for a person, as JSON, and as JUnit XML."""

import json
import os
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from samebytes.check.report.check_report import DIFFERS, INCONCLUSIVE, NO_DIFFERENCE
from samebytes.check.suite.checked_call import CheckedCall
from samebytes.check.suite.known_findings import FaultIdentity, KnownFinding
from samebytes.check.system.terminal import ending, printable
from samebytes.ci_reports import FAILURE, SKIPPED, JunitCase, junit_xml

_CALLS_SHOWN = 3


@dataclass(frozen=True)
class SuiteFinding:
    """The calls that differ for one cause, in one pass and place."""

    fault: FaultIdentity
    calls: list[CheckedCall]
    is_new: bool


@dataclass(frozen=True)
class SuiteReport:
    """`status` is the suite's own. `str` gives the whole report."""

    programs: list[str]
    calls: list[CheckedCall]
    status: int
    notes: list[str]
    known: list[KnownFinding] = field(default_factory=list)

    @cached_property
    def findings(self) -> list[SuiteFinding]:
        """The new ones come first."""
        groups: dict[tuple[FaultIdentity, bool], list[CheckedCall]] = {}
        for call in self.calls:
            if call.report.verdict == DIFFERS:
                groups.setdefault((FaultIdentity.of(call), self._is_new(call)), []).append(call)
        found = [SuiteFinding(fault, calls, is_new) for (fault, is_new), calls in groups.items()]
        return sorted(found, key=lambda finding: not finding.is_new)

    @property
    def verdict(self) -> str:
        if any(finding.is_new for finding in self.findings):
            return DIFFERS
        is_moot = self.status != 0 or self._count(INCONCLUSIVE) == len(self.calls)
        return INCONCLUSIVE if is_moot else NO_DIFFERENCE

    @property
    def summary(self) -> str:
        if not self.calls:
            return f"inconclusive: the suite never called {' or '.join(self.programs)}"
        new = sum(finding.is_new for finding in self.findings)
        counts = [
            f"{self._count(NO_DIFFERENCE):,} with no difference",
            f"{self._count(DIFFERS):,} differing",
            f"{self._count(INCONCLUSIVE):,} inconclusive",
        ]
        text = f"calls: {', '.join(counts)}; findings: {new} new, {len(self.findings) - new} known"
        return text + (f"; the suite {ending(self.status)}" if self.status else "")

    def to_json(self) -> str:
        findings = [
            {
                **vars(finding.fault),
                "known": not finding.is_new,
                "calls": [_described(call) for call in finding.calls],
            }
            for finding in self.findings
        ]
        data = {
            "verdict": self.verdict,
            "summary": self.summary,
            "suite_status": self.status,
            "calls": len(self.calls),
            "findings": findings,
            "inconclusive": [_described(c) for c in self.calls if c.report.verdict == INCONCLUSIVE],
            "notes": self.notes,
        }
        return json.dumps(data, indent=2) + "\n"

    def to_junit(self) -> str:
        """A call is a test. One that is inconclusive, or whose finding is known, is skipped."""
        cases = []
        for call in self.calls:
            program, text = os.path.basename(call.words[0]), f"in {call.cwd}\n{call.report}"
            outcome = FAILURE if self._is_new(call) else SKIPPED
            if call.report.verdict == NO_DIFFERENCE:
                outcome = ""
            cases.append(
                JunitCase(call.line, program, call.seconds, outcome, call.report.summary, text)
            )
        return junit_xml(cases)

    def __str__(self) -> str:
        sections = [self._section(number, each) for number, each in enumerate(self.findings, 1)]
        reasons = Counter(
            call.report.summary.removeprefix("inconclusive: ").partition(", saying")[0]
            for call in self.calls
            if call.report.verdict == INCONCLUSIVE
        )
        remarks = [f"{n:,} inconclusive: {printable(why)}" for why, n in reasons.most_common(5)]
        if not self.calls:
            remarks.append("A static binary's calls cannot be seen.")
        return "".join(f"{each}\n" for each in [*sections, *remarks, *self.notes, self.summary])

    def _section(self, number: int, finding: SuiteFinding) -> str:
        first = finding.calls[0]
        lines = [
            f"{'new' if finding.is_new else 'known'} finding {number}, in {printable(first.cwd)}"
        ]
        lines += [f"  {printable(call.line)}" for call in finding.calls[:_CALLS_SHOWN]]
        if len(finding.calls) > _CALLS_SHOWN:
            lines.append(f"  and {len(finding.calls) - _CALLS_SHOWN:,} more")
        return "\n".join([*lines, "", str(first.report)] if finding.is_new else [*lines, ""])

    def _count(self, verdict: str) -> int:
        return sum(call.report.verdict == verdict for call in self.calls)

    def _is_new(self, call: CheckedCall) -> bool:
        return call.report.verdict == DIFFERS and not any(k.covers(call) for k in self.known)


def _described(call: CheckedCall) -> dict[str, object]:
    return {"command": call.words, "cwd": call.cwd, **call.report.to_dict()}
