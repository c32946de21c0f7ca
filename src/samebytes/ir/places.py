"""Where an op is in the file that the user wrote."""

import re
from typing import Final

from samebytes.ir.core import Module, Operation

_LINE_AND_COLUMN: Final = re.compile(r'":(\d+):(\d+)')


def place_of(module: Module, op: Operation, location: str | None = None) -> tuple[int, int]:
    """A line and a column, or zeros. Text that MLIR printed for us has them only in locations."""
    if module.source.is_own_text:
        return module.source.line_and_column(op.position)
    location = op.location if location is None else location
    match = _LINE_AND_COLUMN.search(module.aliases.get(location[len("loc(") : -1], location))
    return (int(match[1]), int(match[2])) if match else (0, 0)
