"""Laying out an entry point's Workgroup variables in arrays, one for each type of element."""

from dataclasses import dataclass
from functools import reduce
from math import gcd
from typing import Final, final

from samebytes.memory import Buffer, Problem, solve
from samebytes.memory.flow import meeting
from samebytes.passes.shared_memory.shaders.entry_points import EntryPoint
from samebytes.passes.shared_memory.shaders.shader import Shader
from samebytes.passes.shared_memory.shaders.sizes import Arithmetic, Count, Shape
from samebytes.spirv.dialect import type_parts

_CAN_BE_LAID_OUT: Final = ("i8", "i16", "i32", "i64", "f16", "f32", "f64")


@final
@dataclass(frozen=True)
class Arena:
    """One array. `offsets` has the first element of each variable, which goes by its number."""

    shape: Shape
    offsets: dict[int, Count]


@final
@dataclass(frozen=True)
class Merge:
    """With `overlaid`, all `arenas` begin at the same byte."""

    arenas: list[Arena]
    overlaid: bool
    saving: int


def plan_merge(
    shader: Shader, entry: EntryPoint, arithmetic: Arithmetic, may_overlay: bool, steps: int
) -> Merge:
    shapes = {n: shape for n, shape in enumerate(entry.shapes) if shape and not entry.apart[n]}
    if any("Block" in shader.spelled_out(each.element) for each in entry.shapes if each):
        return Merge([], False, 0)  # It has an explicit layout, in which they all alias.
    by_type: dict[tuple[str, str], dict[int, Shape]] = {}
    for number, shape in shapes.items():
        decorations = entry.variables[number].signature.attributes
        by_type.setdefault((shape.element, decorations), {})[number] = shape

    layouts = [_Layout(entry, group, steps) for group in by_type.values()]
    layouts = [layout for layout in layouts if layout.saving > 0]
    saving = sum([layout.saving for layout in layouts])
    if may_overlay and len(shapes) == len(entry.variables) and all(map(_is_plain, shapes.values())):
        whole = _Layout(entry, shapes, steps)
        if whole.saving > saving:
            return Merge(whole.arenas(list(by_type.values()), arithmetic), True, whole.saving)
    arenas = [arena for each in layouts for arena in each.arenas([each.shapes], arithmetic)]
    return Merge(arenas, False, saving)


def _is_plain(shape: Shape) -> bool:
    parts = type_parts(shape.element)
    scalar = parts[1] if parts[0] == "Vector" else shape.element
    return scalar.removeprefix("s") in _CAN_BE_LAID_OUT


@final
class _Layout:
    """Solved for the default lengths. Only the order of conflicting variables is kept from that,
    and each is put on top of those below it, so the layout is right for any lengths."""

    def __init__(self, entry: EntryPoint, shapes: dict[int, Shape], steps: int) -> None:
        assert entry.liveness is not None
        self.shapes = shapes
        self.unit = gcd(*[shape.element_size for shape in shapes.values()])
        self.phases = {number: entry.liveness.phases(number) for number in shapes}
        self.alignments = {}
        for number, shape in shapes.items():
            needed = entry.liveness.uses.alignments[number]
            self.alignments[number] = shape.element_size * needed // gcd(shape.element_size, needed)
        buffers = [Buffer(str(n), shape.size(), self.alignments[n]) for n, shape in shapes.items()]
        layout = solve(Problem(buffers, meeting(list(self.phases.values()))), steps=steps)
        self.order = [number for _, number in sorted(zip(layout.offsets, shapes, strict=True))]
        self.saving = sum([buffer.size for buffer in buffers]) - layout.height

    def arenas(self, groups: list[dict[int, Shape]], arithmetic: Arithmetic) -> list[Arena]:
        starts: dict[int, Count] = {}  # In units.
        ends: dict[int, Count] = {}
        for number in self.order:
            shape = self.shapes[number]
            below = [end for other, end in ends.items() if self.phases[other] & self.phases[number]]
            alignment = self.alignments[number] // self.unit
            starts[number] = arithmetic.aligned(arithmetic.greatest(below), alignment)
            size = reduce(
                arithmetic.multiply, shape.lengths, Count(shape.element_size // self.unit)
            )
            ends[number] = arithmetic.add(starts[number], size)
        arenas = []
        for group in groups:
            first = next(iter(group.values()))
            stride = first.element_size // self.unit
            length = arithmetic.divide(arithmetic.greatest([ends[n] for n in group]), stride)
            offsets = {number: arithmetic.divide(starts[number], stride) for number in group}
            arenas.append(Arena(Shape(first.element, first.element_size, [length]), offsets))
        return arenas
