"""What each pass of a compiler changed, and where two runs of it part."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from functools import lru_cache

from samebytes import files
from samebytes.compare.layouts import Layouts
from samebytes.errors import InputError, MissingPackageError
from samebytes.mlir.dumps import Dump, mentioned_in, split_log
from samebytes.program.program import without_heading
from samebytes.program.reader import Reader

_LOCATION = re.compile(r"(?m) loc\((?:[^()\n]|\([^()\n]*\))*\)|^#loc\d* = .*\n")


@dataclass(frozen=True)
class State:
    """A module, or a symbol with those that it needs. `cause` is the pass that left it so, or "",
    and `before` what that pass was given, or None if the log does not show it."""

    cause: str
    scope: str
    line: int
    text: str
    before: str | None

    def title(self) -> str:
        place = f" on @{self.scope}" if self.scope else ""
        return f"{self.cause or 'the input'}{place}, line {self.line}"


def states_of(data: bytes, name: str) -> list[State]:
    dumps = split_log(files.decode(data, name))
    if not dumps:
        message = "this is no log of --mlir-print-ir-after-all or MLIR_ENABLE_DUMP; name two files"
        raise InputError(message, name)
    # What a function names is shown as the last module had it, or else as the log first does. So it
    # does not depend on how far another thread has got.
    context = {key: text for dump in reversed(dumps) for key, text in dump.symbols().items()}
    states, latest, shown = list[State](), dict[str, Dump](), dict[str, str]()
    for dump in dumps:
        earlier, module = latest.get(dump.scope), latest.get("")
        if earlier is not None and "tt.func" in dump.op and "tt.func" not in earlier.op:
            earlier = None  # Triton has begun its next kernel.
        if dump.scope:
            old = shown.get(dump.scope)
            before = old and _whole(old, context, module or dump)
            text = _whole(dump.op, context, module or dump)
            shown[dump.scope] = dump.op
        else:
            before = earlier and _updated(earlier, {key: shown[key] for key in latest if key})
            text, latest, shown = dump.text(), {}, dump.symbols()
            context.update(shown)
        cause = dump.name
        if dump.is_before:
            cause = earlier.name if earlier and earlier.is_before else ""
        states.append(State(cause, dump.scope, dump.line, text, before))
        latest[dump.scope] = dump
    return states


def _whole(op: str, symbols: dict[str, str], source: Dump) -> str:
    """`op` is made public, or it would be unused, and is given all that it names."""
    parts, seen = [re.sub(r"^(\S+) private @", r"\1 @", op.strip())], set(mentioned_in(op)[:1])
    for part in parts:  # Grows as it is read.
        needed = [each for each in mentioned_in(part) if each in symbols and each not in seen]
        seen.update(needed)
        parts += [symbols[each].strip() for each in needed]
    early, late = source.aliases
    return early + "\n".join(parts) + late + "\n"


def _updated(module: Dump, changed: dict[str, str]) -> str:
    """With what passes have since done to its symbols."""
    text = module.text()
    for name, old in module.symbols().items() if changed else []:
        text = text.replace(old, changed[name].strip() + "\n", 1) if name in changed else text
    return text


class LogComparer:
    """Without `normalizes`, programs are compared as they are printed, up to the names of
    values."""

    def __init__(self, reader: Reader, normalizes: bool, any_order: bool) -> None:
        self._any_order = any_order
        self._read = lru_cache(maxsize=4)(reader.read)
        self._normalizes = normalizes
        self._layouts = Layouts()

    def changes(self, states: list[State]) -> Iterator[str]:
        """A diff for each pass that changed something."""
        for state in states:
            if state.before is not None and (hunks := self._hunks(state.before, state.text)):
                yield self._layouts.shortened(f"=== {state.title()}\n{hunks}")

    def parting(self, old: list[State], new: list[State]) -> str:
        """Each function is followed by itself, since threads print them in any order."""
        partners = dict(_numbered(new))
        for key, state in _numbered(old):
            if (other := partners.pop(key, None)) is None:
                return f"=== only the first has {state.title()}\n"
            hunks = self._hunks(state.text, other.text)
            if hunks or state.cause != other.cause:
                titles = f"{state.title()}, and {other.title()}"
                return self._layouts.shortened(f"=== they part at {titles}\n{hunks}")
        return next((f"=== only the second has {each.title()}\n" for each in partners.values()), "")

    def _hunks(self, old: str, new: str) -> str:
        if old == new:
            return ""
        try:
            first, second = self._read(old), self._read(new)
            return without_heading(first.difference(second, self._normalizes, self._any_order))
        except MissingPackageError:
            raise
        except InputError as error:
            lines = [_LOCATION.sub("", each).splitlines(keepends=True) for each in (old, new)]
            hunks = "".join(list(unified_diff(lines[0], lines[1]))[2:])
            reason = error.message.partition("\n")[0]
            return hunks and f"(as text, since MLIR cannot read it: {reason})\n{hunks}"


def _numbered(states: list[State]) -> Iterator[tuple[tuple[str, int], State]]:
    counts: Counter[str] = Counter()
    for state in states:
        counts[state.scope] += 1
        yield (state.scope, counts[state.scope]), state
