"""The shapes and sizes of Workgroup variables."""

from dataclasses import dataclass
from math import prod

from samebytes.analysis.shared_memory import std430
from samebytes.analysis.shared_memory.std430 import Extent
from samebytes.analysis.shared_memory.type_sizes import DEEPEST
from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Operation
from samebytes.ir.integers import LIMIT
from samebytes.spirv.constants import Constants
from samebytes.spirv.counts import Count
from samebytes.spirv.dialect import items_of, type_parts
from samebytes.spirv.shader import Shader

_MOST_TYPES: Final = 5000


@final
@dataclass(frozen=True)
class Shape:
    """An array of `element`, which is no array, with these lengths from the outermost in."""

    element: str
    element_size: int
    lengths: list[Count]

    def size(self) -> int:
        return self.element_size * prod([each.default for each in self.lengths])


@final
@dataclass(frozen=True)
class Footprint:
    """`size` is None if we cannot tell it. `unset` are the specialization constants whose defaults
    it assumes. The variables that are blocks all begin at one byte."""

    size: int | None
    alignment: int
    unset: list[Operation]
    is_block: bool


@final
class Shapes:
    """Sizes go by a block's own decorations, and else by std430, which bounds what a driver may
    take. The private methods raise `LookupError` or `ValueError` where they cannot tell."""

    def __init__(self, shader: Shader, constants: Constants) -> None:
        self._shader = shader
        self._constants = constants
        models = [items_of(each.signature)[-1] for each in shader.all("spv.MemoryModel")]
        self._pads_vectors = models == ['"OpenCL"']
        self._budget = 0
        self._unset: dict[Operation, None] = {}
        self._is_explicit = False

    def of(self, variable: Operation) -> Shape | None:
        """None unless it could be a part of an array with a 32-bit index."""
        self._budget, self._is_explicit = _MOST_TYPES, False
        try:
            element, lengths = self._element(self._pointee(variable))
            stride = self._layout(element, {}, 0).stride()
            shape = Shape(element, stride, [self._length(n) for n in lengths])
        except (LookupError, ValueError):
            return None
        is_narrow = all(n.value is None or n.value.type in ("i32", "si32") for n in shape.lengths)
        is_typed = variable.signature.name == "spv.Variable"
        return shape if is_typed and is_narrow and 0 < shape.size() < LIMIT else None

    def footprint(self, variable: Operation) -> Footprint:
        self._budget, self._unset, self._is_explicit = _MOST_TYPES, {}, False
        try:
            type = self._pointee(variable)
            self._is_explicit = "Block" in self._decorations(self._element(type)[0])
            extent = self._layout(type, {}, 0)
        except (LookupError, ValueError):
            return Footprint(None, 1, list(self._unset), self._is_explicit)
        size = extent.size if self._is_explicit else extent.stride()
        return Footprint(size, extent.alignment, list(self._unset), self._is_explicit)

    def _pointee(self, variable: Operation) -> str:
        if variable.signature.name == "spv.Variable":
            return self._parts(variable.results[0].type)[2]
        reference = variable.operands[0].definer  # An untyped one names its type.
        return (reference.signature.attribute("type") or "") if reference else ""

    def _element(self, type: str) -> tuple[str, list[str]]:
        lengths = []
        while (parts := self._parts(type))[0] == "Array":
            type = parts[1]
            lengths.append(parts[2])
        return type, lengths

    def _parts(self, type: str) -> list[str]:
        self._budget -= 1
        if self._budget < 0:
            raise ValueError
        return [each for each in type_parts(self._shader.spelled_out(type)) if each[0] != "{"]

    def _decorations(self, type: str) -> dict[str, str]:
        return syntax.entries(type_parts(self._shader.spelled_out(type))[-1])

    def _length(self, text: str) -> Count:
        if (length := number_in(text.partition(" : ")[0])) is not None:
            if length < 0:
                raise ValueError
            return Count(length)
        value = self._shader.definitions[text].operands[0]
        self._unset.update(dict.fromkeys(self._constants.unset[value]))
        return Count(self._constants.values[value], value)

    def _layout(self, type: str, member: dict[str, str], depth: int) -> Extent:
        """`member` has the decorations of the member that it is in."""
        name, *parts = self._parts(type)
        if depth > DEEPEST:
            raise ValueError
        if name == "Bool":
            return std430.BOOLEAN
        if name in ("Int", "Float"):
            size = max(1, int(parts[0]) // 8)
            return Extent(size, size)
        if name in ("Pointer", "UntypedPointerKHR"):
            return std430.POINTER
        if name == "Struct":
            return self._struct_layout(type, parts, depth)
        if name not in ("Vector", "Matrix", "Array"):
            raise ValueError
        count, element = self._length(parts[1]).default, self._layout(parts[0], member, depth + 1)
        if name == "Vector":
            return std430.vector_of(element, count, self._pads_vectors)
        if not self._is_explicit:
            return std430.array_of(element, count)
        if name == "Array":
            stated = self._decorations(type).get("ArrayStride")
            return std430.array_of(element, count, None if stated is None else int(stated))
        count = int(self._parts(parts[0])[2]) if "RowMajor" in member else count
        return std430.array_of(element, count, int(member["MatrixStride"]))

    def _struct_layout(self, type: str, members: list[str], depth: int) -> Extent:
        is_explicit, definitions = self._is_explicit, self._shader.definitions
        laid: list[tuple[Extent, int | None]] = []
        stated = items_of(definitions[type].signature, "members") if is_explicit else []
        for index, member in enumerate(members):
            decorations = syntax.entries(stated[index]) if is_explicit else {}
            extent = self._layout(member, decorations, depth + 1)
            laid.append((extent, int(decorations["Offset"]) if is_explicit else None))
        return std430.struct_of(laid, is_padded=not is_explicit)
