"""Replacing Workgroup variables with arrays, and offsetting their indices."""

from dataclasses import dataclass

from samebytes.analysis.shared_memory.shader_buffers import ComputeEntryPoint, entry_points
from samebytes.analysis.shared_memory.shader_sizes import Shape
from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.ir.building import new_op, retype
from samebytes.ir.core import Block, Module, Operation, Value
from samebytes.memory.sharing import Arena
from samebytes.passes.shared_memory.shaders.arrays import arrays_of
from samebytes.passes.shared_memory.shaders.kernel_copy import kernel_copy
from samebytes.spirv.counts import Arithmetic, Count
from samebytes.spirv.dialect import ACCESS_CHAINS, describe, name_in, type_parts, with_literals
from samebytes.spirv.shader import Shader, constant_in, is_shared

_EXTENSION: Final = "SPV_KHR_workgroup_memory_explicit_layout"


def merge_variables(module: Module, op: Operation, may_overlay: bool, steps: int) -> list[Arena]:
    shader = Shader(op, module.signatures)
    rewriter, merged = _Rewriter(shader), []
    for entry in entry_points(shader, kernel_copy, least_variables=2):
        if may_overlay:
            shader.require_explicit_layout(module.source.name)
        arenas = entry.arenas(may_overlay, steps)
        rewriter.declare(entry, arenas)
        merged += arenas
    if rewriter.places:
        rewriter.rewrite()
    return merged


def _is_typed_and_shared(op: Operation) -> bool:
    return op.signature.name == "spv.Variable" and is_shared(op)


@final
@dataclass(frozen=True)
class _Place:
    """A pointer that is not yet at one element: at `offset + index`, with `lengths` to go."""

    array: Value
    is_block: bool
    element: str
    offset: Count
    index: Value | None
    lengths: list[Count]


