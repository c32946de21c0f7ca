"""Reading MLIR in whichever syntax a file has."""

import re
from collections.abc import Callable

from samebytes import files
from samebytes.errors import CustomSyntaxError
from samebytes.hints import TYPE_CHECKING, TypeAlias
from samebytes.ir.core import Module
from samebytes.ir.facts import FactBook
from samebytes.ir.source import Source
from samebytes.ir.verify import verify
from samebytes.mlir.reader import OnFunction, read_generic
from samebytes.spirv.dialect import is_spirv, shader_of

if TYPE_CHECKING:
    from samebytes.mlir.bridge import Bridge

SPLIT_MARKER = b"// -----\n"
BYTECODE_MAGIC = b"ML\xefR"

ReadGeneric: TypeAlias = Callable[[Source], Module]


def split_chunks(data: bytes) -> list[tuple[int, bytes]]:
    """The pieces between `// -----` lines, each with the number of its first line."""
    if data.startswith(BYTECODE_MAGIC):
        return [(1, data)]
    chunks, line = [], 1
    for chunk in re.split(rb"(?m)^[ \t]*// -----[ \t]*\r?$", data):
        chunks.append((line, chunk))
        line += chunk.count(b"\n")
    return chunks


def read_mlir(
    data: bytes,
    name: str,
    first_line: int,
    read: ReadGeneric,
    tool: str | None,
    locations: bool,
) -> "tuple[Module, Bridge | None]":
    """The verified module, and the bridge that it came over unless it was in generic form."""
    source = Source(name, b"", first_line)
    if not data.startswith(BYTECODE_MAGIC):
        source.data = files.checked_utf8(data, name, first_line)
        try:
            module = read(source)
        except CustomSyntaxError:
            pass
        else:
            verify(module)
            return module, None
    from samebytes.mlir.custom_syntax import read_custom  # Slow to import.

    return read_custom(data, source, read, tool, locations)


def read_with(facts: FactBook, source: Source, on_function: OnFunction | None = None) -> Module:
    """Our facts about `spv` are false of the dialect that had that name up to MLIR 15."""
    module = read_generic(source, facts, on_function)
    if shader_of(module) is None and any(is_spirv(each) for each in module.signatures.all):
        return read_generic(source, facts.without("spv"))
    return module
