"""What the checks of a suite's calls found: for a person, as JSON, and as JUnit XML."""

import json
import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samebytes.check.command import Argument
from samebytes.check.report.check_report import DIFFERS, INCONCLUSIVE, NO_DIFFERENCE, CheckReport
from samebytes.check.system.terminal import ending, printable
from samebytes.errors import InputError

_CALLS_SHOWN = 3
_PLACE_FRAMES = 3
_WHERE_IN_A_BINARY = re.compile(r" \([^()]*\)$|:\d+$")
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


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


@dataclass(frozen=True)
class FaultIdentity:
    """What is the same about a fault in another build of the compiler, and in another checkout."""

    program: str
    causes: tuple[str, ...]
    first_pass: str | None
    place: str

    @staticmethod
    def of(call: CheckedCall) -> "FaultIdentity":
        report = call.report
        frames = report.places[0].stack[:_PLACE_FRAMES] if report.places else ()
        place = " <- ".join(os.path.basename(_WHERE_IN_A_BINARY.sub("", each)) for each in frames)
        program = os.path.basename(call.words[0])
        return FaultIdentity(program, tuple(report.causes), report.first_pass, place.strip("?<- "))


@dataclass(frozen=True)
class Known:
    """A finding of an earlier report. `commands` are the `_shape` of each of its calls."""

    signature: FaultIdentity
    commands: list[list[str]]

    def covers(self, call: CheckedCall) -> bool:
        """A search for the place may fail on one day and not on the next."""
        old, new = self.signature, FaultIdentity.of(call)
        if old.program != new.program or not set(new.causes) <= set(old.causes):
            return False
        if old.first_pass == new.first_pass and (old.place == new.place != ""):
            return True
        if old.first_pass == new.first_pass is not None and not (old.place and new.place):
            return True
        return _shape(call.words) in self.commands


def _shape(words: list[str]) -> list[str]:
    return [os.path.basename(word) for word in words]


def read_known(path: Argument) -> list[Known]:
    try:
        text = Path(path).read_bytes()
        return [
            Known(
                FaultIdentity(
                    each["program"], tuple(each["causes"]), each["first_pass"], each["place"]
                ),
                [_shape(call["command"]) for call in each["calls"]],
            )
            for each in (json.loads(text)["findings"] if text.strip() else [])
        ]
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", os.fspath(path)) from None
    except (KeyError, TypeError, ValueError) as error:
        message = f"expected the JSON that --json writes for a suite ({error})"
        raise InputError(message, os.fspath(path)) from None


@dataclass(frozen=True)
class SuiteFinding:
    """The calls that differ for one cause, in one pass and place."""

    signature: FaultIdentity
    calls: list[CheckedCall]
    is_new: bool


@dataclass(frozen=True)
class SuiteReport:
    """`status` is the suite's own. `str` gives the whole report."""

    programs: list[str]
    calls: list[CheckedCall]
    status: int
    notes: list[str]
    known: list[Known] = field(default_factory=list)

    @cached_property
    def findings(self) -> list[SuiteFinding]:
        """The new ones come first."""
        groups: dict[tuple[FaultIdentity, bool], list[CheckedCall]] = {}
        for call in self.calls:
            if call.report.verdict == DIFFERS:
                groups.setdefault((FaultIdentity.of(call), self._is_new(call)), []).append(call)
        found = [
            SuiteFinding(signature, calls, is_new) for (signature, is_new), calls in groups.items()
        ]
        return sorted(found, key=lambda group: not group.is_new)

    @property
    def verdict(self) -> str:
        if any(group.is_new for group in self.findings):
            return DIFFERS
        is_moot = self.status != 0 or self._count(INCONCLUSIVE) == len(self.calls)
        return INCONCLUSIVE if is_moot else NO_DIFFERENCE

    @property
    def summary(self) -> str:
        if not self.calls:
            return f"inconclusive: the suite never called {' or '.join(self.programs)}"
        new = sum(group.is_new for group in self.findings)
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
                **vars(group.signature),
                "known": not group.is_new,
                "calls": [_described(call) for call in group.calls],
            }
            for group in self.findings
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
        root = Element("testsuites")
        suite = SubElement(root, "testsuite", name="samebytes", tests=str(len(self.calls)))
        for call in self.calls:
            case = SubElement(suite, "testcase", name=_xml(call.line), time=f"{call.seconds:.3f}")
            case.set("classname", _xml(os.path.basename(call.words[0])))
            if call.report.verdict != NO_DIFFERENCE:
                kind = "failure" if self._is_new(call) else "skipped"
                outcome = SubElement(case, kind, message=_xml(call.report.summary))
                outcome.text = _xml(f"in {call.cwd}\n{call.report}")
        for attribute, kind in [("failures", "failure"), ("errors", "error"), ("skipped",) * 2]:
            suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
        indent(root)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'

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

    def _section(self, number: int, group: SuiteFinding) -> str:
        first = group.calls[0]
        lines = [
            f"{'new' if group.is_new else 'known'} finding {number}, in {printable(first.cwd)}"
        ]
        lines += [f"  {printable(call.line)}" for call in group.calls[:_CALLS_SHOWN]]
        if len(group.calls) > _CALLS_SHOWN:
            lines.append(f"  and {len(group.calls) - _CALLS_SHOWN:,} more")
        return "\n".join([*lines, "", str(first.report)] if group.is_new else [*lines, ""])

    def _count(self, verdict: str) -> int:
        return sum(call.report.verdict == verdict for call in self.calls)

    def _is_new(self, call: CheckedCall) -> bool:
        return call.report.verdict == DIFFERS and not any(k.covers(call) for k in self.known)


def _described(call: CheckedCall) -> dict[str, object]:
    return {"command": call.words, "cwd": call.cwd, **call.report.to_dict()}


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
