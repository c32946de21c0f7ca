"""The reader of MLIR's generic form, for any dialect."""

from typing import Final, final

from samebytes.errors import CustomSyntaxError, InputError
from samebytes.ir import walk
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signature, Signatures, Types
from samebytes.ir.source import Source
from samebytes.ir.syntax import function_results, split_list
from samebytes.mlir.aliases import in_dependency_order
from samebytes.mlir.literals import canonical
from samebytes.mlir.names import BlockNames, ValueNames
from samebytes.mlir.resources import read_resources
from samebytes.mlir.scanner import MAX_NESTING, TOO_DEEP, Scanner, is_word_character
from samebytes.mlir.spelling import Speller

_LONGEST_CACHED_ENDING: Final = 2_000


def read_generic(source: Source, facts: FactBook) -> Module:
    """The module in `source`, not yet verified. Like MLIR, wrap loose ops in a module."""
    return _Reader(source, facts).module()


@final
class _Header:
    """An op up to the end of its successors."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.result_names: list[str] = []
        self.name = ""
        self.operands: list[Value] = []
        self.successors: tuple[Block, ...] = ()
        self.properties = ""


@final
class _Ending:
    """What the rest of a line turned out to mean, and how much inlining that took."""

    def __init__(self, signature: Signature, inlined_size: int) -> None:
        self.signature = signature
        self.inlined_size = inlined_size


@final
class _Reader:
    """Most ops end in text that an earlier op ended in, such as `: (i32, i32) -> i32`. So the
    rest of each line is looked up in `endings` first, and parsed only when it is new."""

    def __init__(self, source: Source, facts: FactBook) -> None:
        self.scanner = Scanner(source)
        self.speller = Speller(self.scanner)
        self.signatures = Signatures(facts)
        self.values = ValueNames(source)
        self.endings: dict[str, dict[str, _Ending]] = {}
        self.types: dict[str, str] = {}
        self.dictionaries: dict[str, str] = {}
        self.has_locations = False  # So far.

    def module(self) -> Module:
        top = Block()
        resources: dict[tuple[str, str, str], str] = {}
        walk.run(self.top_level(top, resources))
        self.values.check_all_defined()
        if len(top.operations) == 1 and top.operations[0].signature.name == "builtin.module":
            root = top.operations[0]
        else:
            root = Operation(self.signatures.get("builtin.module", "", "", (), ()), [])
            root.regions = (Region([top]),)
        if root.operands or root.results:
            raise self.scanner.error_at(root.position, "a module has no operands or results")
        module = Module(root, self.signatures, self.scanner.source)
        module.resources = resources
        module.aliases = self.debug_aliases()
        module.debug_attributes = list(self.speller.debug_attributes)
        return module

    def top_level(self, top: Block, resources: dict[tuple[str, str, str], str]) -> walk.Task:
        scanner = self.scanner
        labels = BlockNames(scanner.source)
        while not scanner.at_end():
            code = scanner.peek()
            if code == ord("#") or code == ord("!"):
                self.speller.define_alias()
            elif scanner.accept_token("{-#"):
                read_resources(scanner, resources)
            elif (header := self.simple_operation(top, labels)) is not None:
                yield self.region_op(header, top, 0)
        labels.check_all_defined()

    def debug_aliases(self) -> dict[str, str]:
        aliases, mentioned = self.speller.aliases, self.speller.mentioned
        for name in mentioned:
            if name not in aliases:
                source = self.scanner.source
                raise source.error(source.find_name(name, 0), f"alias '{name}' is never defined")
        used = in_dependency_order(
            [*mentioned, *self.speller.debug_attributes], aliases, to_inline=False
        )
        return {name: aliases[name].text for name in used}

    def simple_operation(self, block: Block, labels: BlockNames) -> _Header | None:
        """Read an op into `block`. If it has regions, stop before them and return its header."""
        scanner = self.scanner
        header = self.header(labels)
        endings = self.endings.get(header.name)
        if endings is None:
            endings = self.endings[header.name] = {}
        start = scanner.position
        text = scanner.text[start : self.end_of_ending()]
        ending = endings.get(text)
        if ending is not None:
            scanner.position = start + len(text)
            if scanner.peek() != ord("<"):  # Or else the last type goes on in the next line.
                self.speller.count_inlined(ending.inlined_size)
                self.finish(header, ending.signature, (), block)
                return None
            scanner.position = start
        inlined_before = self.speller.inlined_size
        if scanner.peek() == ord("<"):
            header.properties = self.speller.properties()
        if scanner.accept(ord("(")):
            return header
        signature = self.signature(header)
        if scanner.text[start : scanner.position].rstrip() == text.rstrip():
            endings[text] = _Ending(signature, self.speller.inlined_size - inlined_before)
        self.finish(header, signature, (), block)
        return None

    def end_of_ending(self) -> int:
        """Where this line ends, or its location begins."""
        text, start = self.scanner.text, self.scanner.position
        end = text.find("\n", start, start + _LONGEST_CACHED_ENDING)
        if end >= 0 and self.has_locations and (cut := text.find(" loc(", start, end)) >= 0:
            return cut
        return max(start, end)

    def header(self, labels: BlockNames) -> _Header:
        scanner = self.scanner
        code = scanner.peek()
        header = _Header(scanner.position)
        if code == ord("%"):
            self.result_names(header.result_names)
            code = scanner.peek()
        if code != ord('"'):
            raise self.not_an_operation(code)
        header.name = self.operation_name()
        scanner.expect(ord("("))
        if not scanner.accept(ord(")")):
            header.operands.append(self.operand())
            while scanner.accept(ord(",")):
                header.operands.append(self.operand())
            scanner.expect(ord(")"))
        end = scanner.position
        if scanner.accept(ord("[")):
            successors = [labels.use(self.name_with(ord("^"), "a block"), header.position)]
            while scanner.accept(ord(",")):
                successors.append(labels.use(self.name_with(ord("^"), "a block"), header.position))
            scanner.expect(ord("]"))
            header.successors = tuple(successors)
        else:
            scanner.position = end
        return header

    def operation_name(self) -> str:
        scanner = self.scanner
        start = scanner.position
        scanner.position += 1
        name = scanner.word()
        if ord(scanner.text[scanner.position]) == ord('"'):
            scanner.position += 1
        else:
            scanner.position = start
            name = scanner.string()[1:-1]
        if not name:
            raise scanner.error_at(start, "an op's name cannot be empty")
        return name

    def not_an_operation(self, code: int) -> InputError:
        error = self.scanner.expected("an op")
        if is_word_character(code) and code > ord("9"):
            message = f"'{self.scanner.word()}' is not in generic form"
            return CustomSyntaxError(message, error.file, error.line, error.column)
        return error

    def result_names(self, names: list[str]) -> None:
        """`%a, %b:2 =` names the results `%a`, `%b` and `%b#1`."""
        scanner = self.scanner
        while True:
            name = self.name_with(ord("%"), "a value")
            names.append(name)
            if scanner.accept(ord(":")):
                count = self.small_number(len(scanner.text) // 2 - len(names))
                names += [f"{name}#{index}" for index in range(1, count)]
            if not scanner.accept(ord(",")):
                scanner.expect(ord("="))
                return

    def operand(self) -> Value:
        scanner = self.scanner
        name = self.name_with(ord("%"), "a value")
        position = scanner.position - len(name)
        if scanner.accept(ord("#")) and (index := self.small_number(len(scanner.text))):
            name = f"{name}#{index}"
        return self.values.use(name, position)

    def small_number(self, limit: int) -> int:
        self.scanner.peek()
        start = self.scanner.position
        digits = self.scanner.word()
        if not digits.isdigit() or len(digits) > len(str(limit)) or int(digits) > limit:
            raise self.scanner.error_at(start, "expected the number of a result")
        return int(digits)

    def name_with(self, sigil: int, what: str) -> str:
        name = self.scanner.name() if self.scanner.peek() == sigil else ""
        if len(name) < 2:
            raise self.scanner.expected(what)
        return name

    def signature(self, header: _Header) -> Signature:
        """What follows the regions."""
        scanner = self.scanner
        attributes = self.speller.dictionary() if scanner.peek() == ord("{") else ""
        scanner.expect(ord(":"))
        operand_types, result_types = self.function_type()
        properties = header.properties
        if not header.name.startswith("spv."):  # Its numbers are words of a binary.
            properties, attributes = self.respelled(properties), self.respelled(attributes)
        return self.signatures.get(header.name, properties, attributes, operand_types, result_types)

    def respelled(self, dictionary: str) -> str:
        if dictionary not in self.dictionaries:
            self.dictionaries[dictionary] = canonical(dictionary)
        return self.dictionaries[dictionary]

    def function_type(self) -> tuple[Types, Types]:
        scanner = self.scanner
        if scanner.peek() == ord("!"):
            start = scanner.position
            if not (aliased := self.type()).startswith("("):
                raise scanner.error_at(start, "expected a function type")
            return tuple(split_list(aliased)), tuple(function_results(aliased))
        operand_types = self.type_list()
        if not scanner.accept_token("->"):
            raise scanner.expected("'->'")
        return operand_types, self.type_list() if scanner.peek() == ord("(") else (self.type(),)

    def type_list(self) -> Types:
        scanner = self.scanner
        scanner.expect(ord("("))
        if scanner.accept(ord(")")):
            return ()
        types = [self.type()]
        while scanner.accept(ord(",")):
            types.append(self.type())
        scanner.expect(ord(")"))
        return tuple(types)

    def type(self) -> str:
        text = self.speller.type()
        return self.types.setdefault(text, text)

    def finish(
        self, header: _Header, signature: Signature, regions: tuple[Region, ...], block: Block
    ) -> None:
        op = Operation(signature, header.operands, header.position)
        op.successors = header.successors
        op.regions = regions
        op.location = self.speller.location()
        self.has_locations |= bool(op.location)
        names = header.result_names
        if len(op.operands) != len(signature.operand_types):
            raise self.count_error(op, "operand", len(op.operands), len(signature.operand_types))
        if names and len(names) != len(op.results):
            raise self.count_error(op, "result", len(names), len(op.results))
        for index, name in enumerate(names):
            op.results[index] = self.values.define(name, op.results[index], op.position)
        block.operations.append(op)

    def count_error(self, op: Operation, noun: str, values: int, types: int) -> InputError:
        message = f"'{op.signature.name}' has {values} {noun}(s), but {types} {noun} type(s)"
        return self.scanner.error_at(op.position, message)

    def region_op(self, header: _Header, block: Block, depth: int) -> walk.Task:
        """The rest of an op, from its first region on."""
        scanner = self.scanner
        if depth >= MAX_NESTING:
            raise scanner.error_at(header.position, TOO_DEEP)
        regions: list[Region] = []
        while not regions or scanner.accept(ord(",")):
            regions.append(Region([]))
            yield self.region(regions[-1].blocks, depth + 1)
        scanner.expect(ord(")"))
        self.finish(header, self.signature(header), tuple(regions), block)

    def region(self, blocks: list[Block], depth: int) -> walk.Task:
        scanner = self.scanner
        scanner.expect(ord("{"))
        labels = BlockNames(scanner.source)
        mark = self.values.enter_region()
        while not scanner.accept(ord("}")):
            if scanner.peek() == ord("^"):
                blocks.append(self.block_label(labels))
                continue
            if not blocks:
                blocks.append(Block())
            if (header := self.simple_operation(blocks[-1], labels)) is not None:
                yield self.region_op(header, blocks[-1], depth)
        labels.check_all_defined()
        self.values.leave_region(mark)

    def block_label(self, labels: BlockNames) -> Block:
        scanner = self.scanner
        position = scanner.position
        block = labels.define(self.name_with(ord("^"), "a block"), position)
        if scanner.accept(ord("(")) and not scanner.accept(ord(")")):
            while not block.arguments or scanner.accept(ord(",")):
                name = self.name_with(ord("%"), "a value")
                scanner.expect(ord(":"))
                argument = self.values.define(name, Value(self.type()), position)
                argument.location = self.speller.location()
                block.arguments.append(argument)
            scanner.expect(ord(")"))
        scanner.expect(ord(":"))
        return block
