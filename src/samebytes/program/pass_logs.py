"""What each pass of a compiler changed, and where two runs of it part."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from functools import lru_cache

from samebytes.compare.layouts import Layouts
from samebytes.errors import InputError, MissingPackageError
from samebytes.mlir.bridge import NoAnswerError
from samebytes.mlir.dumps import Dump, split_log
from samebytes.mlir.excerpts import Symbol, excerpt, symbols_of
from samebytes.program.program import Program, without_heading
from samebytes.program.reader import Reader

_LOCATION = re.compile(r"(?m) loc\((?:[^()\n]|\([^()\n]*\))*\)|^#loc\d* = .*\n")


@dataclass(frozen=True)
class Snapshot:
    """The text of a program, and the last dump that it was made from."""

    text: str
    dump: Dump


@dataclass(frozen=True)
class State:
    """A module, or a symbol with those that it needs. `cause` is the pass that left it so, or "",
    and `before` what that pass was given, or None if the log does not show it."""

    cause: str
    before: Snapshot | None
    after: Snapshot

    @property
    def scope(self) -> str:
        return self.after.dump.scope

    def title(self) -> str:
        place = f" on @{self.scope}" if self.scope else ""
        return f"{self.cause or 'the input'}{place}, line {self.after.dump.line}"


def states_of(data: bytes, name: str) -> list[State]:
    dumps = split_log(data, name)
    if not dumps:
        message = "this is no log of --mlir-print-ir-after-all or MLIR_ENABLE_DUMP; "
        raise InputError(message + "name one or two logs, or two programs", name)
    # What a function names is shown as the last module had it, or else as the log first does. So it
    # does not depend on how far another thread has got.
    context = {key: each for dump in reversed(dumps) for key, each in symbols_of(dump).items()}
    states, latest, shown = list[State](), dict[str, Dump](), dict[str, Symbol]()
    for dump in dumps:
        earlier, before = latest.get(dump.scope), None
        if earlier is not None and "tt.func" in dump.op and "tt.func" not in earlier.op:
            earlier = None  # Triton has begun its next kernel.
        if dump.scope:
            if old := shown.get(dump.scope):
                before = Snapshot(excerpt(old, context), old.dump)
            shown.update(symbols_of(dump))
            text = excerpt(shown[dump.scope], context)
        else:
            if earlier is not None:
                changed = {key: shown[key].text for key in latest if key}
                before = Snapshot(earlier.text(changed), earlier)
            text, latest, shown = dump.text({}), {}, symbols_of(dump)
            context.update(shown)
        cause = dump.name
        if dump.is_before:
            cause = earlier.name if earlier and earlier.is_before else ""
        states.append(State(cause, before, Snapshot(text, dump)))
        latest[dump.scope] = dump
    return states


class LogComparer:
    """Without `normalizes`, programs are compared as they are printed, up to the names of
    values."""

    def __init__(self, reader: Reader, normalizes: bool, any_order: bool) -> None:
        self._any_order = any_order
        self._read = lru_cache(maxsize=4)(reader.read)
        self._normalizes = normalizes
        self._layouts = Layouts()

    def changes(self, states: list[State]) -> str:
        """A line for each pass that changed something, and then the diff of each."""
        changed = self._changed(states)
        lines = [f"{state.title()}: {_size_of(hunks)}\n" for state, hunks in changed]
        advice = "To see one of these passes alone, add --pass and its name.\n\n" if changed else ""
        return "".join(lines) + advice + self._shown(changed)

    def changes_of(self, name: str, states: list[State]) -> str:
        """By the pass of that name, in any case, each time that it ran."""
        chosen = [each for each in states if each.cause.lower() == name.lower()]
        if not chosen:
            names = ", ".join(dict.fromkeys(each.cause for each in states if each.cause))
            message = f"no pass in this log is called '{name}'; it has {names}"
            raise InputError(message, states[0].after.dump.file)
        return self._shown(self._changed(chosen))

    def _changed(self, states: list[State]) -> list[tuple[State, str]]:
        return [
            (state, hunks)
            for state in states
            if state.before is not None and (hunks := self._hunks(state.before, state.after))
        ]

    def _shown(self, changed: list[tuple[State, str]]) -> str:
        diffs = [f"=== {state.title()}\n{hunks}" for state, hunks in changed]
        return "".join(map(self._layouts.shortened, diffs))

    def parting(self, old: list[State], new: list[State]) -> str:
        """Each function is followed by itself, since threads print them in any order."""
        partners = dict(_numbered(new))
        for key, state in _numbered(old):
            if (other := partners.pop(key, None)) is None:
                return f"=== only the first has {state.title()}\n"
            hunks = self._hunks(state.after, other.after)
            if hunks or state.cause != other.cause:
                titles = f"{state.title()}, and {other.title()}"
                return self._layouts.shortened(f"=== they part at {titles}\n{hunks}")
        return next((f"=== only the second has {each.title()}\n" for each in partners.values()), "")

    def _hunks(self, old: Snapshot, new: Snapshot) -> str:
        if old.text == new.text:
            return ""
        first, second = self._program(old), self._program(new)
        if isinstance(first, str):
            return _as_text(old, new, first)
        if isinstance(second, str):
            return _as_text(old, new, second)
        return without_heading(first.difference(second, self._normalizes, self._any_order))

    def _program(self, snapshot: Snapshot) -> Program | str:
        """Or why MLIR rejects it, which a dump of a valid program may well deserve."""
        dump = snapshot.dump
        try:
            return self._read(snapshot.text)
        except (MissingPackageError, NoAnswerError) as error:
            raise type(error)(error.message, dump.file, dump.line, 1) from None
        except InputError as error:
            reason = error.message.partition("\n")[0]
            if not dump.interruption:
                return reason
            message = f"other output interrupts a dump here, and MLIR cannot read it: {reason}"
            raise InputError(message, dump.file, dump.interruption, 1) from None


def _size_of(hunks: str) -> str:
    signs = Counter(line[:1] for line in hunks.splitlines())
    return f"+{signs['+']} -{signs['-']}" if signs["+"] or signs["-"] else "only the order of ops"


def _as_text(old: Snapshot, new: Snapshot, reason: str) -> str:
    lines = [_LOCATION.sub("", each.text).splitlines(keepends=True) for each in (old, new)]
    hunks = "".join(list(unified_diff(lines[0], lines[1]))[2:])
    return hunks and f"(as text, since MLIR cannot read it: {reason})\n{hunks}"


def _numbered(states: list[State]) -> Iterator[tuple[tuple[str, int], State]]:
    counts: Counter[str] = Counter()
    for state in states:
        counts[state.scope] += 1
        yield (state.scope, counts[state.scope]), state
