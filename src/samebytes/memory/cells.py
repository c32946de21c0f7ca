"""Numbers and text, as spreadsheets write and read them in the cells of a CSV."""

import re

from samebytes.hints import Final

# The mark between thousands that spreadsheets write beside each delimiter. Beside tabs, it may be
# either.
_GROUPING: Final = {",": ",", ";": ".", "\t": ""}
_DECIMAL_ZEROS: Final = {",": r"\.0+", ";": r",0+|\.00?", "\t": "[.,]00?"}
_PLAIN: Final = {
    delimiter: re.compile(
        rf"([+-]?(?:\d{{1,19}}|[1-9]\d{{0,2}}(?:[{marks} '\xa0\u202f\u2019]\d{{3}}){{1,5}}))"
        rf"(?:{_DECIMAL_ZEROS[delimiter]})?",
        re.ASCII,
    )
    for delimiter, marks in _GROUPING.items()
}

# A thousand, or a one with three decimals. Any other cell has one reading as a whole number.
_TWO_READINGS: Final = re.compile(r"[+-]?[1-9]\d{0,2}([.,])000", re.ASCII)

# No digits are grouped before an exponent, so either mark is the decimal one.
_SCIENTIFIC: Final = re.compile(r"([+-]?\d{1,19})(?:[.,](\d{0,30}))?[eE]\+?(0*[01]?\d)", re.ASCII)

_FORMULA_SIGNS: Final = "=+-@\uff1d\uff0b\uff0d\uff20"  # East Asian Excel takes the wide ones too.

DELIMITERS: Final = list(_GROUPING)


def plain_number(cell: str, delimiter: str) -> int | None:
    match = _PLAIN[delimiter].fullmatch(cell)
    return int(re.sub(r"[^-\d]", "", match[1])) if match else None


def ambiguous_cell(columns: list[list[str]], delimiter: str) -> tuple[int, int] | None:
    """The column and row of a number like `8.000` whose mark no other number explains.

    Another that has the mark before three digits does. So does any other in the same column if the
    mark parts thousands, since a column that shows three decimals shows them in every row.
    """
    clear = [[cell for cell in each if cell and not has_two_readings(cell)] for each in columns]
    explained = {m for each in clear for cell in each for m in re.findall(r"([.,])\d{3}\b", cell)}
    for column, each in enumerate(columns):
        for row, cell in enumerate(each):
            mark = cell[-4] if has_two_readings(cell) else ""
            is_grouping = mark == _GROUPING[delimiter] and bool(clear[column])
            if mark and mark not in explained and not is_grouping:
                return column, row
    return None


def has_two_readings(cell: str) -> bool:
    return cell.endswith("000") and _TWO_READINGS.fullmatch(cell) is not None


def scientific_number(cell: str) -> int | None:
    """The value of `1.6E+04`, if it is whole. No float is involved, so it is exact."""
    match = _SCIENTIFIC.fullmatch(cell) if len(cell) < 60 else None
    if match is None:
        return None
    fraction = match[2] or ""
    digits = int(match[1] + fraction + "0" * int(match[3]))
    whole, rest = divmod(digits, int("1" + "0" * len(fraction)))
    return None if rest else whole


def hides_digits(cell: str) -> bool:
    """Whether a scientific number stops before its units, as 16,384 does in `1.6E+04`."""
    match = _SCIENTIFIC.fullmatch(cell)
    return match is not None and len(match[2] or "") < int(match[3])


def write_text(text: str) -> str:
    """A field that stays one cell, and is no formula, whichever delimiter it is opened with."""
    cell = "'" + text if _may_be_formula(text) else text
    if cell.isprintable() and not any(mark in cell for mark in '",;'):
        return cell
    return '"' + cell.replace('"', '""') + '"'


def read_text(cell: str) -> str:
    """The inverse of `write_text`, once the quotes are gone."""
    return cell[1:] if cell.startswith("'") and _may_be_formula(cell[1:]) else cell


def _may_be_formula(text: str) -> bool:
    """A spreadsheet may skip blanks and control characters to find the sign. Text that has an
    apostrophe there already gets another, so that reading can tell the two apart."""
    first = text.lstrip("'")[:1]
    if not first or re.fullmatch(r"-[0-9]+", text):
        return False
    return first in _FORMULA_SIGNS or first.isspace() or not first.isprintable()
