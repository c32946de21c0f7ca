"""MiniMalloc's CSV: `id,lower,upper,size`, an optional `alignment`, and in the output `offset`."""

import csv
import io
import re
from collections.abc import Sequence

from samebytes.errors import InputError
from samebytes.memory.problem import Buffer
from samebytes.memory.solver import fault_in

_REQUIRED = ("id", "lower", "upper", "size")
_ROWS_ABOVE_HEADER = 20

# Where fields are parted by semicolons, the decimal mark is a comma. With tabs it may be either.
_GROUPING = {",": ",", ";": ".", "\t": ""}
_DECIMAL_ZEROS = {",": r"\.0+", ";": r",0+|\.00?", "\t": "[.,]00?"}
_WHOLE_NUMBER = {
    delimiter: re.compile(
        rf"([+-]?(?:\d{{1,19}}|[1-9]\d{{0,2}}(?:[{marks} '\xa0\u202f\u2019]\d{{3}}){{1,5}}))"
        rf"(?:{_DECIMAL_ZEROS[delimiter]})?",
        re.ASCII,
    )
    for delimiter, marks in _GROUPING.items()
}


def has_header(text: str) -> bool:
    return _find_header(text) is not None


def read_buffers(text: str, name: str) -> list[Buffer]:
    """Blank rows, title rows above the header, and other columns are skipped."""
    if (header := _find_header(text)) is None:
        raise InputError(f"expected a header with the columns {', '.join(_REQUIRED)}", name, 1, 1)
    delimiter, header_line = header
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    columns: dict[str, int] = {}
    lines: dict[str, int] = {}
    buffers = []
    try:
        for row in rows:
            if not columns and rows.line_num >= header_line:
                columns = _columns(row)
                width = len(row)
            elif columns and any(cell.strip() for cell in row):
                if any(cell.strip() for cell in row[width:]):
                    raise ValueError(f"it has {len(row)} fields, but the header has {width}")
                buffers.append(buffer := _buffer(row, columns, delimiter))
                if lines.setdefault(buffer.name, rows.line_num) != rows.line_num:
                    raise ValueError(f"the id '{buffer.name}' is also in row {lines[buffer.name]}")
    except (ValueError, csv.Error) as fault:
        raise InputError(f"row {rows.line_num}: {fault}", name, rows.line_num, 1) from None
    if len(buffers) > 2 and _adds_up(buffers[:-1], buffers[-1]):
        line = lines[buffers[-1].name]
        message = "it holds the sums of the rows above; delete it, or rename it if it is a buffer"
        raise InputError(f"row {line}: {message}", name, line, 1)
    return buffers


def _adds_up(buffers: list[Buffer], last: Buffer) -> bool:
    sums = [sum([each.size for each in buffers]), sum([each.upper for each in buffers])]
    return bool(re.search(r"(?i)\b(total|sum)", last.name)) and sums == [last.size, last.upper]


def _find_header(text: str) -> tuple[str, int] | None:
    lines = re.split(r"\r\n?|\n", text, maxsplit=_ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER]
    for number, line in enumerate(lines, start=1):
        for delimiter in _GROUPING:
            if set(_REQUIRED) <= {
                cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)
            }:
                return delimiter, number
    return None


def _columns(header: list[str]) -> dict[str, int]:
    titles = [cell.strip().lower() for cell in header]
    for title in (*_REQUIRED, "alignment"):
        if titles.count(title) > 1:
            raise ValueError(f"two columns are called '{title}'")
    return {title: index for index, title in enumerate(titles)}


def _buffer(row: list[str], columns: dict[str, int], delimiter: str) -> Buffer:
    def cell(title: str) -> str:
        index = columns.get(title, len(row))
        text = row[index].strip() if index < len(row) else ""
        if not text and title in _REQUIRED:
            raise ValueError(f"its {title} is missing")
        return text

    def number(title: str) -> int:
        text = cell(title) or "1"
        match = _WHOLE_NUMBER[delimiter].fullmatch(text)
        if match is None:
            raise ValueError(f"its {title}, {text[:40]!r}, is not a whole number in plain digits")
        return int(re.sub(r"[^-\d]", "", match[1]))

    buffer = Buffer(
        cell("id"), number("size"), number("alignment"), number("lower"), number("upper")
    )
    if fault := fault_in(buffer):
        raise ValueError(f"buffer '{buffer.name}': {fault}")
    return buffer


def write_layout(buffers: Sequence[Buffer], offsets: Sequence[int]) -> str:
    """Like MiniMalloc, leave out the alignments if all are 1."""
    has_alignments = any(buffer.alignment != 1 for buffer in buffers)
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*_REQUIRED, *["alignment"] * has_alignments, "offset"])
    for each, offset in zip(buffers, offsets, strict=True):
        alignment = [each.alignment] * has_alignments
        writer.writerow(
            [_as_text(each.name), each.lower, each.upper, each.size, *alignment, offset]
        )
    return out.getvalue()


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + name if re.match(r"[=+@-](?!\d+$)", name) else name
