"""The writer of MLIR's generic form. Names come from the order of the output alone."""

import re
from bisect import bisect_right
from itertools import accumulate

from librt.strings import BytesWriter

from samebytes.hints import Final, final, i64
from samebytes.ir import walk
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.large_constants import Piece
from samebytes.ir.signature import Signature
from samebytes.ir.syntax import quoted
from samebytes.mlir.aliases import definitions_for
from samebytes.mlir.resources import resources_text

# Deeper levels are not indented further, or the output would grow with the square of the depth.
_INDENTS: Final = [b"  " * depth for depth in range(41)]
_PIECE: Final = 1 << 16  # So that the buffer stays in the cache, and is never moved.

_STRING_OR_DISTINCT: Final = rb'"[^"]*"|\bdistinct\[\d+\]'


def write_generic(module: Module, locations: bool = False) -> list[Piece]:
    """Its text in UTF-8, in pieces that end where lines or the data of large constants do."""
    constants = module.signatures.large_constants
    return [
        each for text in write_abbreviated(module, locations) for each in constants.pieces(text)
    ]


def generic_text(module: Module, locations: bool = False) -> str:
    return b"".join(write_generic(module, locations)).decode()


def write_abbreviated(module: Module, locations: bool = False) -> list[bytes]:
    """As `write_generic`, with a digest for the data of each large constant."""
    pieces = Writer(module, locations).pieces(module.root, Names(module.root), 0)
    return _finished([*pieces, resources_text(module.resources).encode()], module, locations)


def _finished(pieces: list[bytes], module: Module, locations: bool) -> list[bytes]:
    if module.source.is_binary:  # It has no aliases, and its numbers are in order already.
        return pieces
    if module.aliases and (locations or module.debug_attributes):
        pieces = [definitions_for(b"".join(pieces).decode(), module.aliases).encode(), *pieces]
    return _renumber_distinct(pieces)


def write_listing(module: Module, names: "Names") -> list[tuple[str, Operation | None]]:
    """Each line of the generic form, without locations, and the op that begins on it."""
    writer, starts = Writer(module, locations=False), list[tuple[int, Operation]]()
    writer.starts = starts
    body = b"".join(writer.pieces(module.root, names, 0))
    body_ends = list(accumulate([len(line) + 1 for line in body.split(b"\n")]))
    body += resources_text(module.resources).encode()
    text = b"".join(_finished([body], module, locations=False)).decode()
    lines = module.signatures.large_constants.in_full(text).split("\n")[:-1]
    first = len(lines) - body.count(b"\n")
    ops = {first + bisect_right(body_ends, start): op for start, op in starts}
    return [(line, ops.get(number)) for number, line in enumerate(lines)]


def _renumber_distinct(pieces: list[bytes]) -> list[bytes]:
    """The number in `distinct[7]` is a name too."""
    numbers: dict[bytes, bytes] = {}

    def renumbered(match: re.Match[bytes]) -> bytes:
        token = match[0]
        if token.startswith(b'"'):
            return token
        return numbers.setdefault(token, f"distinct[{len(numbers)}]".encode())

    return [
        re.sub(_STRING_OR_DISTINCT, renumbered, each) if b"distinct[" in each else each
        for each in pieces
    ]


