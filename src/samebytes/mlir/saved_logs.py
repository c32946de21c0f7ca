"""The lines that a compiler printed, out of a log as a terminal or a CI service saved it.

Such a log has colours, and a prefix on each line: a time, a rank, the number of a test. No list of
prefixes would be whole, so they are learnt from the log. A prefix is what the header of a dump
shares with the line on which the dump begins, up to the values of numbers, dates and times.
"""

import json
import re

from samebytes.hints import Final, final
from samebytes.patterns import lazy_pattern

HEADER: Final = lazy_pattern(r"// -----// IR Dump (After|Before) ([^\r]*?) ?//----- //")
ALIAS: Final = lazy_pattern(r"([#!][\w$.-]+) = (.*)")
OPENING: Final = lazy_pattern(r'"[\w.$]+"\(|(?:module|\w+\.[\w.]+) (?:.*@|.*\{$)')

# Other output that runs into a header leaves at least one of these whole.
_PART_OF_HEADER: Final = lazy_pattern(r"// -----//|IR Dump (?:After|Before) |//----- //")
_INTERNAL: Final = lazy_pattern(r"// -----// [\w ]+ internal IR Dump")  # Within a pass of Triton's.
_ESCAPE: Final = lazy_pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_DIRECTIVE: Final = lazy_pattern(r"(?<!\S)// ?[A-Z][\w-]*:")  # Such as FileCheck's, in a program.

# What changes from line to line in a prefix. Numbers may be padded to a width.
_MONTH: Final = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SPAN: Final = r"\d++(?:\.\d++)?(?:[mnu]s|[dhms])"
_VALUES: Final = {
    "date": rf" *(?:\d\d?[-/ ]{_MONTH}|{_MONTH} +\d\d?)\b",
    "weekday": r" *(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b",
    "duration": rf" *{_SPAN}(?: ?{_SPAN})*\b",
    "time": r" *\d+(?:[-:.,/T]\d+)++(?: ?[AP]M\b| ?[ap]m\b)?",
    "count": r" *(\d++)",
}
# One of those, a word, or any other character.
_TOKEN: Final = lazy_pattern(
    "".join(f"(?P<{kind}>{pattern})|" for kind, pattern in _VALUES.items()) + "[A-Za-z_]+|."
)

# These keep the work linear, whatever the log.
_LONGEST_PREFIX: Final = 1000
_MOST_WAITING: Final = 16


@final
class Line:
    """`number` is its place in the file."""

    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text


def header_in(line: str) -> re.Match[str] | None:
    """It need not begin the line: a progress bar, or pytest's dot, ends none."""
    header = HEADER.search(line)
    return None if header is None or _DIRECTIVE.search(line, 0, header.start()) else header


def has_part_of_header(line: str) -> bool:
    part = _PART_OF_HEADER.search(line)
    if part is None or _INTERNAL.match(line, part.start()):
        return False
    return not _DIRECTIVE.search(line, 0, part.start())


def printed_lines(data: bytes) -> list[Line]:
    """Those that are not blank. If prefixes tell several processes apart, the lines of each follow
    those of the one before."""
    lines = _shown(data)
    prefixes = _prefixes(lines)
    matches = [_prefix_of(line, prefixes) for line in lines]
    naming = _counts_that_name(matches)
    streams: dict[tuple[str, ...], list[Line]] = {}
    stream = streams[()] = []
    for number, (line, match) in enumerate(zip(lines, matches, strict=True), start=1):
        text = line
        if match is not None:
            pattern, text = match.re.pattern, line[match.end() :]
            process = (pattern, *[match[group] for group in naming[pattern]])
            stream = streams.setdefault(process, [])
        if text:
            stream.append(Line(number, text))
    return [line for each in streams.values() for line in each]


def decoded(data: bytes) -> str:
    """PowerShell saves UTF-16, and a web page has no-break spaces. MLIR prints only ASCII, so a bad
    byte is some other program's."""
    return data.decode(json.detect_encoding(data), errors="replace").replace("\xa0", " ")


def _shown(data: bytes) -> list[str]:
    text = _ESCAPE.sub("", decoded(data))
    return [line.rstrip() for line in text.split("\n" if "\n" in text else "\r")]


def _prefixes(lines: list[str]) -> list[re.Pattern[str]]:
    """The longest first."""
    found: dict[str, None] = {}
    waiting: list[list[str]] = []  # What stood before the headers whose dumps are yet to begin.
    for line in lines:
        if header := header_in(line):
            tokens = _TOKEN.finditer(line, 0, min(header.start(), _LONGEST_PREFIX))
            waiting = [*waiting[-_MOST_WAITING:], [_pattern(each) for each in tokens]]
            continue
        for lead in list(waiting):
            if (prefix := _prefix_of_dump(line, lead)) is not None:
                found[prefix] = None
                waiting.remove(lead)
    return [re.compile(each) for each in sorted(found, key=len, reverse=True)]


def _pattern(token: re.Match[str]) -> str:
    """Other values of its kind match it too."""
    kind = token.lastgroup
    return re.escape(token[0]) if kind is None else _VALUES[kind]


def _prefix_of_dump(line: str, lead: list[str]) -> str | None:
    """The most that `line` shares with `lead`, such that a dump begins after it."""
    shared, prefix = "", "" if _begins_dump(line) else None
    for token, expected in zip(_TOKEN.finditer(line), lead, strict=False):
        if token[0] == " " and expected in _VALUES.values():
            expected = _pattern(token)  # A number took the blank before it for padding.
        if _pattern(token) != expected:
            break
        shared += expected
        if _begins_dump(line[token.end() :]):
            prefix = shared
    return prefix


def _begins_dump(text: str) -> bool:
    return bool(OPENING.match(text) or ALIAS.match(text))


def _prefix_of(line: str, prefixes: list[re.Pattern[str]]) -> re.Match[str] | None:
    for prefix in prefixes:
        if match := prefix.match(line):
            return match
    return None


def _counts_that_name(matches: list[re.Match[str] | None]) -> dict[str, list[int]]:
    """For each prefix, the groups that tell processes apart. A count of lines or of seconds never
    falls, but a rank does as soon as two take turns."""
    counts: dict[str, list[list[str]]] = {}
    for match in matches:
        if match is not None:
            counts.setdefault(match.re.pattern, []).append(list(match.groups()))
    return {
        pattern: [n + 1 for n in range(len(rows[0])) if _falls([row[n] for row in rows])]
        for pattern, rows in counts.items()
    }


def _falls(numbers: list[str]) -> bool:
    return numbers != sorted(numbers, key=lambda each: (len(each), each))
