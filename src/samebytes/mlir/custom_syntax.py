"""Custom syntax and bytecode, which real MLIR converts to and from the generic form."""

from functools import partial

from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.ir.facts import FactBook
from samebytes.ir.locations import place_in
from samebytes.ir.source import Source
from samebytes.mlir.bindings import BY_PACKAGE
from samebytes.mlir.bridge import Bridge
from samebytes.mlir.debug import forget_locations
from samebytes.mlir.dialects import package_for, packages_for
from samebytes.mlir.nesting import check_nesting
from samebytes.mlir.raw_aliases import check_expansion, mark_aliases, restore_aliases
from samebytes.mlir.resources import resources_in, resources_text
from samebytes.mlir.text import ReadGeneric, read_with
from samebytes.mlir.writer import write_generic


def read_custom(
    data: bytes, source: Source, read: ReadGeneric, tool: str | None, locations: bool
) -> tuple[Module, Bridge]:
    """`source` has `data` too, unless that is bytecode. MLIR verifies it, by the rules of its own
    version."""
    check_nesting(source)
    check_expansion(source)
    marked = Source(source.name, mark_aliases(source.data), source.first_line)
    errors: list[InputError] = []
    for bridge in [_tool(tool)] if tool else [BY_PACKAGE[each]() for each in packages_for(data)]:
        try:
            generic = _to_generic(bridge, data, source, marked, locations)
            break
        except InputError as error:
            errors.append(error)
    else:
        raise _with_note(errors, source.name)
    module = read(_as_printed(generic, marked))
    signatures = module.signatures
    module.source.find_places = partial(_places, bridge, data, marked, signatures.facts, locations)
    module.resources = resources_in(source, signatures.large_constants) | module.resources
    return module, bridge


def write_custom(module: Module, bridge: Bridge, locations: bool) -> bytes:
    resources, constants = module.resources, module.signatures.large_constants
    module.resources = {key: resources[key] for key in resources if key[0] == "dialect_resources"}
    try:
        generic = b"".join(write_generic(module, locations))
    finally:
        module.resources = resources
    custom = bridge.to_custom(generic, module.source.name, locations)
    # MLIR drops the resources that no dialect owns, and those that only raw text refers to.
    printed = resources_in(Source("", custom), constants) if resources else {}
    dropped = resources_text({key: resources[key] for key in resources if key not in printed})
    return custom + constants.in_full(dropped).encode()


def write_bytecode(module: Module, tool: str | None, locations: bool) -> bytes:
    names = [each.name for each in module.signatures.all]
    bridge = _tool(tool) if tool else BY_PACKAGE[package_for(names)]()
    if not locations:
        forget_locations(module)
    return bridge.write(b"".join(write_generic(module, True)), "bytecode", module.source.name, True)


def _tool(program: str) -> Bridge:
    from samebytes.mlir.tool import Tool  # Slow to import.

    return Tool(program)


def _to_generic(
    bridge: Bridge, data: bytes, source: Source, marked: Source, locations: bool
) -> bytes:
    name, first_line = source.name, source.first_line
    try:
        return bridge.to_generic(marked.data or data, name, first_line, locations)
    except InputError:
        if marked.data != source.data:  # Fail again, with the user's own names and columns.
            bridge.to_generic(source.data, name, first_line, locations)
        raise


def _as_printed(generic: bytes, marked: Source) -> Source:
    printed = Source(marked.name, restore_aliases(generic, marked))
    printed.is_own_text = False
    return printed


def _places(
    bridge: Bridge, data: bytes, marked: Source, facts: FactBook, locations: bool
) -> dict[int, tuple[int, int]]:
    """Where in `data` each op is, by its position in what `bridge` printed for it. Passes have
    changed that program since, so it is read anew, and paired with one that has locations."""

    def read(with_locations: bool) -> Module:
        generic = bridge.to_generic(
            marked.data or data, marked.name, marked.first_line, with_locations
        )
        return read_with(facts, _as_printed(generic, marked))

    try:
        located = read(True)
        original = located if locations else read(False)
    except InputError:  # It must not hide the fault whose place is wanted.
        return {}
    pairs = zip(walk.all_ops(original.root), walk.all_ops(located.root), strict=True)
    return {op.position: place_in(located, twin.location) for op, twin in pairs}


def _with_note(errors: list[InputError], name: str) -> InputError:
    """The first, and what a second reader had to add."""
    first, last = errors[0], errors[-1]
    note = "" if first.message.startswith(last.message) else f"\nnote: {last.message}"
    return type(first)(first.message + note, first.file or name, first.line, first.column)
