"""MiniMalloc's CSV: `id,lower,upper,size`, and perhaps `alignment`, `gaps` and `offset`."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from samebytes.errors import InputError
from samebytes.memory import cells
from samebytes.memory.problem import Buffer
from samebytes.memory.solver import fault_in

MAY_BE_ROUNDED = "a spreadsheet may have rounded it"

_REQUIRED = ("id", "lower", "upper", "size")
_OPTIONAL = ("alignment", "gaps", "offset")
_NUMBERS = ("lower", "upper", "size", "alignment", "offset")
_ROWS_ABOVE_HEADER = 20
_GAP = re.compile(r"(-?\d{1,19})-(-?\d{1,19})(@\d+:\d+)?", re.ASCII)


def is_table(name: str, text: str) -> bool:
    """Rather than a kernel."""
    return name.lower().endswith((".csv", ".tsv")) or _find_header(text) is not None


def read_buffers(
    text: str, name: str, repack: bool = False, warn: Callable[[str], None] | None = None
) -> list[Buffer]:
    """Blank rows, title rows above the header, and other columns are skipped. So are the offsets,
    with `repack`. `warn` is told of each cell that may not have been read as it was meant."""
    if (header := _find_header(text)) is None:
        raise InputError(f"expected a header with the columns {', '.join(_REQUIRED)}", name, 1, 1)
    delimiter, header_line = header
    # A quote that is never closed swallows the rows below it, and so this last, empty one too.
    stream = io.StringIO(text + "\n\n", newline="")
    rows = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    columns: dict[str, int] = {}
    lines: dict[str, int] = {}
    records: list[_Record] = []
    buffers = []
    line = 1
    try:
        for row in rows:
            if row and stream.tell() == len(text) + 2:
                raise ValueError("a quote is never closed")
            if not columns and rows.line_num >= header_line:
                columns = _columns(row, repack)
                width = len(row)
            elif columns and any(cell.strip() for cell in row):
                if any(cell.strip() for cell in row[width:]):
                    raise ValueError(f"it has {len(row)} fields, but the header has {width}")
                records.append(record := _Record(row, columns, delimiter))
                buffers.append(buffer := record.buffer())
                if lines.setdefault(buffer.name, line) != line:
                    raise ValueError(f"the id {buffer.name!r} is also in row {lines[buffer.name]}")
                if warn is not None:
                    for warning in record.warnings:
                        warn(f"In row {line}, {warning}.")
            line = rows.line_num + 1
    except (ValueError, csv.Error) as fault:
        raise InputError(f"row {line}: {fault}", name, line, 1) from None
    numbers = [[record.cell(title) for record in records] for title in _NUMBERS]
    if (found := cells.ambiguous_cell(numbers, delimiter)) is not None:
        column, index = found
        line = lines[buffers[index].name]
        message = _two_readings(_NUMBERS[column], numbers[column][index])
        raise InputError(f"row {line}: {message}", name, line, 1)
    if len(buffers) > 2 and _adds_up(buffers[:-1], buffers[-1]):
        line = lines[buffers[-1].name]
        message = "it holds the sums of the rows above; delete it, or rename it if it is a buffer"
        raise InputError(f"row {line}: {message}", name, line, 1)
    return buffers


def _two_readings(title: str, cell: str) -> str:
    return (
        f"its {title}, {cell!r}, may be {cell[:-4]}{cell[-3:]} or have three decimals; "
        "save the numbers as digits alone"
    )


def _adds_up(buffers: list[Buffer], last: Buffer) -> bool:
    sums = [sum([each.size for each in buffers]), sum([each.upper for each in buffers])]
    return bool(re.search(r"(?i)\b(total|sum)", last.name)) and sums == [last.size, last.upper]


def _find_header(text: str) -> tuple[str, int] | None:
    lines = re.split(r"\r\n?|\n", text, maxsplit=_ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER]
    for number, line in enumerate(lines, start=1):
        for delimiter in cells.DELIMITERS:
            if set(_REQUIRED) <= {
                cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)
            }:
                return delimiter, number
    return None


def _columns(header: list[str], repack: bool) -> dict[str, int]:
    titles = [cell.strip().lower() for cell in header]
    for title in _REQUIRED + _OPTIONAL:
        if titles.count(title) > 1:
            raise ValueError(f"two columns are called '{title}'")
    return {title: n for n, title in enumerate(titles) if not (repack and title == "offset")}


class _Record:
    """One row. Its methods raise `ValueError`."""

    def __init__(self, row: list[str], columns: dict[str, int], delimiter: str) -> None:
        self.row = row
        self.columns = columns
        self.delimiter = delimiter
        self.warnings: list[str] = []

    def buffer(self) -> Buffer:
        buffer = Buffer(
            cells.read_text(self.cell("id")),
            self.number("size"),
            self.number("alignment") if self.cell("alignment") else 1,
            self.number("lower"),
            self.number("upper"),
            self.number("offset") if self.cell("offset") else None,
            self.gaps(),
        )
        if fault := fault_in(buffer):
            raise ValueError(f"buffer {buffer.name!r}: {fault}")
        return buffer

    def cell(self, title: str) -> str:
        index = self.columns.get(title, len(self.row))
        text = self.row[index].strip() if index < len(self.row) else ""
        if not text and title in _REQUIRED:
            raise ValueError(f"its {title} is missing")
        return text

    def number(self, title: str) -> int:
        text = self.cell(title)
        if (number := cells.plain_number(text, self.delimiter)) is not None:
            return number
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text, re.ASCII):
            raise ValueError(_two_readings(title, text))
        if (number := cells.scientific_number(text)) is None:
            raise ValueError(f"its {title}, {text[:40]!r}, is not a whole number")
        if cells.hides_digits(text):
            self.warnings.append(f"the {title} {text} is read as {number:,}, but {MAY_BE_ROUNDED}")
        return number

    def gaps(self) -> tuple[tuple[int, int], ...]:
        gaps = []
        for text in self.cell("gaps").split():
            if (match := _GAP.fullmatch(text)) is None:
                raise ValueError(f"its gap, {text[:40]!r}, is not a range like 3-5")
            if match[3]:
                self.warnings.append(f"the gap {text} has a window, so all its bytes stay live")
            else:
                gaps.append((int(match[1]), int(match[2])))
        return tuple(gaps)


def write_layout(buffers: Sequence[Buffer], offsets: Sequence[int]) -> str:
    """Like MiniMalloc, leave out the alignments if all are 1, and the gaps if there are none."""
    columns = {
        "id": [cells.write_text(each.name) for each in buffers],
        "lower": [str(each.lower) for each in buffers],
        "upper": [str(each.upper) for each in buffers],
        "size": [str(each.size) for each in buffers],
    }
    if any(each.alignment != 1 for each in buffers):
        columns["alignment"] = [str(each.alignment) for each in buffers]
    if any(each.gaps for each in buffers):
        columns["gaps"] = [" ".join([f"{a}-{b}" for a, b in each.gaps]) for each in buffers]
    columns["offset"] = [str(each) for each in offsets]
    rows = [",".join(columns), *[",".join(row) for row in zip(*columns.values(), strict=True)]]
    return "\n".join(rows) + "\n"