@final
class _Counter:
    """Such as `%0`, `%1` and so on, each made once for all functions."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._names: list[bytes] = []

    def name(self, number: i64) -> bytes:
        while number >= len(self._names):
            self._names.append(f"{self._prefix}{len(self._names)}".encode())
        return self._names[number]


@final
class Names:
    """`%0`, `%1#0`, `%arg0`. Counting starts afresh in each function, as far as scopes allow, so
    that an edit to one function leaves the text of the others alone."""

    def __init__(self, root: Operation, earlier: "Names | None" = None) -> None:
        self.by_number: list[bytes] = []
        self._result_names: _Counter = earlier._result_names if earlier else _Counter("%")
        self._argument_names: _Counter = earlier._argument_names if earlier else _Counter("%arg")
        self._results: i64 = 0
        self._arguments: i64 = 0
        scopes = [(root, self._results, self._arguments)]
        for region_op, results, arguments in scopes:  # Grows as isolated ops are found.
            self._results, self._arguments = results, arguments
            isolated: list[Operation] = []
            walk.run(self._name_inside(region_op, isolated))
            scopes += [(op, self._results, self._arguments) for op in isolated]

    def _name_inside(self, region_op: Operation, isolated: list[Operation]) -> walk.Task:
        for block in walk.blocks_of(region_op):
            for argument in block.arguments:
                self._add(argument, self._argument_names.name(self._arguments))
                self._arguments += 1
            for op in block.operations:
                if op.results:
                    self._name_results(op.results)
                if op.regions and op.signature.facts.control.isolated:
                    isolated.append(op)
                elif op.regions:
                    yield self._name_inside(op, isolated)

    def _name_results(self, results: list[Value]) -> None:
        name = self._result_names.name(self._results)
        self._results += 1
        if len(results) == 1:
            self._add(results[0], name)
        else:
            for index, result in enumerate(results):
                self._add(result, name + f"#{index}".encode())

    def _add(self, value: Value, name: bytes) -> None:
        value.number = len(self.by_number)
        self.by_number.append(name)


@final
class _Spelling:
    """The fixed text of all ops with one signature: before the operands, and around the regions."""

    def __init__(self, signature: Signature) -> None:
        results = ", ".join(signature.result_types)
        if len(signature.result_types) != 1 or results.startswith("("):
            results = f"({results})"
        attributes = f" {signature.attributes}" if signature.attributes else ""
        equals = " = " if signature.result_types else ""
        self.opening = f'{equals}"{signature.name}"('.encode()
        self.properties = f" <{signature.properties}>".encode() if signature.properties else b""
        self.closing = (
            f"{attributes} : ({', '.join(signature.operand_types)}) -> {results}".encode()
        )


@final
class Writer:
    def __init__(self, module: Module, locations: bool) -> None:
        self.starts: list[tuple[int, Operation]] | None = None  # If wanted: where each op begins.
        self._module = module
        self._locations = locations
        self._spellings: list[_Spelling | None] = []
        self._names: list[bytes] = []
        self._out = BytesWriter()
        self._pieces: list[bytes] = []
        self._size: i64 = 0  # Of those.

    def pieces(self, root: Operation, names: Names, depth: i64) -> list[bytes]:
        """The text of `root`, as it stands that deep in the module."""
        self._names, self._pieces, self._size = names.by_number, [], 0
        self._spellings += [None] * (len(self._module.signatures.all) - len(self._spellings))
        walk.run(self._region_op(root, depth))
        self._end_piece()
        return self._pieces

    def _end_piece(self) -> None:
        self._pieces.append(self._out.getvalue())
        self._size += len(self._out)
        self._out.truncate(0)

    def _region_op(self, op: Operation, depth: i64) -> walk.Task:
        spelling = self._head(op, _indent(depth))
        for index, region in enumerate(op.regions):
            self._out.write(_indent(depth) + b"}, {\n" if index else b" ({\n")
            yield self._region(op, region, depth)
        if op.regions:
            self._out.write(_indent(depth) + b"})")
        self._tail(op, spelling)

    def _region(self, region_op: Operation, region: Region, depth: i64) -> walk.Task:
        for number, block in enumerate(region.blocks):
            block.number = number
        indent, written = _indent(depth + 1), self._module.written
        for block in region.blocks:
            if block.number or block.arguments or not block.operations:
                self._label(region_op, block, _indent(depth))
            for op in block.operations:
                if op.regions:
                    yield self._region_op(op, depth + 1)
                elif op.signature.is_unit and op in written:
                    self._end_piece()
                    self._pieces += written[op]
                else:
                    self._tail(op, self._head(op, indent))

    def _label(self, region_op: Operation, block: Block, indent: bytes) -> None:
        out = self._out
        out.write(indent)
        out.write(_name_of(block))
        for index, argument in enumerate(block.arguments):
            out.write(b", " if index else b"(")
            out.write(self._names[argument.number])
            out.write(b": ")
            out.write(argument.type.encode())
            if self._locations:
                out.write(self._location(argument.location, region_op))
        out.write(b"):\n" if block.arguments else b":\n")

    def _head(self, op: Operation, indent: bytes) -> _Spelling:
        """Write up to the regions."""
        out, names, spelling = self._out, self._names, self._spelling(op.signature)
        if self.starts is not None:
            self.starts.append((self._size + len(out), op))
        out.write(indent)
        if len(op.results) == 1:
            out.write(names[op.results[0].number])
        elif op.results:
            out.write(names[op.results[0].number].partition(b"#")[0])
            out.write(f":{len(op.results)}".encode())
        out.write(spelling.opening)
        for index, operand in enumerate(op.operands):
            if index:
                out.append(ord(","))
                out.append(ord(" "))
            out.write(names[operand.number])
        out.append(ord(")"))
        if op.successors:
            out.write(b"[" + b", ".join([_name_of(block) for block in op.successors]) + b"]")
        out.write(spelling.properties)
        return spelling

    def _tail(self, op: Operation, spelling: _Spelling) -> None:
        out = self._out
        out.write(spelling.closing)
        if self._locations:
            out.write(self._location(op.location, op))
        out.append(ord("\n"))
        if len(out) >= _PIECE:
            self._end_piece()

    def _location(self, stated: str, op: Operation) -> bytes:
        """Like MLIR, give what has no location its place in the input."""
        if stated:
            return f" {stated}".encode()
        source = self._module.source
        if source.is_binary:
            return b""
        line, column = source.line_and_column(op.position)
        return f" loc({quoted(source.name)}:{line}:{column})".encode()

    def _spelling(self, signature: Signature) -> _Spelling:
        spelling = self._spellings[signature.number]
        if spelling is None:
            spelling = self._spellings[signature.number] = _Spelling(signature)
        return spelling


def _name_of(block: Block) -> bytes:
    return f"^bb{block.number}".encode() if block.number else b"^bb0"


def _indent(depth: i64) -> bytes:
    return _INDENTS[min(depth, len(_INDENTS) - 1)]
