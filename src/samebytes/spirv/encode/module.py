"""An `spv.module`, as a little-endian binary."""

import re

from samebytes.errors import InputError
from samebytes.hints import final
from samebytes.ir.core import Module, Operation
from samebytes.ir.walk import ops_of
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import items_of, shader_of
from samebytes.spirv.encode.blocks import BlockWriter
from samebytes.spirv.encode.declarations import Declarations
from samebytes.spirv.encode.flattener import write_blocks
from samebytes.spirv.encode.operands import instruction, packed
from samebytes.spirv.encode.sections import Code


def encode(module: Module) -> bytes:
    """Types, constants and ids come in the order of first use, so unused ones are left out."""
    shader = shader_of(module)
    if shader is None:
        message = "only an spv.module can be written as SPIR-V; 'samebytes compile' makes one"
        raise InputError(message, module.source.name)
    writer = _Writer(shader, module)
    try:
        return writer.binary()
    except (ValueError, LookupError, OverflowError) as error:  # Text may say anything.
        op = writer.blocks.op if writer.blocks else writer.op
        reason = error if isinstance(error, ValueError) else "it is malformed"
        message = f"'{op.signature.name}' cannot be encoded: {reason}"
        raise module.source.error(op.position, message) from None


@final
class _Writer:
    def __init__(self, shader: Operation, module: Module) -> None:
        self.op = shader
        self.blocks: BlockWriter | None = None
        self.body = ops_of(shader)
        self.declarations = Declarations(self.body, module.signatures)
        self.sections = self.declarations.sections

    def binary(self) -> bytes:
        version = re.fullmatch(r'"1\.([0-6])"', self.op.signature.attribute("version") or "")
        if version is None:
            raise ValueError('its version must be one of "1.0" to "1.6"')
        # Where among the declarations an OpSource is means nothing, so it must not steer an id.
        sources = [op for op in self.body if _is_source(op)]
        for op in sources + [op for op in self.body if not _is_source(op)]:
            self.op, signature = op, op.signature
            if signature.name == "spv.Function":
                self.add_function(op)
            elif not signature.facts.declares and signature.name != "spv.names":
                self.add_global(op)
            elif op.results and (signature.effects or signature.facts.control.yields):
                self.declarations.id_of(op.results[0])
        return self.sections.binary(0x10000 | int(version[1]) << 8)

    def add_global(self, op: Operation) -> None:
        sections, ids = self.sections, [self.declarations.id_of(each) for each in op.operands]
        if op.signature.name == "spv.EntryPoint":
            ids[1:] = sorted(ids[1:])
        words = self.declarations.words_of(op, ids)
        if sections.add_header(words):
            return
        if sections.functions:  # Reflection data comes after the functions that it names.
            sections.functions += words
        else:
            sections.globals.add(words, sections.line_of(op.location))

    def add_function(self, op: Operation) -> None:
        declarations, sections, signature = self.declarations, self.sections, op.signature
        result = declarations.type_id(signature.attribute("result") or "")
        type = declarations.type_id(signature.attribute("type") or "")
        id = declarations.function_id((signature.attribute("sym_name") or "").strip('"'))
        declarations.describe(id, op)
        words = [result, id, *packed(["FunctionControl", "id"], [type], items_of(signature))]
        head = Code()
        head.add(instruction(opcodes.FUNCTION, words), sections.line_of(op.location))

        writer = self.blocks = BlockWriter(op, declarations)
        parameters = [each for each in writer.ops if each.signature.name == "spv.FunctionParameter"]
        for each in parameters:
            head.add(declarations.words_of(each, []), sections.line_of(each.location))
        if len(parameters) < len(writer.ops):
            writer.begin(writer.new_label(), [], has_all_arrivals=True)
            writer.add_variables()
            write_blocks(op, writer)
        for words in (head.words, writer.words(), instruction(opcodes.FUNCTION_END, [])):
            sections.functions += words
        self.blocks = None


def _is_source(op: Operation) -> bool:
    return op.signature.name.startswith("spv.Source")
