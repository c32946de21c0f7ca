"""The `memref` dialect."""

import re
from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.affine import AffineMap
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element_size
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering import views
from samebytes.lowering.indices import ARITHMETIC, Index, add, known, mixed, multiply, value_of
from samebytes.lowering.instructions import CONSTANTS, constant_of_text, dense_numbers
from samebytes.lowering.types import BOOL, INT, element
from samebytes.lowering.views import ARRAY, BUFFER, MAKING_A_VIEW, View, unpack
from samebytes.spirv.dialect import ACQUIRE_RELEASE, DEVICE_SCOPE, WORKGROUP_SCOPE

ACCESSING: Final = ["spv.AccessChain", *ARITHMETIC]

# By the numbers of `arith.atomic_rmw_kind`.
_ATOMICS: Final = {
    "1": "IAdd",
    "2": "And",
    "3": "Exchange",
    "6": "SMax",
    "7": "UMax",
    "10": "SMin",
    "11": "UMin",
    "14": "Or",
    "15": "Xor",
}
_LONGEST_TABLE: Final = 65_532


def pointer(builder: Builder, view: View, place: Index, type: str) -> Value:
    storage = view.storage()
    if storage == "StorageBuffer" and element(type) == BOOL:
        raise DeclinedError("a buffer cannot hold i1; use i8 or i32")
    member = [value_of(builder, 0)] if storage == "StorageBuffer" else []
    operands = [view.array, *member, value_of(builder, place)]
    return builder.value("spv.AccessChain", operands, f"!spv.Pointer<{storage}, {type}>")


def _element_at(builder: Builder, operands: list[Value], type: str) -> Value:
    view = unpack(operands[0])
    return pointer(builder, view, view.place(builder, [known(v) for v in operands[1:]]), type)


