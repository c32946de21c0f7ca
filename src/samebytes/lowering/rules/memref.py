"""The `memref` dialect."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Final, TypeAlias

from samebytes.ir import attributes
from samebytes.ir.atomics import atomic_kind
from samebytes.ir.core import Operation, Value
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signatures
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError, Rule, Target
from samebytes.legalize.builder import Workshop
from samebytes.legalize.replacements import Replacements
from samebytes.lowering.emit import strided_views
from samebytes.lowering.emit.element_access import POINTING, READING, WRITING, pointer, read, write
from samebytes.lowering.emit.indices import Index, add, known, mixed, multiply, value_of
from samebytes.lowering.emit.sanitizer import Checks
from samebytes.lowering.emit.strided_views import ALLOCATING, ARRAY, MAKING_A_VIEW, View, unpack
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT, held_by, is_wide, shape_of
from samebytes.spirv.dialect import ACQUIRE_RELEASE, DEVICE_SCOPE, WORKGROUP_SCOPE

Reshape: TypeAlias = Callable[[Builder, Operation, View, list[Value]], View]

_ATOMICS: Final = {
    "addi": "IAdd",
    "andi": "And",
    "assign": "Exchange",
    "maxs": "SMax",
    "maxu": "UMax",
    "mins": "SMin",
    "minu": "UMin",
    "ori": "Or",
    "xori": "Xor",
}
_NO_SUCH_ATOMIC: Final = (
    "Vulkan has atomics only for i32 in shared memory or a buffer, and no product"
)


def _place(
    checks: Checks, builder: Builder, op: Operation, operands: list[Value]
) -> tuple[Value, Index]:
    """The array, and the place in it. `operands` begin at the memref."""
    view = unpack(operands[0])
    return view.array, checks.element(builder, op, view, [known(each) for each in operands[1:]])


def _load(checks: Checks, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    array, place = _place(checks, builder, op, operands)
    return [read(builder, array, place, strided_views.element_in(operands[0]))]


def _store(checks: Checks, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    array, place = _place(checks, builder, op, operands[1:])
    write(builder, array, place, operands[0], strided_views.element_in(operands[1]))
    return []


def _allocate(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = op.signature.result_types[0]
    return [strided_views.whole_view(builder, type, strided_views.local_storage(type))]


def _dim(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    sizes, axis = unpack(operands[0]).sizes, known(operands[1])
    if not isinstance(axis, int) or not 0 <= axis < len(sizes):
        raise DeclinedError("it needs a constant dimension within the rank")
    return [value_of(builder, sizes[axis])]


def _slice(op: Operation, dynamic: list[Value]) -> list[list[Index]]:
    return [mixed(op, f"static_{key}", dynamic) for key in ("offsets", "sizes", "strides")]


def _subview(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    offsets, sizes, steps = _slice(op, dynamic)
    if not len(sizes) == len(steps) == len(view.sizes):
        raise DeclinedError("it needs a size and a stride for each dimension")
    strides = [multiply(builder, a, b) for a, b in zip(view.strides, steps, strict=True)]
    wanted, kept = strided_views.stated_sizes(op.signature.result_types[0]), list[int]()
    stated = attributes.static_or_dynamic(op.signature, "static_sizes")
    for axis, size in enumerate(stated):  # Which of several unit axes goes makes no difference.
        if size != 1 or wanted[len(kept) : len(kept) + 1] == [1]:
            kept.append(axis)
    offset = view.place(builder, offsets)
    part = View(view.array, offset, [sizes[n] for n in kept], [strides[n] for n in kept])
    part.cut = strided_views.Cut(view, offsets, steps, kept)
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
    if strided_views.stated_layout(op.signature.result_types[0]) is None:
        return strided_views.row_major(builder, view.array, view.offset, sizes)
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
    stated = strided_views.stated_sizes(op.signature.result_types[0])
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
    return View(
        view.array, view.offset, [view.sizes[n] for n in order], [view.strides[n] for n in order]
    )


def _view(
    checks: Checks, builder: Builder, op: Operation, view: View, dynamic: list[Value]
) -> View:
    type = op.signature.result_types[0]
    source = op.signature.operand_types[0]
    if (
        len(view.sizes) != 1
        or strided_views.memref(source).element != "i8"
        or strided_views.memref(type).layout
    ):
        raise DeclinedError("it must see a row of bytes as a row-major memref")
    stated = strided_views.memref(type)
    if len(dynamic) != 1 + stated.extents.count(None):
        raise DeclinedError("it needs an offset, and an operand for each dynamic size")
    array = strided_views.array_of(builder, view.buffer(), type)
    # An index takes 8 bytes of an arena, but 4 of a buffer.
    held = (
        builder.convert(stated.element)
        if strided_views.storage_of_array(array) == "StorageBuffer"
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
    seen = strided_views.row_major(builder, array, start, sizes)
    checks.bytes_viewed(builder, op, view, seen, size)
    return seen


def _type_cast(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    type, source = op.signature.result_types[0], strided_views.memref(op.signature.operand_types[0])
    vector = strided_views.memref(type).element
    is_dense = element_size(vector) == source.size() and shape_of(vector) == source.shape
    if not is_dense or view.offset != 0 or element(vector) != source.element:
        raise DeclinedError("it needs a whole buffer, whose rows are a power of two long")
    array = view.array if is_wide(vector) else strided_views.array_of(builder, view.buffer(), type)
    return View(array, 0, [], [])


def _cast(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """A memref of unknown rank keeps the parts that it had, for a cast back."""
    view, type = unpack(operands[0]), op.signature.result_types[0]
    if "<*x" not in type and len(view.sizes) != len(strided_views.stated_sizes(type)):
        raise DeclinedError("it cannot change the rank")
    return [view.pack(builder, type)]


# Those that keep the type of the elements.
RESHAPINGS: Final[dict[str, Reshape]] = {
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.collapse_shape": _collapse_shape,
    "memref.expand_shape": _expand_shape,
    "memref.transpose": _transpose,
}


def reshaped_numbers(
    op: Operation, start: int, offset: int, sizes: list[int], strides: list[int], dynamic: list[int]
) -> tuple[int, list[int], list[int]]:
    """The offset, sizes and strides after one of the `RESHAPINGS`, where all of it is known."""
    builder = Builder(Workshop(Target(), Replacements(Signatures(FactBook()))), op, [], [])
    source = View(Value(""), offset, [*sizes], [*strides])
    source.start = start
    view = RESHAPINGS[op.signature.name](
        builder, op, source, [value_of(builder, n) for n in dynamic]
    )
    numbers = [each for each in [view.offset, *view.sizes, *view.strides] if isinstance(each, int)]
    rank = len(view.sizes)
    if len(numbers) <= 2 * rank:
        raise DeclinedError("it needs an output shape")
    return numbers[0], numbers[1 : 1 + rank], numbers[1 + rank :]


def _reshaping(reshape: Reshape, root: str, checks: Checks) -> Rule:
    name = root.partition(".")[2]

    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        source = unpack(operands[0])
        dynamic = operands[1:]
        view = reshape(builder, op, source, dynamic)
        if dynamic or len(view.sizes) != len(
            strided_views.stated_sizes(op.signature.result_types[0])
        ):
            raise DeclinedError("its attributes do not agree with its operands and its result")
        view.start = view.offset if name in ("view", "type_cast") else source.start
        packed = view.pack(builder, op.signature.result_types[0])
        checks.note_reshaping(source, packed, view.cut)
        return [packed]

    emits = [*MAKING_A_VIEW, ARRAY, "spv.UDiv", "spv.IEqual", "spv.Select", *checks.emits]
    return Rule(name, root, emits, rewrite)


def _unchanged(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    if op.results and op.signature.result_types != op.signature.operand_types:
        raise DeclinedError("its results must be its operands")
    return operands[: len(op.results)]


def rules(context: Context, checks: Checks) -> list[Rule]:
    def atomic(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if operands[0].type != INT:
            raise DeclinedError(_NO_SUCH_ATOMIC)
        kind = atomic_kind(op.signature, context.numberings)
        array, place = _place(checks, builder, op, operands[1:])
        if kind not in _ATOMICS or strided_views.storage_of_array(array) in ("Function", "Private"):
            raise DeclinedError(_NO_SUCH_ATOMIC)
        scope = (
            WORKGROUP_SCOPE if strided_views.is_shared(held_by(operands[1].type)) else DEVICE_SCOPE
        )
        settings = [value_of(builder, each) for each in (scope, ACQUIRE_RELEASE)]
        inputs = [pointer(builder, array, place, INT), *settings, operands[0]]
        return [builder.value(f"spv.Atomic{_ATOMICS[kind]}", inputs, INT)]

    atomics = [f"spv.Atomic{kind}" for kind in _ATOMICS.values()]
    return [
        Rule("load", "memref.load", READING + checks.emits, partial(_load, checks)),
        Rule("store", "memref.store", WRITING + checks.emits, partial(_store, checks)),
        Rule("atomic_rmw", "memref.atomic_rmw", POINTING + atomics + checks.emits, atomic),
        Rule("alloc", "memref.alloc", ALLOCATING, _allocate),
        Rule("alloca", "memref.alloca", ALLOCATING, _allocate),
        Rule("cast", "memref.cast", MAKING_A_VIEW, _cast),
        Rule("dim", "memref.dim", ["spv.Constant"], _dim),
        *[
            Rule(name, f"memref.{name}", [], _unchanged)
            for name in ("assume_alignment", "distinct_objects", "dealloc")
        ],
        *[_reshaping(reshape, root, checks) for root, reshape in RESHAPINGS.items()],
        _reshaping(partial(_view, checks), "memref.view", checks),
        _reshaping(_type_cast, "vector.type_cast", checks),
    ]
