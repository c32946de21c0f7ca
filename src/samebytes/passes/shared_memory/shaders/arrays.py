"""An arena as arrays, one for each type of element, whose lengths may be specialized."""

from dataclasses import dataclass
from math import gcd

from samebytes.analysis.shared_memory.shader_sizes import Shape
from samebytes.hints import final
from samebytes.memory.sharing import Arena, by_kind
from samebytes.spirv.counts import Arithmetic, Count


@final
@dataclass(frozen=True)
class Array:
    """`offsets` has the first element of each variable, which goes by its number."""

    shape: Shape
    offsets: dict[int, Count]


def arrays_of(arena: Arena, shapes: dict[int, Shape], arithmetic: Arithmetic) -> list[Array]:
    """Each variable lies on top of those below it, so the layout is right for any lengths."""
    unit = gcd(*[shapes[number].element_size for number in arena.buffers])
    starts: dict[int, Count] = {}
    ends: dict[int, Count] = {}
    for number, below in arena.below().items():
        shape, floor = shapes[number], arithmetic.greatest([ends[other] for other in below])
        starts[number] = arithmetic.aligned(floor, arena.buffers[number].alignment // unit)
        size = arithmetic.product([Count(shape.element_size // unit), *shape.lengths])
        ends[number] = arithmetic.add(starts[number], size)
    arrays = []
    for group in by_kind(arena.buffers):
        first = shapes[min(group)]
        stride = first.element_size // unit
        length = arithmetic.divide(arithmetic.greatest([ends[n] for n in group]), stride)
        offsets = {number: arithmetic.divide(starts[number], stride) for number in group}
        arrays.append(Array(Shape(first.element, first.element_size, [length]), offsets))
    return arrays
