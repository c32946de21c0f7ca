"""The dumps in a log from `--mlir-print-ir-after-all`, or from Triton's `MLIR_ENABLE_DUMP`.

What else the log holds, such as warnings, is left out. Where that could lose a dump or a line of
one, the log is refused.
"""

import re
from itertools import pairwise

from samebytes.errors import InputError
from samebytes.hints import Final, final
from samebytes.mlir.aliases import MENTION, Alias
from samebytes.mlir.saved_logs import (
    ALIAS,
    OPENING,
    Line,
    decoded,
    has_part_of_header,
    header_in,
    printed_lines,
)
from samebytes.patterns import lazy_pattern

_PASS: Final = lazy_pattern(r"(?:\(anonymous namespace\)::)?[^\s:]*(?:::[^\s:]+)*(?: Failed)?")
_SYMBOL: Final = lazy_pattern(r'@([\w.$-]+|"[^"]*")')
_NAMED: Final = lazy_pattern(r'sym_name = "([^"]*)"')
_OPENS_MODULE: Final = lazy_pattern(r'module\b|"builtin\.module"')
_CHILD: Final = lazy_pattern(r"(?m)^(?=  [^\s}^])")

_INSIDE: Final = lazy_pattern(r"  |\^bb\d|\}")  # How the lines of an op begin, after its first.
_CLOSING: Final = lazy_pattern(r"\}(?:\).*| loc\(.*)?")
_SIGN_OF_IR: Final = lazy_pattern(r'  (?:[%}"]|[a-z]\w*(?:\.\w| [@%]))|\^bb\d| \{$|[#!]\w+ = ')


@final
class Dump:
    """`op` is the symbol `scope`, or the whole module if that is "". It was printed before or after
    the pass `name`, and starts on `line` of `file`. `interruption` is the first line within
    it that was left out, or 0."""

    def __init__(self, lines: list[Line], file: str) -> None:
        header = header_in(lines[0].text)
        assert header is not None
        name = _PASS.match(header[2])
        self.name = name[0] if name else ""
        self.is_before = header[1] == "Before"
        self.file = file
        self.line = lines[0].number + 1
        self.interruption = 0
        start, end = self._extent(lines)
        self.early = self._only(ALIAS, lines[1:start])
        head = lines[start].text
        self.op = f"{head}\n{self._only(_INSIDE, lines[start + 1 : end])}".rstrip()
        self.late = _trailer(lines[end:], self.early)
        self.aliases = _aliases_in(self.early + self.late)
        self.scope = "" if _OPENS_MODULE.match(head) else symbol_of(head) or head.split(" ")[0]
        _check_nothing_is_lost(lines[end:], file)

    def text(self, changed: dict[str, str]) -> str:
        """With the `changed` text for some of its symbols."""
        parts = [changed.get(name, text) for name, text in self._parts()] if changed else [self.op]
        return self.early + "\n".join(parts) + "\n" + self.late

    def symbols(self) -> dict[str, str]:
        """The text of each that it defines at its top."""
        return {name: text.strip() for name, text in self._parts() if name}

    def _parts(self) -> list[tuple[str, str]]:
        """The pieces of `op`, each with the symbol that it defines, or ""."""
        if self.scope:
            return [(self.scope, self.op)]
        body, _, closing = self.op.rpartition("\n")
        opening, *children = [each.rstrip() for each in _CHILD.split(body)]
        named = [(symbol_of(each.lstrip()), each) for each in children]
        return [("", opening), *named, ("", closing)]

    def _extent(self, lines: list[Line]) -> tuple[int, int]:
        """Of the op, which is all at the left margin if it has no region."""
        start = next((n for n, each in enumerate(lines) if n and OPENING.match(each.text)), 0)
        if start and not lines[start].text.endswith("{"):
            return start, start + 1
        for end in range(start + 1, len(lines) if start else 0):
            if lines[end].text.startswith("}") and not lines[end].text.endswith("{"):
                return start, end + 1
        message = f"the dump of {self.name} that begins here is cut short, or mixed with another"
        raise InputError(message, self.file, lines[0].number, 1)

    def _only(self, wanted: re.Pattern[str], lines: list[Line]) -> str:
        kept = []
        for line in lines:
            if wanted.match(line.text):
                kept.append(line.text + "\n")
            elif _SIGN_OF_IR.search(line.text):
                message = f"other output runs into the dump of {self.name} here; delete it"
                raise InputError(message, self.file, line.number, 1)
            elif not self.interruption:
                self.interruption = line.number
        return "".join(kept)


def is_log(data: bytes) -> bool:
    return "IR Dump " in decoded(data) and any(header_in(each.text) for each in printed_lines(data))


def are_logs(inputs: list[tuple[bytes, str]]) -> bool:
    """Whether two files are compared as logs. A log of one dump may be meant as a program."""
    logs = [each for each in inputs if is_log(each[0])]
    return len(logs) == len(inputs) or any(len(split_log(*each)) > 1 for each in logs)


def split_log(data: bytes, file: str) -> list[Dump]:
    lines = printed_lines(data)
    starts = [n for n, line in enumerate(lines) if header_in(line.text)]
    if starts:
        _check_nothing_is_lost(lines[: starts[0]], file)
    return [Dump(lines[start:end], file) for start, end in pairwise([*starts, len(lines)])]


def _trailer(lines: list[Line], early: str) -> str:
    """The locations and the resources that follow an op. An alias that is defined again is that of
    whatever was printed next."""
    defined = {line.partition(" ")[0] for line in early.split("\n")}
    kept, is_in_resources = list[str](), False
    for line in lines:
        alias = ALIAS.match(line.text)
        is_in_resources |= line.text == "{-#"
        if is_in_resources:
            kept.append(line.text + "\n")
        elif alias is not None and alias[2].startswith("loc(") and alias[1] not in defined:
            defined.add(alias[1])
            kept.append(line.text + "\n")
        elif alias is not None or OPENING.match(line.text):
            break
        if line.text == "#-}":
            break
    return "".join(kept)


def _aliases_in(text: str) -> dict[str, Alias]:
    found = [ALIAS.match(line) for line in text.split("\n")]
    return {
        each[1]: Alias(each[1], position, each[2], MENTION.findall(each[2]))
        for position, each in enumerate(found)
        if each is not None
    }


def _check_nothing_is_lost(lines: list[Line], file: str) -> None:
    """Between dumps, a brace that closes nothing is the rest of one."""
    is_open = False
    for line in lines:
        is_open |= line.text.endswith("{") and not _INSIDE.match(line.text)
        if has_part_of_header(line.text):
            message = "the header of a dump is cut short here, or other output runs into it"
            raise InputError(message, file, line.number, 1)
        if not is_open and _CLOSING.fullmatch(line.text):
            message = "a dump ends here whose beginning is missing; delete the rest of it"
            raise InputError(message, file, line.number, 1)


def symbol_of(op: str) -> str:
    """In custom syntax it is the first on its line."""
    head = op.partition("\n")[0]
    found = _NAMED.search(head) if head.startswith('"') else _SYMBOL.search(head)
    return found[1].strip('"') if found else ""


def mentioned_in(op: str) -> list[str]:
    return [each.strip('"') for each in dict.fromkeys(_SYMBOL.findall(op))]
