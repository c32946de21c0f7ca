"""The reader of MLIR's generic form, for any dialect."""

from collections.abc import Callable

from samebytes.errors import CustomSyntaxError, InputError
from samebytes.hints import Final, TypeAlias, final, i64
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
from samebytes.mlir.spans import SpanTable, find_byte
from samebytes.mlir.spelling import Speller

_LONGEST_CACHED: Final = 2_000
_UNCACHED: Final = -1

# Is shown each function as soon as it has been read, if no name of a value is in scope around it.
# It is also told how deep the function will stand, unless more ops follow a first `builtin.module`.
OnFunction: TypeAlias = Callable[[Module, Operation, int], None]


def read_generic(source: Source, facts: FactBook, on_function: OnFunction | None = None) -> Module:
    """The module in `source`, not yet verified. Like MLIR, wrap loose ops in a module."""
    return _Reader(source, facts, on_function).read()


@final
class _Header:
    """An op up to its regions. `key` numbers its name, and from its properties on the two together.
    Its results are only counted, and are named once their types are known."""

    def __init__(self) -> None:
        self.position: i64 = 0
        self.result_count: i64 = 0
        self.name = ""
        self.key: i64 = _UNCACHED
        self.properties = ""
        self.operands: list[Value] = []
        self.successors: tuple[Block, ...] = ()


@final
class _Meaning:
    """What a span of the text turned out to mean: an op's name, its location, its properties if
    regions follow, or else its `signature`. It took `length` bytes, and that much inlining."""

    def __init__(self, text: str, signature: Signature | None, length: i64, inlined: int) -> None:
        self.text = text
        self.signature = signature
        self.length = length
        self.inlined_size = inlined


