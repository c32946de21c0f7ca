"""Reading and writing MLIR in whichever syntax a file has."""

import re
from functools import partial
from typing import TYPE_CHECKING

from samebytes import files
from samebytes.errors import CustomSyntaxError, InputError
from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.ir.facts import FactBook
from samebytes.ir.locations import place_in
from samebytes.ir.source import Source
from samebytes.ir.verify import verify
from samebytes.mlir.debug import forget_locations
from samebytes.mlir.dialects import BYTECODE_MAGIC, package_for, packages_for
from samebytes.mlir.nesting import check_nesting
from samebytes.mlir.raw_aliases import check_expansion, mark_aliases, restore_aliases
from samebytes.mlir.reader import read_generic
from samebytes.mlir.resources import resources_in, resources_text
from samebytes.mlir.writer import write_generic
from samebytes.spirv.dialect import shader_of

if TYPE_CHECKING:
    from samebytes.mlir.bridge import Bridge

SPLIT_MARKER = "// -----\n"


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
    data: bytes, name: str, first_line: int, facts: FactBook, tool: str | None, locations: bool
) -> "tuple[Module, Bridge | None]":
    """The verified module, and the bridge that it came over unless it was in generic form."""
    source = Source(name, "", first_line)
    if not data.startswith(BYTECODE_MAGIC):
        source.text = files.decode(data, name, first_line)
        try:
            module = _read_generic(source, facts)
        except CustomSyntaxError:
            check_nesting(source)
            check_expansion(source)
        else:
            verify(module)
            return module, None

    marked = Source(name, mark_aliases(source.text), first_line)
    errors: list[InputError] = []
    for bridge in _bridges(data, tool):
        try:
            generic = _to_generic(bridge, data, source, marked, locations)
            break
        except InputError as error:
            errors.append(error)
    else:
        raise _with_note(errors, name)
    module = _read_printed(name, generic, marked, facts)
    module.source.find_places = partial(_places, bridge, data, name, first_line, facts, locations)
    module.resources = resources_in(source) | module.resources
    return module, bridge


def _read_printed(name: str, generic: str, marked: Source, facts: FactBook) -> Module:
    """MLIR has verified it, by the rules of its own version."""
    printed = Source(name, restore_aliases(generic, marked))
    printed.is_own_text = False
    return _read_generic(printed, facts)


def _places(
    bridge: "Bridge", data: bytes, name: str, first_line: int, facts: FactBook, locations: bool
) -> dict[int, tuple[int, int]]:
    """Where in `data` each op is, by its position in what `bridge` printed for it. Passes have
    changed that program since, so it is read anew, and paired with one that has locations."""
    text = "" if data.startswith(BYTECODE_MAGIC) else files.decode(data, name)
    marked = Source(name, mark_aliases(text), first_line)

    def read(with_locations: bool) -> Module:
        generic = bridge.to_generic(marked.text.encode() or data, name, first_line, with_locations)
        return _read_printed(name, generic, marked, facts)

    try:
        located = read(True)
        original = located if locations else read(False)
    except InputError:  # It must not hide the fault whose place is wanted.
        return {}
    pairs = zip(walk.all_ops(original.root), walk.all_ops(located.root), strict=True)
    return {op.position: place_in(located, twin.location) for op, twin in pairs}


def _bridges(data: bytes, tool: str | None) -> "list[Bridge]":
    from samebytes.mlir.bindings import BY_PACKAGE  # Slow to import, and often not needed.
    from samebytes.mlir.bridge import Tool

    return [Tool(tool)] if tool else [BY_PACKAGE[each]() for each in packages_for(data)]


def _to_generic(
    bridge: "Bridge", data: bytes, source: Source, marked: Source, locations: bool
) -> str:
    name, first_line = source.name, source.first_line
    try:
        return bridge.to_generic(marked.text.encode() or data, name, first_line, locations)
    except InputError:
        if marked.text != source.text:  # Fail again, with the user's own names and columns.
            bridge.to_generic(source.text.encode(), name, first_line, locations)
        raise


def _with_note(errors: list[InputError], name: str) -> InputError:
    """The first, and what a second reader had to add."""
    first, last = errors[0], errors[-1]
    note = "" if first.message.startswith(last.message) else f"\nnote: {last.message}"
    return type(first)(first.message + note, first.file or name, first.line, first.column)


def write_bytecode(module: Module, tool: str | None, locations: bool) -> bytes:
    from samebytes.mlir.bindings import BY_PACKAGE
    from samebytes.mlir.bridge import Tool

    names = [each.name for each in module.signatures.all]
    bridge = Tool(tool) if tool else BY_PACKAGE[package_for(names)]()
    if not locations:
        forget_locations(module)
    return bridge.write(write_generic(module, True), "bytecode", module.source.name, True)


def _read_generic(source: Source, facts: FactBook) -> Module:
    """Our facts about `spv` are false of the dialect that had that name up to MLIR 15."""
    module = read_generic(source, facts)
    if shader_of(module) is None and any(
        signature.name.startswith("spv.") for signature in module.signatures.all
    ):
        return read_generic(source, facts.without("spv"))
    return module


def write_mlir(module: Module, bridge: "Bridge | None", locations: bool) -> str:
    """Custom syntax if there is a bridge to print it, and else the generic form."""
    if bridge is None:
        return write_generic(module, locations)
    resources = module.resources
    module.resources = {key: resources[key] for key in resources if key[0] == "dialect_resources"}
    try:
        custom = bridge.to_custom(write_generic(module, locations), module.source.name, locations)
    finally:
        module.resources = resources
    # MLIR drops the resources that no dialect owns, and those that only raw text refers to.
    printed = resources_in(Source("", custom)) if resources else {}
    return custom + resources_text({key: resources[key] for key in resources if key not in printed})
