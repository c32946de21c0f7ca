"""What each entry point of a shader uses of shared memory."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from samebytes.alignment import aligned
from samebytes.analysis.shared_memory.shader_buffers import ComputeEntryPoint
from samebytes.analysis.shared_memory.shader_sizes import Footprint, Shape, Shapes
from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation
from samebytes.ir.integers import LIMIT
from samebytes.memory.sharing import Arena, LiveBuffer, by_kind
from samebytes.passes.merge_shared_memory import analyze_shader
from samebytes.planning.usage import Usage
from samebytes.spirv.constants import Constants, spec_id
from samebytes.spirv.dialect import ID_TYPE, name_in, type_parts
from samebytes.spirv.shader import Shader

_IMPORT = re.compile(r'\["(.*)", "Import"\]')
_TYPES_NOTE = "Variables of different element types share bytes only with --explicit-layout."
_NO_OVERLAY_NOTE = (
    "No explicit layout is used. Either it saves no more, or some variable shares nothing or "
    "holds booleans, matrices or structs."
)


class EntryPoints:
    """`spec` has the values of specialization constants, by their ids."""

    def __init__(self, module: Module, root: Operation, spec: Mapping[int, int]) -> None:
        self.module = module
        shader = self.shader = Shader(root, module.signatures)
        self._check(spec)
        self.constants = Constants(shader, dict(spec))
        self.shapes = Shapes(shader, self.constants)
        self.entries = analyze_shader(shader)

    def merged(self, explicit_layout: bool, steps: int) -> list[Usage]:
        """As `merge-shared-memory` would leave them."""
        if explicit_layout and any(len(each.variables) > 1 for each in self.entries):
            self.shader.require_explicit_layout(self.module.source.name)
        return [
            replace(self._merged(entry, explicit_layout, steps), uncounted=self._imported(entry))
            for entry in self.entries
        ]

    def as_declared(self) -> list[Usage]:
        """With each variable named after its type."""
        return [
            Usage(entry.name, self._by_type(entry), position=function.position)
            for entry in self.entries
            if (function := self.shader.function(entry.op.operands[0]))
        ]

    def _imported(self, entry: ComputeEntryPoint) -> dict[str, str]:
        """The functions that it reaches, and whose bodies a linker will bring."""
        references, imported = [entry.op.operands[0]], dict[str, str]()
        seen = set(references)
        for reference in references:  # Grows as it is read.
            if (function := self.shader.function(reference)) is None:
                continue
            if linkage := _IMPORT.fullmatch(
                function.signature.attribute("LinkageAttributes") or ""
            ):
                imported[linkage[1]] = "its body is not in the file"
            for op in walk.all_ops(function):
                named = [each for each in op.operands if each.type == ID_TYPE and each not in seen]
                seen.update(named)
                references += named
        return imported

    def _by_type(self, entry: ComputeEntryPoint) -> list[LiveBuffer]:
        footprints = map(self.shapes.footprint, entry.variables)
        pairs = zip(map(_spelled, entry.shapes), footprints, strict=True)
        return [LiveBuffer(type, each.size or 0, each.alignment, kind=type) for type, each in pairs]

    def _check(self, spec: Mapping[int, int]) -> None:
        types = {
            spec_id(op): op.results[0].type for op in self.shader.block.operations if op.results
        }
        for number, value in spec.items():
            if number not in types:
                message = f"no specialization constant has the id {number}"
                raise InputError(message, self.module.source.name)
            if not -LIMIT <= value < 2 * LIMIT or (types[number] == "i1" and value not in (0, 1)):
                message = f"specialization constant {number} cannot be {value}"
                raise InputError(message, self.module.source.name)

    def _merged(self, entry: ComputeEntryPoint, explicit_layout: bool, steps: int) -> Usage:
        footprints = [self.shapes.footprint(variable) for variable in entry.variables]
        buffers = [self._buffer(entry, number, each) for number, each in enumerate(footprints)]
        if any(each.is_block for each in footprints):
            blocks = [b for b, each in zip(buffers, footprints, strict=True) if each.is_block]
            others = [replace(b, apart="it is no Block") for b in buffers if b not in blocks]
            return Usage(entry.name, [_overlaid(blocks), *others])
        arenas = entry.arenas(explicit_layout, steps)
        notes = []
        if any(len(by_kind(arena.buffers)) > 1 for arena in arenas):
            buffers = [replace(each, kind="") for each in buffers]
        elif _types_keep_apart(buffers):
            notes = [_NO_OVERLAY_NOTE if explicit_layout else _TYPES_NOTE]
        arenas = [self._specialized(arena, entry, buffers) for arena in arenas]
        return Usage(entry.name, buffers + self._arguments(entry), arenas, entry.liveness, notes)

    def _buffer(self, entry: ComputeEntryPoint, number: int, footprint: Footprint) -> LiveBuffer:
        why_open = "the size of its type is not known" if footprint.size is None else ""
        if footprint.unset:
            options = " ".join(f"--spec {spec_id(each)}=VALUE" for each in footprint.unset)
            constants = ", ".join(self._describe(each) for each in footprint.unset)
            why_open = f"its size depends on {constants}; pass {options}"
        return replace(
            entry.buffer(number, entry.shapes[number]),
            name=_name(entry.variables[number], f"variable{number}"),
            size=0 if why_open else footprint.size or 0,
            alignment=footprint.alignment,
            why_open=why_open,
            is_specialized=bool(footprint.unset),
        )

    def _describe(self, constant: Operation) -> str:
        name = _name(constant, f"constant {spec_id(constant)}")
        default = self.constants.values.get(constant.results[0])
        return name if default is None else f"{name} (by default {default})"

    def _specialized(
        self, arena: Arena, entry: ComputeEntryPoint, buffers: list[LiveBuffer]
    ) -> Arena:
        """The pass made it for the default lengths."""
        resized = {}
        for number in arena.buffers:
            shape = self.shapes.of(entry.variables[number]) or entry.shapes[number]
            assert shape is not None
            size = aligned(buffers[number].size, shape.element_size)
            resized[number] = replace(entry.buffer(number, shape), size=size)
        return arena.resized(resized)

    def _arguments(self, entry: ComputeEntryPoint) -> list[LiveBuffer]:
        """An OpenCL kernel's host chooses how much local memory each of these points to."""
        function = self.shader.function(entry.op.operands[0])
        blocks = walk.blocks_of(function)[:1] if function else []
        ops = [op for block in blocks for op in block.operations]
        parameters = [op for op in ops if op.signature.name == "spv.FunctionParameter"]
        pointer = LiveBuffer("", 0, 1, why_open="it is only a pointer", is_dynamic=True)
        return [
            replace(pointer, name=_name(op, f"argument{n}"), apart="it is passed to the kernel")
            for n, op in enumerate(parameters)
            if type_parts(self.shader.spelled_out(op.results[0].type))[1:2] == ["Workgroup"]
        ]


def _types_keep_apart(buffers: list[LiveBuffer]) -> bool:
    pairs = combinations([each for each in buffers if not each.apart], 2)
    return any(a.kind != b.kind and not a.live & b.live for a, b in pairs)


def _name(op: Operation, otherwise: str) -> str:
    return name_in(op.location)[1:-1] or otherwise


def _overlaid(blocks: list[LiveBuffer]) -> LiveBuffer:
    """Variables with an explicit layout all begin at one byte, so they are one buffer."""
    return LiveBuffer(
        name="+".join(each.name for each in blocks),
        size=max(each.size for each in blocks),
        alignment=max(each.alignment for each in blocks),
        why_open="; ".join(dict.fromkeys(each.why_open for each in blocks if each.why_open)),
        is_specialized=any(each.is_specialized for each in blocks),
    )


def _spelled(shape: Shape | None) -> str:
    return shape.element + "".join(f"[{n.default}]" for n in shape.lengths) if shape else "variable"