@final
class _Reader:
    """Most ops end in text that an earlier op ended in, such as `: (i32, i32) -> i32`. So the rest
    of each line is looked up among the spans `seen`, and parsed only when it is new. The tag of a
    span is one more than the number of the span before it, or 0 for a name or a location."""

    def __init__(self, source: Source, facts: FactBook, on_function: OnFunction | None) -> None:
        self.signatures = Signatures(facts)
        self.scanner = Scanner(source)
        self.speller = Speller(self.scanner, self.signatures.large_constants)
        self.values = ValueNames(source, self.scanner.text)
        self.seen = SpanTable(self.scanner.text)
        self.meanings: list[_Meaning] = []
        self.types: dict[str, str] = {}
        self.dictionaries: dict[str, str] = {}
        self.has_locations = False  # So far.
        self.header = _Header()  # Of the op at hand.
        wrapper = Operation(self.signatures.get("builtin.module", "", "", (), ()), [])
        self.module = Module(wrapper, self.signatures, source)
        self.on_function = on_function
        self.is_wrapped = False

    def read(self) -> Module:
        module, top = self.module, Block()
        walk.run(self.top_level(top, module.resources))
        self.values.check_all_defined()
        if len(top.operations) == 1 and top.operations[0].signature.name == "builtin.module":
            module.root = top.operations[0]
        else:
            module.root.regions = (Region([top]),)
        if module.root.operands or module.root.results:
            message = "a module has no operands or results"
            raise self.scanner.error_at(module.root.position, message)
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
            elif scanner.accept_token(b"{-#"):
                read_resources(scanner, resources, self.signatures.large_constants)
            elif not self.simple_operation(top, labels):
                self.is_wrapped = bool(top.operations) or self.header.name != "builtin.module"
                yield self.region_op(self.take_header(), top, 0)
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

    def simple_operation(self, block: Block, labels: BlockNames) -> bool:
        """Read an op into `block`. If it has regions, stop before them and return False."""
        self.read_header(labels)
        signature = self.ending(self.header, may_open=True)
        if signature is not None:
            self.finish(self.header, signature, (), block)
        return signature is not None

    def take_header(self) -> _Header:
        header, self.header = self.header, _Header()
        return header

    def ending(self, header: _Header, may_open: bool) -> Signature | None:
        """What follows an op's successors if it `may_open` regions, and else what follows those. It
        is None if it does open them."""
        scanner, start = self.scanner, self.scanner.position
        end, tag = self.end_of_ending(), header.key + 1
        number = self.seen.find(start, end, tag) if tag else _UNCACHED
        if number != _UNCACHED:
            meaning = self.meanings[number]
            scanner.position = start + meaning.length
            if scanner.peek() != ord("<"):  # Or else the last type goes on in the next line.
                if meaning.inlined_size:
                    self.speller.count_inlined(meaning.inlined_size)
                header.key, header.properties = number, meaning.text
                return meaning.signature
            scanner.position = start
        inlined_before = self.speller.inlined_size
        if may_open:
            header.properties = self.speller.properties() if scanner.peek() == ord("<") else ""
        signature = None if may_open and scanner.accept(ord("(")) else self.signature(header)
        length = len(scanner.text[start : scanner.position].rstrip())
        rest = scanner.text[start + length : end].strip()
        header.key = _UNCACHED
        # A span with a comment would also match a line whose comment goes on with " loc(".
        is_whole = start + length <= end and b"//" not in scanner.text[start:end]
        if tag and is_whole and (signature is None or not rest):
            inlined = self.speller.inlined_size - inlined_before
            meaning = _Meaning(header.properties, signature, length, inlined)
            header.key = self.remember(start, end, tag, meaning)
        return signature

    def remember(self, start: i64, end: i64, tag: i64, meaning: _Meaning) -> i64:
        if not self.seen.add(start, end, tag):
            return _UNCACHED
        self.meanings.append(meaning)
        return self.seen.count - 1

    def end_of_line(self) -> i64:
        """Or the position, if the line is too long to be worth a look."""
        start = self.scanner.position
        limit = min(start + _LONGEST_CACHED, self.scanner.end)
        end = find_byte(self.scanner.text, ord("\n"), start, limit)
        return start if end == limit else end

    def end_of_ending(self) -> i64:
        """Where this line ends, or its location begins."""
        scanner, end = self.scanner, self.end_of_line()
        bracket = scanner.position + len(" loc")
        while self.has_locations and bracket < end:
            bracket = find_byte(scanner.text, ord("("), bracket, end)
            if scanner.has_at(bracket - len(" loc"), b" loc("):
                return bracket - len(" loc")
            bracket += 1
        return end

    def location(self) -> str:
        """Of an op, if one is next."""
        scanner = self.scanner
        if scanner.peek() != ord("l"):
            return ""
        self.has_locations, start, end = True, scanner.position, self.end_of_line()
        if (number := self.seen.find(start, end, 0)) != _UNCACHED:
            scanner.position = start + self.meanings[number].length
            return self.meanings[number].text
        location = self.speller.location()
        if location and scanner.position <= end:
            self.remember(start, end, 0, _Meaning(location, None, scanner.position - start, 0))
        return location

    def read_header(self, labels: BlockNames) -> None:
        scanner, header = self.scanner, self.header
        code = scanner.peek()
        header.position, header.result_count = scanner.position, 0
        if code == ord("%"):
            header.result_count = self.result_names(None)
            scanner.expect(ord("="))
            code = scanner.peek()
        if code != ord('"'):
            raise self.not_an_operation(code)
        self.operation_name(header)
        header.operands = self.operands()
        end = scanner.position
        if scanner.accept(ord("[")):
            successors = [labels.use(self.block_name(), header.position)]
            while scanner.accept(ord(",")):
                successors.append(labels.use(self.block_name(), header.position))
            scanner.expect(ord("]"))
            header.successors = tuple(successors)
        else:
            header.successors, scanner.position = (), end

    def operation_name(self, header: _Header) -> None:
        scanner, start = self.scanner, self.scanner.position
        end = find_byte(scanner.text, ord('"'), start + 1, scanner.end) + 1
        header.key = self.seen.find(start, end, 0) if end <= scanner.end else _UNCACHED
        if header.key != _UNCACHED:
            header.name, scanner.position = self.meanings[header.key].text, end
            return
        header.name = scanner.string()[1:-1]
        if not header.name:
            raise scanner.error_at(start, "an op's name cannot be empty")
        if scanner.position == end:
            header.key = self.remember(start, end, 0, _Meaning(header.name, None, end - start, 0))

    def not_an_operation(self, code: i64) -> InputError:
        error = self.scanner.expected("an op")
        if is_word_character(code) and code > ord("9"):
            message = f"'{self.scanner.word()}' is not in generic form"
            return CustomSyntaxError(message, error.file, error.line, error.column)
        return error

    def result_names(self, op: Operation | None) -> i64:
        """Count them, and name the results of `op`. `%a, %b:2` are `%a`, `%b` and `%b#1`."""
        scanner, total = self.scanner, i64(0)
        while total == 0 or scanner.accept(ord(",")):
            start = self.skip_name(ord("%"), "a value")
            end, count = scanner.position, i64(1)
            if scanner.accept(ord(":")):
                count = max(count, self.small_number((scanner.end + 1) // 2 - total - 1))
            if op is not None:
                for index in range(count):
                    result = op.results[total + index]
                    kept = self.values.define(start, end, index, result, op.position)
                    if kept is not result:
                        op.results[total + index] = kept
            total += count
        return total

    def operands(self) -> list[Value]:
        """Most ops have one or two, and a list that grew would have room for four."""
        scanner = self.scanner
        scanner.expect(ord("("))
        if scanner.accept(ord(")")):
            return []
        first = self.operand()
        operands = [first, self.operand()] if scanner.accept(ord(",")) else [first]
        while scanner.accept(ord(",")):
            operands.append(self.operand())
        scanner.expect(ord(")"))
        return operands

    def operand(self) -> Value:
        scanner = self.scanner
        start = self.skip_name(ord("%"), "a value")
        end = scanner.position
        index = self.small_number(scanner.end + 1) if scanner.accept(ord("#")) else i64(0)
        return self.values.use(start, end, index)

    def small_number(self, limit: i64) -> i64:
        self.scanner.peek()
        start = self.scanner.position
        digits = self.scanner.word()
        if not digits.isdigit() or len(digits) > len(str(limit)) or int(digits) > int(limit):
            raise self.scanner.error_at(start, "expected the number of a result")
        return int(digits)

    def skip_name(self, sigil: i64, what: str) -> i64:
        """Return where it starts."""
        scanner = self.scanner
        is_there = scanner.peek() == sigil
        start = scanner.position
        if is_there:
            scanner.skip_name()
        if scanner.position - start < 2:
            raise scanner.expected(what)
        return start

    def block_name(self) -> str:
        return self.scanner.since(self.skip_name(ord("^"), "a block"))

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
            self.dictionaries[dictionary] = canonical(dictionary, self.signatures.large_constants)
        return self.dictionaries[dictionary]

    def function_type(self) -> tuple[Types, Types]:
        scanner = self.scanner
        if scanner.peek() == ord("!"):
            start = scanner.position
            if not (aliased := self.type()).startswith("("):
                raise scanner.error_at(start, "expected a function type")
            return tuple(split_list(aliased)), tuple(function_results(aliased))
        operand_types = self.type_list()
        if not scanner.accept_token(b"->"):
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
        text = self.signatures.large_constants.in_full(self.speller.type())
        return self.types.setdefault(text, text)

    def finish(
        self, header: _Header, signature: Signature, regions: tuple[Region, ...], block: Block
    ) -> None:
        op = Operation(signature, header.operands, header.position)
        op.successors = header.successors
        op.regions = regions
        op.location = self.location()
        if len(op.operands) != len(signature.operand_types):
            raise self.count_error(op, "operand", len(op.operands), len(signature.operand_types))
        if header.result_count:
            if header.result_count != len(op.results):
                raise self.count_error(op, "result", header.result_count, len(op.results))
            resume, self.scanner.position = self.scanner.position, header.position
            self.result_names(op)
            self.scanner.position = resume
        block.operations.append(op)

    def count_error(self, op: Operation, noun: str, values: int, types: int) -> InputError:
        message = f"'{op.signature.name}' has {values} {noun}(s), but {types} {noun} type(s)"
        return self.scanner.error_at(op.position, message)

    def region_op(self, header: _Header, block: Block, depth: int) -> walk.Task:
        """The rest of an op, from its first region on."""
        scanner = self.scanner
        if depth >= MAX_NESTING:
            raise scanner.error_at(header.position, TOO_DEEP)
        began_alone = self.values.is_empty()
        regions: list[Region] = []
        while not regions or scanner.accept(ord(",")):
            regions.append(Region([]))
            yield self.region(regions[-1].blocks, depth + 1)
        scanner.expect(ord(")"))
        signature = self.ending(header, may_open=False)
        assert signature is not None
        self.finish(header, signature, tuple(regions), block)
        is_function = signature.is_unit and signature.facts.symbols.defines == "function"
        if self.on_function is not None and is_function and began_alone and self.values.is_empty():
            self.on_function(
                self.module, block.operations[-1], depth + 1 if self.is_wrapped else depth
            )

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
            if not self.simple_operation(blocks[-1], labels):
                yield self.region_op(self.take_header(), blocks[-1], depth)
        labels.check_all_defined()
        self.values.leave_region(mark)

    def block_label(self, labels: BlockNames) -> Block:
        scanner = self.scanner
        position = scanner.position
        block = labels.define(self.block_name(), position)
        if scanner.accept(ord("(")) and not scanner.accept(ord(")")):
            while not block.arguments or scanner.accept(ord(",")):
                start = self.skip_name(ord("%"), "a value")
                end = scanner.position
                scanner.expect(ord(":"))
                argument = self.values.define(start, end, 0, Value(self.type()), position)
                argument.location = self.speller.location()
                block.arguments.append(argument)
            scanner.expect(ord(")"))
        scanner.expect(ord(":"))
        return block