@final
class _Rewriter:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.arithmetic = Arithmetic(shader)
        self.places: dict[Value, _Place] = {}
        self.owners: dict[Value, Operation] = {}  # The entry point that uses each variable.
        self.declarations: list[Operation] = []
        self.emitted: list[Operation] = []
        self.current = shader.block.operations[0]

    def declare(self, entry: ComputeEntryPoint, arenas: list[Arena]) -> None:
        shapes = {number: shape for number, shape in enumerate(entry.shapes) if shape}
        arrays = [each for arena in arenas for each in arrays_of(arena, shapes, self.arithmetic)]
        overlaid = len(arrays) > len(arenas)  # Then they all begin at the same byte.
        for array in arrays:
            members = [entry.variables[number] for number in array.offsets]
            decorations = syntax.entries(members[0].signature.attributes)
            type = self.array_type(array.shape, overlaid)
            if overlaid:
                type = self.block_type(type, array.shape.element)
                decorations["Aliased"] = ""
            signature = self.shader.signatures.get(
                "spv.Variable",
                with_literals(['"Workgroup"']),
                syntax.dictionary(decorations) if decorations else "",
                (),
                (f"!spv.Pointer<Workgroup, {type}>",),
            )
            self.declarations.append(variable := Operation(signature, [], members[0].position))
            if names := [name[1:-1] for each in members if (name := name_in(each.location))]:
                variable.location = f'loc("{"_".join(names)}")'
            for (number, offset), member in zip(array.offsets.items(), members, strict=True):
                shape = shapes[number]
                self.places[member.results[0]] = _Place(
                    variable.results[0], overlaid, shape.element, offset, None, shape.lengths
                )
                self.owners[member.results[0]] = entry.op
        if overlaid:  # One that is listed but never used would have to be a Block too.
            used = set(entry.variables)
            entry.op.operands = [
                each
                for each in entry.op.operands
                if each.definer is None
                or each.definer in used
                or not _is_typed_and_shared(each.definer)
            ]

    def array_type(self, shape: Shape, has_layout: bool) -> str:
        length = shape.lengths[0]
        text = f"{length.default} : i32"
        if length.value is not None:
            text = f"{self.fresh_number()}<>"
            self.add("spv.mention", f"{{id = {text}}}", [length.value])
        stride = f", {{ArrayStride = {shape.element_size}}}" if has_layout else ""
        return f"!spv.Array<{shape.element}, {text}{stride}>"

    def block_type(self, array: str, element: str) -> str:
        name, type = f"!spv.Struct<{self.fresh_number()}>", f"!spv.Struct<{array}, {{Block}}>"
        definition = {"id": name, "members": "[{Offset = 0}]", "type": type}
        describe(definition, self.shader.signatures)
        self.add("spv.define", syntax.dictionary(definition), [])
        self.add("spv.Extension", with_literals([f'"{_EXTENSION}"']), [])
        bits = type_parts(type_parts(element)[1] if element.startswith("vector") else element)[1]
        for access in ["", f"{bits}BitAccess"] if bits in ("8", "16") else [""]:
            capability = f'"WorkgroupMemoryExplicitLayout{access}KHR"'
            self.add("spv.Capability", with_literals([capability]), [])
        return name

    def fresh_number(self) -> str:
        """Each number in use has an op that defines it."""
        return f"distinct[{len(self.shader.block.operations) + len(self.declarations)}]"

    def add(self, name: str, properties: str, operands: list[Value]) -> None:
        self.declarations.append(new_op(self.shader.signatures, name, properties, operands))

    def rewrite(self) -> None:
        shader, variables = self.shader, dict(self.places)
        for block in shader.code_blocks():
            self.rewrite_block(block)
        ops = [
            op for op in shader.block.operations if not (op.results and op.results[0] in variables)
        ]
        for op in ops:
            if op.signature.name == "spv.EntryPoint":  # It may list what only another uses.
                op.operands = [each for each in op.operands if self.owners.get(each, op) is op]
            op.operands = [variables[v].array if v in variables else v for v in op.operands]
            if op.signature.name == "spv.EntryPoint":
                op.operands = list(dict.fromkeys(op.operands))
            retype(op, shader.signatures)
        early = [op for op in ops if op.signature.facts.declares]
        late = [op for op in ops if not op.signature.facts.declares]
        shader.block.operations = early + self.arithmetic.operations + self.declarations + late

    def rewrite_block(self, block: Block) -> None:
        self.emitted = []
        for op in block.operations:
            self.current = op
            if (place := self.places.get(op.operands[0]) if op.operands else None) is None:
                self.emitted.append(op)
                continue
            if op.signature.name not in ACCESS_CHAINS:  # An access to a variable that is no array.
                pointer = f"!spv.Pointer<Workgroup, {place.element}>"
                op.operands[0] = self.emit("spv.AccessChain", self.path(place), pointer)
            else:
                rank = len(place.lengths)
                for index in op.operands[1 : 1 + rank]:
                    place = self.indexed(place, index)
                if place.lengths:
                    self.places[op.results[0]] = place
                    continue
                op.operands = self.path(place) + op.operands[1 + rank :]
            retype(op, self.shader.signatures)
            self.emitted.append(op)
        block.operations = self.emitted

    def indexed(self, place: _Place, index: Value) -> _Place:
        arithmetic, offset, total = self.arithmetic, place.offset, place.index
        stride = arithmetic.product(place.lengths[1:])
        constant = constant_in(index)
        if constant is not None and 0 <= constant < place.lengths[0].default:
            if constant:
                offset = arithmetic.add(offset, arithmetic.multiply(Count(constant), stride))
        else:
            if index.type not in ("i32", "si32"):  # An index counts as signed.
                index = self.emit("spv.SConvert", [index], "i32")
            if stride != Count(1):
                index = self.emit("spv.IMul", [index, arithmetic.value(stride)], "i32")
            total = index if total is None else self.emit("spv.IAdd", [total, index], "i32")
        return _Place(place.array, place.is_block, place.element, offset, total, place.lengths[1:])

    def path(self, place: _Place) -> list[Value]:
        index = place.index or self.arithmetic.value(place.offset)
        if place.index is not None and place.offset != Count(0):
            index = self.emit("spv.IAdd", [index, self.arithmetic.value(place.offset)], "i32")
        member = [self.arithmetic.value(Count(0))] if place.is_block else []
        return [place.array, *member, index]

    def emit(self, name: str, operands: list[Value], type: str) -> Value:
        op = new_op(self.shader.signatures, name, "", operands, (type,), "", self.current.position)
        self.emitted.append(op)
        return op.results[0]
