"""Values that Vulkan has no type for, as bundles of those that it has.

A wide vector is its lanes. A `bf16` is the `f32` of the same value. A view is an array and its
indices, and an array is a number that says which. Control flow carries the parts.
"""

from typing import Final

from samebytes.ir import walk
from samebytes.ir.building import replace_uses
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count, parse_memref
from samebytes.legalize import Builder
from samebytes.lowering.target.value_types import (
    ARRAY_TYPE,
    BFLOAT,
    INT,
    SINGLE,
    array_type,
    has_bounds,
    held_by,
    is_view,
    is_wide,
)
from samebytes.spirv import spv_ops

BUNDLE: Final = "lowering.bundle"
PARTS: Final = "lowering.parts"
CONSTRUCT: Final = "spv.CompositeConstruct"
EXTRACT: Final = "spv.CompositeExtract"
BUNDLING: Final = [BUNDLE, PARTS]
BY_LANES: Final = [*BUNDLING, CONSTRUCT, EXTRACT]


def part_types(type: str) -> list[str]:
    """Empty unless it is a compound."""
    if type == BFLOAT:
        return [SINGLE]
    if is_view(type) and (memref := parse_memref(held_by(type))):
        rank = len(memref.extents)
        indices = 3 + 4 * rank if has_bounds(type) else 2 + 2 * rank
        return [array_type(memref.element), *[INT] * indices]
    if type.startswith(ARRAY_TYPE):
        return [INT]
    return [element(type)] * element_count(type) if is_wide(type) else []


def parts_of(builder: Builder, compound: Value) -> list[Value]:
    if compound.definer is not None and compound.definer.signature.name == BUNDLE:
        return list(compound.definer.operands)
    return builder.op(PARTS, [compound], part_types(compound.type))


def spread_types(types: list[str]) -> list[str]:
    return [part for type in types for part in spread_types(part_types(type)) or [type]]


def spread(builder: Builder, values: list[Value]) -> list[Value]:
    """With its parts in place of each compound, and theirs in turn."""
    found: list[Value] = []
    for each in values:
        found += spread(builder, parts_of(builder, each)) if part_types(each.type) else [each]
    return found


def gather(builder: Builder, parts: list[Value], types: list[str]) -> list[Value]:
    """The inverse of `spread`."""
    return _gather(builder, parts[::-1], types)


def _gather(builder: Builder, stack: list[Value], types: list[str]) -> list[Value]:
    values: list[Value] = []
    for type in types:
        inner = part_types(type)
        values.append(
            builder.value(BUNDLE, _gather(builder, stack, inner), type) if inner else stack.pop()
        )
    return values


def lanes_of(builder: Builder, value: Value) -> list[Value]:
    """Of any vector, with the last index running fastest. A scalar is its own."""
    if is_wide(value.type):
        return parts_of(builder, value)
    scalar, count, definer = element(value.type), element_count(value.type), value.definer
    if count == 1:
        return [value]
    if definer and definer.signature.name in (CONSTRUCT, "spv.ConstantComposite"):
        return list(definer.operands)
    return [builder.value(EXTRACT, [value], scalar, spv_ops.literals(n)) for n in range(count)]


def from_lanes(builder: Builder, lanes: list[Value], type: str) -> Value:
    if element(type) == type:
        return lanes[0]
    return builder.value(BUNDLE if is_wide(type) else CONSTRUCT, lanes, type)


def splat(builder: Builder, value: Value, type: str) -> Value:
    if value.type == type:
        return value
    return builder.value(CONSTRUCT, [value] * element_count(type), type)


def cancel_bundles(function: Operation) -> list[Operation]:
    """A rule cannot see into what a region yields, so it asks for `PARTS`. Answer those. Gives the
    ones that are left, which ask for the number of an array."""
    same: dict[Value, Value] = {}
    ops, left = walk.all_ops(function), list[Operation]()
    for op in [each for each in ops if each.signature.name == PARTS]:
        replace_uses([op], same)
        bundle = op.operands[0].definer
        if bundle is not None and bundle.signature.name == BUNDLE:
            same.update(zip(op.results, bundle.operands, strict=True))
        else:
            left.append(op)
    replace_uses(ops, same)
    return left
