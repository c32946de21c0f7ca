"""A whole binary, as an `spv.module`."""

from samebytes.hints import Final, final
from samebytes.ir import syntax, walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signatures
from samebytes.ir.verify import verify
from samebytes.spirv import opcodes
from samebytes.spirv.decode.annotations import Annotations
from samebytes.spirv.decode.blocks import RawFunction
from samebytes.spirv.decode.declarations import Declarations
from samebytes.spirv.decode.frames import UnstructuredError
from samebytes.spirv.decode.instructions import Translator
from samebytes.spirv.decode.plain import plain_blocks
from samebytes.spirv.decode.stream import Stream
from samebytes.spirv.decode.structurizer import structurize
from samebytes.spirv.dialect import listed

# These come first in a binary, but use what comes later.
_LAST: Final = (opcodes.ENTRY_POINT, opcodes.EXECUTION_MODE, opcodes.EXECUTION_MODE_ID)
_ONLY_IN_FUNCTIONS: Final = (opcodes.LABEL, opcodes.PHI, opcodes.FUNCTION_END)
_EXTENDED: Final = (opcodes.EXT_INST, opcodes.EXT_INST_WITH_FORWARD_REFS)


def decode(data: bytes, name: str, facts: FactBook, keeps_debug: bool = True) -> Module:
    """Raises `InputError`, with a word offset, for what breaks a rule that the passes rely on."""
    stream, signatures = Stream(data, name), Signatures(facts)
    reader = _Reader(Translator(Declarations(Annotations(stream, keeps_debug), signatures)))
    body, version = reader.read(), f'{{version = "{stream.version}"}}'
    shader = holding(new_op(signatures, "spv.module", version, []), body)
    root = holding(new_op(signatures, "builtin.module", "", []), [shader])
    module = Module(root, signatures, stream.source)
    module.is_stripped = not keeps_debug
    if reader.has_plain_blocks:
        verify(module)
    return module


@final
class _Reader:
    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self.declarations = translator.declarations
        self.stream = translator.stream
        self.has_plain_blocks = False
        functions = [self.stream.definitions[id] for id in self.declarations.symbols]
        self.first_function = functions[0] if functions else len(self.stream.words)

    def read(self) -> list[Operation]:
        stream, declarations = self.stream, self.declarations
        function: list[int] = []
        last: list[int] = []
        for at in self.translator.annotations.code:
            opcode = stream.opcode(at)
            if function or opcode == opcodes.FUNCTION:
                function.append(at)
                if opcode == opcodes.FUNCTION_END:
                    self.add_function(function)
                    function = []
            elif opcode in _LAST:
                last.append(at)
            elif opcode == opcodes.TYPE_FORWARD_POINTER:
                declarations.add_forward_pointer(at)
            elif stream.form(at).declares_type:
                declarations.add_type(at)
            else:
                self.add_global(at)
        if function:
            raise stream.error(len(stream.words), "the file ends inside a function")
        for at in last:
            self.add_global(at)
        declarations.add_mentions()
        self.keep_standalone_strings()
        signatures = [op.signature for op in declarations.operations]
        if not any(each.name == "spv.MemoryModel" for each in signatures):
            raise stream.error(len(stream.words), "the file ends without a memory model")
        if not last and not any('["Linkage"]' in each.properties for each in signatures):
            raise stream.error(len(stream.words), "the file ends without an entry point")
        return declarations.operations

    def keep_standalone_strings(self) -> None:
        """A string that nothing uses is a note to some tool. Those that tell an OpenCL driver the
        types of a kernel's arguments are more than debug information."""
        annotations, declarations = self.translator.annotations, self.declarations
        strings = [op for op in declarations.operations if op.signature.name == "spv.String"]
        if not annotations.keeps_debug:
            strings = [op for op in strings if '["kernel_arg_' in op.signature.properties]
        if not strings:
            return
        used = {declarations.values[id] for id in annotations.files}
        for op in declarations.operations:
            used.update([value for user in [op, *walk.all_ops(op)] for value in user.operands])
        for op in [each for each in strings if each.results[0] not in used]:
            op.signature = declarations.signatures.with_attribute(op.signature, "standalone", "")

    def add_global(self, at: int) -> None:
        if self.stream.opcode(at) in _EXTENDED:
            self.foresee(at)
        op = self.translator.operation(at)
        if op.signature.facts.control.terminator or self.stream.opcode(at) in _ONLY_IN_FUNCTIONS:
            raise self.stream.error(at, f"{op.signature.name} is in no function")
        if op.results:
            self.declarations.add_value(self.stream.result(at), op)
        else:
            self.declarations.operations.append(op)

    def foresee(self, at: int) -> None:
        """A record of debug information may use one that comes later."""
        stream, declarations = self.stream, self.declarations
        for id in stream.operands(self.translator.form(at).kinds, at + 5, stream.end(at)):
            later = stream.definitions.get(id, 0) if isinstance(id, int) else 0
            if at <= later < self.first_function and stream.opcode(later) in _EXTENDED:
                value = Value(declarations.type_of(stream.words[later + 1], at))
                declarations.values.setdefault(stream.words[later + 2], value)

    def add_function(self, code: list[int]) -> None:
        translator, declarations, at = self.translator, self.declarations, code[0]
        words = self.stream.words
        id = words[at + 2]
        entries = {
            "literals": listed(translator.literals(["FunctionControl"], at + 3, at + 4)),
            "result": declarations.type_of(words[at + 1], at),
            "sym_name": f'"{declarations.symbols[id]}"',
            "type": declarations.type_of(words[at + 4], at),
        }
        properties, decorations = syntax.dictionary(entries), declarations.decorations(id, at)
        signature = translator.signatures.get("spv.Function", properties, decorations, (), ())
        op = Operation(signature, [], at)
        op.location = translator.annotations.location(at, id)
        function = RawFunction(translator, code[1:])
        op.regions = (Region(self.blocks_of(function)),)
        if translator.has_aliases:
            # As writing and reading again would.
            carried = CarriedValues().add_unit(unit := walk.Unit(op), only_constructs=True)
            remove_redundant_inputs(unit, carried, translator.signatures)
            carried.release()
        translator.begin_function()
        declarations.operations.append(op)

    def blocks_of(self, function: RawFunction) -> list[Block]:
        entry = self.begin(function)
        try:
            if function.blocks:
                structurize(self.translator, function)
        except UnstructuredError:
            self.has_plain_blocks = True
            return plain_blocks(self.translator, function, self.begin(function))
        return [entry]

    def begin(self, function: RawFunction) -> Block:
        entry = self.translator.begin_function()
        for at in function.prologue:
            self.translator.add(at, entry)
        return entry
