"""A shader's functions and calls, spelled for a while as MLIR's, so that the same passes serve.

A function is then a private symbol with a `function_type`, its parameters are the arguments of its
entry block, and an `spv.call` names its callee. What keeps a call from being inlined is
`no_inline`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from samebytes.hints import Final, final
from samebytes.ir import syntax, walk
from samebytes.ir.building import new_op, retype
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.spirv.debug import describes_source
from samebytes.spirv.dialect import CALL, ID_TYPE, PARAMETER, listed, shader_of, type_text
from samebytes.spirv.shader import Shader

_OPEN_CALL: Final = "spv.call"
_KEEPING_CONTROLS: Final = ("DontInline", "OptNone")
_ADDED: Final = ["arg_attrs", "function_type", "no_inline", "sym_visibility"]


@contextmanager
def functions_as_symbols(module: Module) -> Iterator[Operation | None]:
    """Yields the `spv.module`, if there is one."""
    shader = shader_of(module)
    if shader is not None:
        _Opener(Shader(shader, module.signatures)).run()
    yield shader
    if shader is not None:
        _Closer(Shader(shader, module.signatures)).run()


@final
class _Opener:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.signatures = shader.signatures
        self.names: dict[Operation, str] = {}

    def run(self) -> None:
        """A function that is linked keeps its order among those, and is named by that."""
        shader, functions = self.shader, self.shader.all("spv.Function")
        linked = [each for each in functions if _is_linked(each)]
        self.names = {each: f"function{number}" for number, each in enumerate(functions)}
        self.names.update({each: f"linked{number}" for number, each in enumerate(linked)})
        used = {value for op in shader.block.operations for value in op.operands}
        for function in functions:
            ops = walk.all_ops(function)
            self.open_function(function, ops)
            used.update([v for op in ops for v in op.operands if v.type == ID_TYPE])
        unused: set[Operation] = set()
        for op in shader.all("spv.reference"):
            if (named := shader.function(op.results[0])) is not None:
                op.signature = self.signatures.with_attribute(
                    op.signature, "function", f"@{self.names[named]}"
                )
                unused.update([] if op.results[0] in used else [op])
        shader.block.operations = [op for op in shader.block.operations if op not in unused]

    def open_function(self, function: Operation, ops: list[Operation]) -> None:
        signature, entry = function.signature, function.regions[0].blocks[0]
        # No construct may be put between an image that may change and what consumes it.
        is_rigid = len(function.regions[0].blocks) > 1
        is_rigid |= any("in_block" in op.signature.properties for op in ops)
        for op in ops:
            if op.signature.name == CALL and (callee := self.shader.function(op.operands[0])):
                self.open_call(op, self.names[callee], is_rigid)
        parameters = [op for op in entry.operations if op.signature.name == PARAMETER]
        entry.operations = [op for op in entry.operations if op.signature.name != PARAMETER]
        for op in parameters:
            entry.arguments.append(value := op.results[0])
            value.definer, value.location = None, op.location
        entries = syntax.entries(signature.properties)
        result = entries.pop("result")
        del entries["type"]
        types = [each.type for each in entry.arguments]
        entries["function_type"] = syntax.function_type(types, [] if result == "none" else [result])
        entries["sym_name"] = f'"{self.names[function]}"'
        if not _is_linked(function):
            entries["sym_visibility"] = '"private"'
        if any(op.signature.attributes for op in parameters):
            entries["arg_attrs"] = listed([op.signature.attributes or "{}" for op in parameters])
        is_described = any(describes_source(op) for op in ops)
        if (
            is_rigid
            or is_described
            or any(each in entries["literals"] for each in _KEEPING_CONTROLS)
        ):
            entries["no_inline"] = ""
        function.signature = self.signatures.with_dictionaries(
            signature, syntax.dictionary(entries), signature.attributes
        )

    def open_call(self, call: Operation, callee: str, is_kept: bool) -> None:
        properties = f"{{callee = @{callee}{', no_inline' if is_kept else ''}}}"
        call.operands = call.operands[1:]
        call.results = [each for each in call.results if each.type != "none"]
        call.signature = self.signatures.get(
            _OPEN_CALL, properties, call.signature.attributes, (), ()
        )
        retype(call, self.signatures)


@final
class _Closer:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.signatures: Signatures = shader.signatures
        self.references: dict[str, Operation] = {}
        self.short_types = {shader.spelled_out(id): id for id in shader.definitions}

    def run(self) -> None:
        for function in self.shader.all("spv.Function"):
            for op in walk.all_ops(function):
                if op.signature.name == _OPEN_CALL:
                    self.close_call(op)
                elif op.signature.name == "spv.ReturnValue" and not op.operands:
                    op.signature = self.signatures.get("spv.Return", "", "", (), ())
            self.close_function(function)
        self.shader.block.operations[:0] = list(self.references.values())

    def close_function(self, function: Operation) -> None:
        signature, entry = function.signature, function.regions[0].blocks[0]
        entries = syntax.entries(signature.properties)
        result = "".join(syntax.function_results(entries["function_type"])) or "none"
        type = type_text(["Function", result, *[each.type for each in entry.arguments]])
        decorations = syntax.split_list(entries.get("arg_attrs", "[]")) or ["{}"] * len(
            entry.arguments
        )
        parameters: list[Operation] = []
        for value, stated in zip(entry.arguments, decorations, strict=True):
            op = new_op(
                self.signatures, PARAMETER, "", [], [value.type], "" if stated == "{}" else stated
            )
            op.results[0], value.definer = value, op
            op.location, value.location = value.location, ""
            parameters.append(op)
        entry.arguments, entry.operations = [], parameters + entry.operations
        entries = {key: text for key, text in entries.items() if key not in _ADDED}
        entries.update({"result": result, "type": self.short_types.get(type, type)})
        function.signature = self.signatures.with_dictionaries(
            signature, syntax.dictionary(entries), signature.attributes
        )

    def close_call(self, call: Operation) -> None:
        callee = call.signature.attribute("callee") or ""
        if callee not in self.references:
            properties = f"{{function = {callee}}}"
            self.references[callee] = new_op(
                self.signatures, "spv.reference", properties, [], [ID_TYPE]
            )
        call.operands = self.references[callee].results + call.operands
        call.results = call.results or [Value("none", call)]
        call.signature = self.signatures.get(CALL, "", call.signature.attributes, (), ())
        retype(call, self.signatures)


def _is_linked(function: Operation) -> bool:
    return function.signature.attribute("LinkageAttributes") is not None
