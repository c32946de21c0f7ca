"""Where an op is in the file that the user wrote."""

from samebytes.hints import Final
from samebytes.ir.core import Module, Operation
from samebytes.patterns import lazy_pattern

_LINE_AND_COLUMN: Final = lazy_pattern(r'":(\d+):(\d+)')


def place_of(module: Module, op: Operation) -> tuple[int, int]:
    """A line and a column, or zeros. Text that MLIR printed for us has them in its locations, if it
    was asked for those."""
    if module.source.is_own_text or not op.location:
        return module.source.place_in_file(op.position)
    return place_in(module, op.location)


def place_in(module: Module, location: str) -> tuple[int, int]:
    match = _LINE_AND_COLUMN.search(module.aliases.get(location[len("loc(") : -1], location))
    return (int(match[1]), int(match[2])) if match else (0, 0)