def _load(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    return [builder.value("spv.Load", [_element_at(builder, operands, type)], type)]


def _store(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return builder.op(
        "spv.Store", [_element_at(builder, operands[1:], operands[0].type), operands[0]]
    )


def _atomic(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    kind = _ATOMICS.get((op.signature.attribute("kind") or "").partition(" ")[0])
    storage = unpack(operands[1]).storage()
    if kind is None or operands[0].type != INT or storage not in ("Workgroup", "StorageBuffer"):
        raise DeclinedError(
            "Vulkan has atomics only for i32 in shared memory or a buffer, and no product"
        )
    scope = WORKGROUP_SCOPE if storage == "Workgroup" else DEVICE_SCOPE
    settings = [value_of(builder, each) for each in (scope, ACQUIRE_RELEASE)]
    address = _element_at(builder, operands[1:], INT)
    return [builder.value(f"spv.Atomic{kind}", [address, *settings, operands[0]], INT)]


def _allocate(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = op.signature.result_types[0]
    return [views.whole_view(builder, type, views.local_storage(type))]


def _dim(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    sizes, axis = unpack(operands[0]).sizes, known(operands[1])
    if not isinstance(axis, int) or not 0 <= axis < len(sizes):
        raise DeclinedError("it needs a constant dimension within the rank")
    return [value_of(builder, sizes[axis])]


def _subview(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    offsets, sizes, steps = [
        mixed(op, f"static_{key}", dynamic) for key in ("offsets", "sizes", "strides")
    ]
    strides = [multiply(builder, a, b) for a, b in zip(view.strides, steps, strict=True)]
    wanted, kept = views.stated_sizes(op.signature.result_types[0]), list[int]()
    stated = attributes.integer_array(op.signature.attribute("static_sizes") or "")
    for axis, size in enumerate(stated):  # Which of several unit axes goes makes no difference.
        if size != 1 or wanted[len(kept) : len(kept) + 1] == [1]:
            kept.append(axis)
    offset = view.place(builder, offsets)
    return View(view.array, offset, [sizes[n] for n in kept], [strides[n] for n in kept])


def _reinterpret_cast(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    offsets, sizes, strides = [
        mixed(op, f"static_{key}", dynamic) for key in ("offsets", "sizes", "strides")
    ]
    return View(view.array, add(builder, view.start, offsets[0]), sizes, strides)


def _groups(op: Operation) -> list[list[int]]:
    groups = attributes.split_list(op.signature.attribute("reassociation") or "[]")
    return [[int(axis) for axis in re.findall(r"\b\d+", group)] for group in groups]


def _collapse_shape(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    sizes, strides = list[Index](), list[Index]()
    for group in _groups(op):
        sizes.append(reduce(partial(multiply, builder), [view.sizes[axis] for axis in group]))
    if views.stated_layout(op.signature.result_types[0]) is None:
        return views.row_major(builder, view.array, view.offset, sizes)
    for first, *others in _groups(op):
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
    sizes = mixed(op, "static_output_shape", dynamic)
    strides: list[Index] = [1] * len(sizes)
    for stride, group in zip(view.strides, _groups(op), strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, multiply(builder, stride, sizes[axis])
    return View(view.array, view.offset, sizes, strides)


def _transpose(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    permutation = AffineMap(op.signature.attribute("permutation") or "")
    order = [permutation.dimensions.index(each) for each in permutation.results]
    return View(
        view.array, view.offset, [view.sizes[n] for n in order], [view.strides[n] for n in order]
    )


def _view(builder: Builder, op: Operation, view: View, dynamic: list[Value]) -> View:
    type = op.signature.result_types[0]
    array = views.array_of(builder, view.buffer(), type)
    scalar = views.memref(type).element  # An index takes 8 bytes of an arena, but 4 of a buffer.
    size = (
        element_size(builder.convert(scalar) if view.storage() == "StorageBuffer" else scalar) or 1
    )
    shift = add(builder, view.offset, known(dynamic.pop(0)))
    if isinstance(shift, int) and shift % size:
        raise DeclinedError(f"its offset is no multiple of {size} bytes")
    start = (
        shift // size
        if isinstance(shift, int)
        else builder.value("spv.UDiv", [shift, value_of(builder, size)])
    )
    sizes: list[Index] = [
        known(dynamic.pop(0)) if n is None else n for n in views.stated_sizes(type)
    ]
    return views.row_major(builder, array, start, sizes)


def _reshaping(reshape: Callable[[Builder, Operation, View, list[Value]], View], name: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        source = unpack(operands[0])
        view = reshape(builder, op, source, operands[1:])
        view.start = view.offset if name == "view" else source.start
        return [view.pack(builder)]

    emits = [*MAKING_A_VIEW, ARRAY, "spv.UDiv", "spv.IEqual", "spv.Select"]
    return Rule(name, f"memref.{name}", emits, rewrite)


def _unchanged(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return operands[: len(op.results)]


def rules(symbols: dict[Operation, Operation | str]) -> list[Rule]:
    """`symbols` has the `memref.global` for each `memref.get_global`."""

    def get_global(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        declared, type = symbols.get(op, "its global is unknown"), op.signature.result_types[0]
        if isinstance(declared, str):
            raise DeclinedError(declared)
        origin, initial = (
            f"global = {declared.position}",
            declared.signature.attribute("initial_value"),
        )
        if views.local_storage(type) == "Workgroup" and not initial:
            return [views.whole_view(builder, type, "Workgroup", origin)]
        if declared.signature.attribute("constant") is None or not initial:
            raise DeclinedError("a global must be constant, or in shared memory and uninitialized")
        scalar = builder.convert(views.memref(type).element)
        count = prod([each or 0 for each in views.stated_sizes(type)])
        if count > _LONGEST_TABLE:
            raise DeclinedError(f"SPIR-V has constants of at most {_LONGEST_TABLE:,} elements")
        numbers = dense_numbers(initial.rpartition(" : ")[0], count, views.memref(type).element)
        values = {each: constant_of_text(builder, each, scalar) for each in dict.fromkeys(numbers)}
        table = f"!spv.Array<{scalar}, {count} : i32>"
        contents = builder.value("spv.ConstantComposite", [values[each] for each in numbers], table)
        return [views.whole_view(builder, type, "Private", origin, contents)]

    allocating = [*MAKING_A_VIEW, BUFFER, ARRAY]
    atomics = [f"spv.Atomic{kind}" for kind in _ATOMICS.values()]
    return [
        Rule("load", "memref.load", [*ACCESSING, "spv.Load"], _load),
        Rule("store", "memref.store", [*ACCESSING, "spv.Store"], _store),
        Rule("atomic_rmw", "memref.atomic_rmw", ACCESSING + atomics, _atomic),
        Rule("alloc", "memref.alloc", allocating, _allocate),
        Rule("alloca", "memref.alloca", allocating, _allocate),
        Rule("get_global", "memref.get_global", allocating + CONSTANTS, get_global),
        Rule("dim", "memref.dim", ["spv.Constant"], _dim),
        *[
            Rule(name, f"memref.{name}", [], _unchanged)
            for name in ("cast", "assume_alignment", "dealloc")
        ],
        _reshaping(_subview, "subview"),
        _reshaping(_reinterpret_cast, "reinterpret_cast"),
        _reshaping(_collapse_shape, "collapse_shape"),
        _reshaping(_expand_shape, "expand_shape"),
        _reshaping(_transpose, "transpose"),
        _reshaping(_view, "view"),
    ]
