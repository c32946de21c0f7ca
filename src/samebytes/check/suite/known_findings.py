"""Telling that two calls show one fault, also where one is from an earlier report."""

import os
import re
from dataclasses import dataclass
from typing import Any

from samebytes.check.causes.catalogue import ADDRESS_REUSE, HEAP
from samebytes.check.command import Argument
from samebytes.check.locate.symbolizer import Place
from samebytes.check.suite.checked_call import CheckedCall
from samebytes.ci_reports import read_findings

_PLACE_FRAMES = 3
_WHERE_IN_A_BINARY = re.compile(r" \([^()]*\)$|:\d+$")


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
        place = _lasting(report.places[0]) if report.places else ""
        program = os.path.basename(call.words[0])
        return FaultIdentity(program, tuple(report.causes), report.first_pass, place)


def _lasting(place: Place) -> str:
    names = [_WHERE_IN_A_BINARY.sub("", each) for each in place.stack[:_PLACE_FRAMES]]
    return " <- ".join(map(os.path.basename, names)).strip("?<- ")


@dataclass(frozen=True)
class KnownFinding:
    """A finding of an earlier report. `commands` are the `_shape` of each of its calls."""

    fault: FaultIdentity
    commands: list[list[str]]

    def covers(self, call: CheckedCall) -> bool:
        """A search for the place may fail on one day and not on the next."""
        old, new = self.fault, FaultIdentity.of(call)
        if old.program != new.program or not set(new.causes) <= set(old.causes):
            return False
        if _shape(call.words) in self.commands:
            return True
        if old.first_pass != new.first_pass:
            return False
        if old.place and new.place:
            return old.place in map(_lasting, call.report.places)
        return old.first_pass is not None


def _shape(words: list[str]) -> list[str]:
    return [os.path.basename(word) for word in words]


def read_known(path: Argument) -> list[KnownFinding]:
    return read_findings(path, _known_finding, "a suite")


def _known_finding(data: Any) -> KnownFinding:
    causes = tuple(data["causes"])
    if HEAP in causes and not any("versions" in call for call in data["calls"]):
        causes += (ADDRESS_REUSE,)  # 0.2.0 blamed the heap for both.
    fault = FaultIdentity(data["program"], causes, data["first_pass"], data["place"])
    return KnownFinding(fault, [_shape(call["command"]) for call in data["calls"]])
