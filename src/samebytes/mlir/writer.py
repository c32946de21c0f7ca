"""The writer of MLIR's generic form. Names come from the order of the output alone."""

import re
from itertools import accumulate
from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.signature import Signature
from samebytes.ir.syntax import quoted
from samebytes.mlir.aliases import definitions_for
from samebytes.mlir.resources import resources_text

# Deeper levels are not indented further, or the output would grow with the square of the depth.
_DEEPEST_INDENT: Final = 40

_STRING_OR_DISTINCT: Final = re.compile(r'"[^"]*"|\bdistinct\[\d+\]')


def write_generic(module: Module, locations: bool = False) -> str:
    return _finished(_Writer(module, Names(module.root), locations).text(), module, locations)


def _finished(text: str, module: Module, locations: bool) -> str:
    if module.source.is_binary:  # It has no aliases, and its numbers are in order already.
        return text
    if locations or module.debug_attributes:
        text = definitions_for(text, module.aliases) + text
    return _renumber_distinct(text) if "distinct[" in text else text


def write_listing(module: Module, names: "Names") -> list[tuple[str, Operation | None]]:
    """Each line of the generic form, without locations, and the op that begins on it."""
    writer, starts = _Writer(module, names, locations=False), list[tuple[int, Operation]]()
    writer.starts = starts
    lines = _finished(writer.text(), module, locations=False).split("\n")[:-1]
    newlines = [0, *accumulate([piece.count("\n") for piece in writer.out])]
    ops = {len(lines) - newlines[-1] + newlines[index]: op for index, op in starts}
    return [(line, ops.get(number)) for number, line in enumerate(lines)]


def _renumber_distinct(text: str) -> str:
    """The number in `distinct[7]` is a name too."""
    numbers: dict[str, str] = {}

    def renumbered(match: re.Match[str]) -> str:
        token = match[0]
        return token if token[0] == '"' else numbers.setdefault(token, f"distinct[{len(numbers)}]")

    return _STRING_OR_DISTINCT.sub(renumbered, text)


@final
class Names:
    """`%0`, `%1#0`, `%arg0`. Counting starts afresh in each function, as far as scopes allow, so
    that an edit to one function leaves the text of the others alone."""

    def __init__(self, root: Operation) -> None:
        self.by_number: list[str] = []
        self._result_names: list[str] = []  # Shared between functions.
        self._results = 0
        self._arguments = 0
        scopes = [(root, 0, 0)]
        for region_op, results, arguments in scopes:  # Grows as isolated ops are found.
            self._results, self._arguments = results, arguments
            isolated: list[Operation] = []
            walk.run(self._name_inside(region_op, isolated))
            scopes += [(op, self._results, self._arguments) for op in isolated]

    def _name_inside(self, region_op: Operation, isolated: list[Operation]) -> walk.Task:
        for block in walk.blocks_of(region_op):
            for argument in block.arguments:
                self._add(argument, f"%arg{self._arguments}")
                self._arguments += 1
            for op in block.operations:
                if op.results:
                    self._name_results(op.results)
                if op.regions and op.signature.facts.control.isolated:
                    isolated.append(op)
                elif op.regions:
                    yield self._name_inside(op, isolated)

    def _name_results(self, results: list[Value]) -> None:
        if self._results == len(self._result_names):
            self._result_names.append(f"%{self._results}")
        name = self._result_names[self._results]
        self._results += 1
        for index, result in enumerate(results):
            self._add(result, name if len(results) == 1 else f"{name}#{index}")

    def _add(self, value: Value, name: str) -> None:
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
        self.opening = (" = " if signature.result_types else "") + f'"{signature.name}"('
        self.properties = f" <{signature.properties}>" if signature.properties else ""
        self.closing = f"{attributes} : ({', '.join(signature.operand_types)}) -> {results}"
        self.plain_ending = f"){self.properties}{self.closing}\n"


@final
class _Writer:
    def __init__(self, module: Module, names: Names, locations: bool) -> None:
        self.module = module
        self.names = names.by_number
        self.locations = locations
        self.spellings: list[_Spelling | None] = [None] * len(module.signatures.all)
        self.out: list[str] = []
        self.starts: list[tuple[int, Operation]] | None = (
            None  # If wanted: where in `out` each op is.
        )

    def text(self) -> str:
        walk.run(self.region_op(self.module.root, 0))
        self.out.append(resources_text(self.module.resources))
        return "".join(self.out)

    def simple_operation(self, op: Operation, indent: str) -> None:
        spelling = self.head(op, indent)
        if op.successors or self.locations:
            self.out.append(f"{_after_operands(op, spelling)}{self.tail(op, spelling)}")
        else:
            self.out.append(spelling.plain_ending)

    def region_op(self, op: Operation, depth: int) -> walk.Task:
        indent = _indent(depth)
        spelling = self.head(op, indent)
        self.out.append(_after_operands(op, spelling))
        for index, region in enumerate(op.regions):
            self.out.append(f"{indent}}}, {{\n" if index else " ({\n")
            yield self.region(op, region, depth)
        self.out.append((f"{indent}}})" if op.regions else "") + self.tail(op, spelling))

    def region(self, region_op: Operation, region: Region, depth: int) -> walk.Task:
        for number, block in enumerate(region.blocks):
            block.number = number
        indent = _indent(depth + 1)
        for block in region.blocks:
            if block.number or block.arguments or not block.operations:
                self.out.append(f"{_indent(depth)}{self.label(region_op, block)}:\n")
            for op in block.operations:
                if op.regions:
                    yield self.region_op(op, depth + 1)
                else:
                    self.simple_operation(op, indent)

    def label(self, region_op: Operation, block: Block) -> str:
        arguments = [
            f"{self.names[each.number]}: {each.type}{self.location(each.location, region_op)}"
            for each in block.arguments
        ]
        return f"^bb{block.number}" + (f"({', '.join(arguments)})" if arguments else "")

    def head(self, op: Operation, indent: str) -> _Spelling:
        """Write up to the last operand, in pieces that already exist as strings."""
        out, names, spelling = self.out, self.names, self.spelling(op.signature)
        if self.starts is not None:
            self.starts.append((len(out), op))
        out.append(indent)
        if op.results:
            name = names[op.results[0].number]
            count = len(op.results)
            out.append(name if count == 1 else f"{name.partition('#')[0]}:{count}")
        out.append(spelling.opening)
        for index, operand in enumerate(op.operands):
            if index:
                out.append(", ")
            out.append(names[operand.number])
        return spelling

    def tail(self, op: Operation, spelling: _Spelling) -> str:
        return f"{spelling.closing}{self.location(op.location, op)}\n"

    def location(self, stated: str, op: Operation) -> str:
        """Like MLIR, give what has no location its place in the input."""
        if not self.locations:
            return ""
        if stated:
            return " " + stated
        source = self.module.source
        if source.is_binary:
            return ""
        line, column = source.line_and_column(op.position)
        return f" loc({quoted(source.name)}:{line}:{column})"

    def spelling(self, signature: Signature) -> _Spelling:
        spelling = self.spellings[signature.number]
        if spelling is None:
            spelling = self.spellings[signature.number] = _Spelling(signature)
        return spelling


def _after_operands(op: Operation, spelling: _Spelling) -> str:
    successors = ", ".join([f"^bb{block.number}" for block in op.successors])
    return (f")[{successors}]" if successors else ")") + spelling.properties


def _indent(depth: int) -> str:
    return "  " * min(depth, _DEEPEST_INDENT)
