"""Ops that see the elements of a memref in another shape, or as another type."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Final, TypeAlias

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signatures
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError, Target
from samebytes.legalize.builder import Workshop
from samebytes.legalize.replacements import Replacements
from samebytes.lowering.checks.constraints import INDEX, MEMREF, MEMREF_OF_ELEMENTS
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.bounds import full_bounds
from samebytes.lowering.emit.buffers import ARRAY, array_of, storage_of_array
from samebytes.lowering.emit.indices import Index, add, known, mixed, multiply, value_of
from samebytes.lowering.emit.sanitizer import CHECKING_INDICES
from samebytes.lowering.emit.strided_views import MAKING_A_VIEW, View, row_major, unpack
from samebytes.lowering.rules.rows import RewriteInContext, Row, Way, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.memref_types import ranked_memref, static_layout, static_sizes
from samebytes.lowering.target.value_types import BOOL, INT, is_wide, shape_of
from samebytes.spirv.spv_types import STORAGE_BUFFER

Reshape: TypeAlias = Callable[[Builder, Operation, View, list[Value]], View]


def _slice(op: Operation, dynamic: list[Value]) -> list[list[Index]]:
    return [mixed(op, f"static_{key}", dynamic) for key in ("offsets", "sizes", "strides")]


def _subview(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    offsets, sizes, steps = _slice(op, dynamic)
    if not len(sizes) == len(steps) == len(view.sizes):
        raise DeclinedError("it needs a size and a stride for each dimension")
    strides = [multiply(builder, a, b) for a, b in zip(view.strides, steps, strict=True)]
    wanted, kept = static_sizes(op.signature.result_types[0]), list[int]()
    stated = attributes.static_or_dynamic(op.signature, "static_sizes")
    for axis, size in enumerate(stated):  # Which of several unit axes goes makes no difference.
        if size != 1 or wanted[len(kept) : len(kept) + 1] == [1]:
            kept.append(axis)
    offset = view.place(builder, offsets)
    part = View(view.array, offset, [sizes[n] for n in kept], [strides[n] for n in kept])
    if view.bounds is not None:
        part.bounds = view.bounds.cut(builder, offsets, sizes, steps, kept)
    return part


def _reinterpret_cast(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    offsets, sizes, strides = _slice(op, dynamic)
    if len(offsets) != 1 or len(sizes) != len(strides):
        raise DeclinedError("it needs one offset, and a stride for each size")
    return View(view.array, add(builder, view.start, offsets[0]), sizes, strides)


def _groups(op: Operation, rank: int) -> list[list[int]]:
    """Of the axes of the memref that has more, which are `rank`."""
    groups = attributes.reassociation(op.signature)
    axes = [axis for group in groups for axis in group]
    if groups and (not all(groups) or axes != list(range(rank))):
        raise DeclinedError("its reassociation must take each dimension once, in order")
    return groups


def _collapse_shape(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    sizes, strides = list[Index](), list[Index]()
    groups = _groups(op, len(view.sizes))
    for group in groups:
        sizes.append(reduce(partial(multiply, builder), [view.sizes[axis] for axis in group]))
    if static_layout(op.signature.result_types[0]) is None:
        return row_major(builder, view.array, view.offset, sizes)
    for first, *others in groups:
        stride = view.strides[first]
        for axis in others:  # The stride of an axis of size 1 means nothing.
            stride = _if_one(builder, view.sizes[axis], stride, view.strides[axis])
        strides.append(stride)
    return View(view.array, view.offset, sizes, strides)


def _if_one(builder: Builder, size: Index, then: Index, otherwise: Index) -> Index:
    if isinstance(size, int):
        return then if size == 1 else otherwise
    is_one = builder.value("spv.IEqual", [size, value_of(builder, 1)], BOOL)
    choices = [value_of(builder, each) for each in (then, otherwise)]
    return builder.value("spv.Select", [is_one, *choices], INT)


def _expand_shape(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    stated = static_sizes(op.signature.result_types[0])
    groups = _groups(op, len(stated))
    if op.signature.attribute("static_output_shape") is not None:
        sizes = mixed(op, "static_output_shape", dynamic)
    else:
        sizes = [1 if each is None else each for each in stated]
        for whole, group in zip(view.sizes, groups, strict=False):
            _infer_size(builder, whole, {axis: stated[axis] for axis in group}, sizes)
    if len(groups) != len(view.sizes) or len(sizes) != len(stated):
        raise DeclinedError("it needs a group for each dimension, and a size for each new one")
    strides: list[Index] = [1] * len(sizes)
    for stride, group in zip(view.strides, groups, strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, multiply(builder, stride, sizes[axis])
    return View(view.array, view.offset, sizes, strides)


def _infer_size(
    builder: Builder, whole: Index, group: dict[int, int | None], sizes: list[Index]
) -> None:
    """Where no output shape is stated, the one dynamic size of a group is what the others leave."""
    open_axes = [axis for axis, size in group.items() if size is None]
    if len(open_axes) > 1:
        raise DeclinedError("it needs an output shape")
    for axis in open_axes:
        others = prod([size or 1 for size in group.values()])
        sizes[axis] = builder.value("spv.UDiv", [value_of(builder, n) for n in (whole, others)])


def _transpose(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    permutation = attributes.affine_map(op.signature, "permutation")
    order, rank = permutation.projection(), len(view.sizes)
    if sorted(order) != list(range(rank)) or permutation.dimensions != rank:
        raise DeclinedError("it needs a permutation of its dimensions")
    turned = View(
        view.array, view.offset, [view.sizes[n] for n in order], [view.strides[n] for n in order]
    )
    if view.bounds is not None:
        turned.bounds = view.bounds.permuted(order)
    return turned


def _bytes_as_elements(
    context: Context, builder: Builder, op: Operation, view: View, dynamic: list[Value]
) -> View:
    type = op.signature.result_types[0]
    source = op.signature.operand_types[0]
    if len(view.sizes) != 1 or ranked_memref(source).element != "i8" or ranked_memref(type).layout:
        raise DeclinedError("it must see a row of bytes as a row-major memref")
    stated = ranked_memref(type)
    if len(dynamic) != 1 + stated.extents.count(None):
        raise DeclinedError("it needs an offset, and an operand for each dynamic size")
    array = array_of(builder, view.buffer(), type)
    # An index takes 8 bytes of an arena, but 4 of a buffer.
    held = (
        builder.convert(stated.element)
        if storage_of_array(array) == STORAGE_BUFFER
        else stated.element
    )
    size = element_size(held) or 1
    shift = add(builder, view.offset, known(dynamic.pop(0)))
    if isinstance(shift, int) and shift % size:
        raise DeclinedError(f"its offset is no multiple of {size} bytes")
    start = (
        shift // size
        if isinstance(shift, int)
        else builder.value("spv.UDiv", [shift, value_of(builder, size)])
    )
    sizes: list[Index] = [known(dynamic.pop(0)) if n is None else n for n in stated.extents]
    seen = row_major(builder, array, start, sizes)
    context.sanitizer.bytes_viewed(builder, op, view, seen, size)
    seen.start = start
    return seen


def _as_one_vector(builder: Builder, op: Operation, view: View) -> View:
    type, source = op.signature.result_types[0], ranked_memref(op.signature.operand_types[0])
    vector = ranked_memref(type).element
    is_dense = element_size(vector) == source.size() and shape_of(vector) == source.shape
    if not is_dense or view.offset != 0 or element(vector) != source.element:
        raise DeclinedError("it needs a whole buffer, whose rows are a power of two long")
    array = view.array if is_wide(vector) else array_of(builder, view.buffer(), type)
    return View(array, 0, [], [])


def _cast(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """A memref of unknown rank keeps the parts that it had, for a cast back."""
    view, type = unpack(operands[0]), op.signature.result_types[0]
    if "<*x" not in type and len(view.sizes) != len(static_sizes(type)):
        raise DeclinedError("it cannot change the rank")
    return [view.pack(builder, type)]


# Those that a host can work out too, since they need no buffer.
RESHAPINGS: Final[dict[str, Reshape]] = {
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.collapse_shape": _collapse_shape,
    "memref.expand_shape": _expand_shape,
    "memref.transpose": _transpose,
}


def reshaped_on_the_host(op: Operation, source: View, dynamic: list[int]) -> View:
    """After one of the `RESHAPINGS`. All the indices of `source` are known, so nothing is built."""
    builder = Builder(Workshop(Target(), Replacements(Signatures(FactBook()))), op, [], [])
    return RESHAPINGS[op.signature.name](
        builder, op, source, [value_of(builder, n) for n in dynamic]
    )


def _packed(builder: Builder, op: Operation, view: View, unused: list[Value]) -> list[Value]:
    """The result of `op`, which has taken all its operands but the `unused`."""
    type = op.signature.result_types[0]
    if unused or len(view.sizes) != len(static_sizes(type)):
        raise DeclinedError("its attributes do not agree with its operands and its result")
    return [view.pack(builder, type)]


def _reshaping(reshape: Reshape, states_strides: bool = False) -> Way:
    def rewrite(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        source, dynamic = unpack(operands[0]), operands[1:]
        view = reshape(builder, op, source, dynamic)
        view.start = source.start
        if states_strides:
            context.sanitizer.layout(builder, op, view)
        if view.bounds is None and source.bounds is not None:
            view.bounds = full_bounds(source.bounds.end, view.sizes)
        return _packed(builder, op, view, dynamic)

    return _viewing(rewrite)


def _view(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    source, dynamic = unpack(operands[0]), operands[1:]
    view = _bytes_as_elements(context, builder, op, source, dynamic)
    return _packed(builder, op, view, dynamic)


def _type_cast(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    source = unpack(operands[0])
    return _packed(builder, op, _as_one_vector(builder, op, source), [])


def _viewing(rewrite: RewriteInContext) -> Way:
    emits = [*MAKING_A_VIEW, ARRAY, "spv.UDiv", "spv.IEqual", "spv.Select"]
    return way_in_context(rewrite, emits, if_sanitized=CHECKING_INDICES)


_STATIC: Final = OpType([MEMREF], [MEMREF_OF_ELEMENTS])
_DYNAMIC: Final = OpType([MEMREF, Many(INDEX)], [MEMREF_OF_ELEMENTS])
_SLICE: Final = ["static_offsets", "static_sizes", "static_strides"]

ROWS: Final = [
    Row("memref.cast", _STATIC, way(_cast, MAKING_A_VIEW)),
    Row("memref.subview", _DYNAMIC, _reshaping(_subview), attributes=_SLICE),
    Row(
        "memref.reinterpret_cast",
        _DYNAMIC,
        _reshaping(_reinterpret_cast, states_strides=True),
        attributes=_SLICE,
    ),
    Row(
        "memref.collapse_shape", _STATIC, _reshaping(_collapse_shape), attributes=["reassociation"]
    ),
    Row(
        "memref.expand_shape",
        _DYNAMIC,
        _reshaping(_expand_shape),
        attributes=["reassociation", "static_output_shape"],
    ),
    Row("memref.transpose", _STATIC, _reshaping(_transpose), attributes=["permutation"]),
    Row("memref.view", OpType([MEMREF, INDEX, Many(INDEX)], [MEMREF]), _viewing(_view)),
    Row("vector.type_cast", OpType([MEMREF], [MEMREF]), _viewing(_type_cast)),
]
