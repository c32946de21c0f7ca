"""The verdicts of all kernels that a command has compiled, for a person and for CI."""

import json
import os
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from samebytes.ci_reports import FAILURE, SKIPPED, JunitCase, junit_xml, read_findings
from samebytes.races.findings import (
    FAULTY,
    OPEN,
    PROVED,
    RACES,
    Doubt,
    Fault,
    Findings,
    Place,
    position,
)

Identity = tuple[str, ...]  # What is the same about a finding after its lines have moved.


@dataclass(frozen=True)
class ExaminedKernel:
    """It is defined at `line` of `file`, if that is known."""

    name: str
    file: str
    line: int
    target: str
    findings: Findings
    seconds: float

    @property
    def title(self) -> str:
        return f"{self.name} ({position(self.file, self.line)})" if self.line else self.name

    def identity(self, finding: Fault | Doubt) -> Identity:
        if isinstance(finding, Doubt):
            kind, buffers = OPEN, finding.buffers
        else:
            kind = "race" if finding.kind in RACES else finding.kind
            buffers = finding.buffer, finding.other_buffer
        lines = list(dict.fromkeys(each.source for each in finding.places))
        # Only in global memory is their order the program's, and not that of one simulated run.
        if isinstance(finding, Doubt) or finding.element is None:
            lines.sort()
        return os.path.basename(self.file), self.name, kind, *sorted({*buffers}), *lines

    def joined(self, other: "ExaminedKernel") -> "ExaminedKernel":
        """With what another launch, or another process, has found besides."""
        ours, theirs = self.findings, other.findings
        known = {self.identity(each) for each in ours.shown + ours.open}
        findings = Findings(
            ours.shown + [each for each in theirs.shown if self.identity(each) not in known],
            ours.open + [each for each in theirs.open if self.identity(each) not in known],
            list(dict.fromkeys(ours.notes + theirs.notes)),
        )
        return replace(self, findings=findings, seconds=self.seconds + other.seconds)

    def to_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    @staticmethod
    def from_line(line: bytes) -> "ExaminedKernel":
        def fields_of(data: dict[str, Any]) -> dict[str, Any]:
            fields = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
            return fields | {"places": tuple(Place(**each) for each in data["places"])}

        data = json.loads(line)
        shown = [Fault(**fields_of(each)) for each in data["findings"]["shown"]]
        doubts = [Doubt(**fields_of(each)) for each in data["findings"]["open"]]
        return ExaminedKernel(
            **data | {"findings": Findings(shown, doubts, data["findings"]["notes"])}
        )


def read_known(path: str | os.PathLike[str]) -> frozenset[Identity]:
    return frozenset(read_findings(path, lambda each: tuple(each["identity"]), "`races`"))


@dataclass(frozen=True)
class RacesReport:
    """`status` is how the command itself ended. The findings that are `known` do not count."""

    kernels: list[ExaminedKernel]
    status: int
    known: frozenset[Identity] = frozenset()

    def news_of(self, kernel: ExaminedKernel) -> Findings:
        found = kernel.findings
        return Findings(
            [each for each in found.shown if kernel.identity(each) not in self.known],
            [each for each in found.open if kernel.identity(each) not in self.known],
            found.notes if found.verdict == PROVED else [],
        )

    @property
    def verdict(self) -> str:
        news = Findings.of_all([self.news_of(each) for each in self.kernels])
        return news.verdict if self.kernels else OPEN

    @property
    def summary(self) -> str:
        if not self.kernels:
            return "The command compiled no kernel that we can examine."
        counts = Counter(each.findings.verdict for each in self.kernels)
        noun = "kernel" if len(self.kernels) == 1 else "kernels"
        tally = f"{counts[PROVED]} proved, {counts[FAULTY]} with a fault, {counts[OPEN]} open"
        text = f"{len(self.kernels)} {noun}: {tally}."
        accepted = sum(
            self.news_of(e).verdict == PROVED != e.findings.verdict for e in self.kernels
        )
        return f"{text} The findings of {accepted} are known." if accepted else text

    @property
    def _failure(self) -> str:
        return f"The command ended with status {self.status}, so it may have left kernels out."

    def __str__(self) -> str:
        """A kernel that was compiled for many shapes is told once for each set of findings."""
        told: dict[object, list[ExaminedKernel]] = {}
        for each in self.kernels:
            if (news := self.news_of(each)).verdict != PROVED or news.notes:
                key = each.title, frozenset(map(each.identity, news.shown + news.open))
                told.setdefault(key, []).append(each)
        parts = []
        for first, *others in told.values():
            parts.append(self.news_of(first).told(f"{first.title}, for {first.target},"))
            parts[-1] += f"\nSo it is in {len(others)} more of its compiles." if others else ""
        ending = self.summary
        if any(each.findings.verdict == PROVED for each in self.kernels):
            ending += "\nA proof is for one block. Races between blocks are not looked for."
        if self.status:
            ending += f"\n{self._failure}"
        return "\n\n".join([*parts, ending]) + "\n"

    def to_json(self) -> str:
        kernels, findings = [], []
        for number, each in enumerate(self.kernels):
            place = {"name": each.name, "file": each.file, "line": each.line}
            outcome = {"verdict": each.findings.verdict, "notes": each.findings.notes}
            kernels.append(place | {"target": each.target} | outcome)
            for finding in each.findings.shown + each.findings.open:
                identity = each.identity(finding)
                head = {"kernel": number, "identity": identity, "known": identity in self.known}
                findings.append(head | {"kind": OPEN} | asdict(finding))
        head = {"version": 1, "verdict": self.verdict, "command_status": self.status}
        return json.dumps(head | {"kernels": kernels, "findings": findings}, indent=2) + "\n"

    def to_junit(self) -> str:
        """A kernel is a test. One that is open, or whose faults are known, is skipped."""
        cases = []
        for each in self.kernels:
            found, group = each.findings, os.path.basename(each.file) or each.name
            outcome = (
                FAILURE if self.news_of(each).shown else "" if found.verdict == PROVED else SKIPPED
            )
            message = found.shown[0].summary if found.shown else OPEN
            cases.append(
                JunitCase(each.title, group, each.seconds, outcome, message, found.told("It"))
            )
        if self.status:
            cases.append(JunitCase("the rest", "the command", 0, SKIPPED, self._failure, ""))
        return junit_xml(cases)
