"""Telling that two calls show one fault, also where one is from an earlier report."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from samebytes.check.command import Argument
from samebytes.check.suite.checked_call import CheckedCall
from samebytes.errors import InputError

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
        frames = report.places[0].stack[:_PLACE_FRAMES] if report.places else ()
        place = " <- ".join(os.path.basename(_WHERE_IN_A_BINARY.sub("", each)) for each in frames)
        program = os.path.basename(call.words[0])
        return FaultIdentity(program, tuple(report.causes), report.first_pass, place.strip("?<- "))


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
            return old.place == new.place
        return old.first_pass is not None


def _shape(words: list[str]) -> list[str]:
    return [os.path.basename(word) for word in words]


def read_known(path: Argument) -> list[KnownFinding]:
    try:
        text = Path(path).read_bytes()
        return [
            KnownFinding(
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
