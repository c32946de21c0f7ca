"""Inlining a region, once it is seen to take and to give what the op around it says, and building
a branch."""

from collections.abc import Callable
from typing import Final

from samebytes.ir.core import Region, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.emit.compounds import BUNDLING, gather, spread
from samebytes.lowering.emit.constant_values import truth_of
from samebytes.spirv.spv_ops import NO_CONTROL

RETURNS: Final = ["func.return", "gpu.return"]
SELECTING: Final = ["spv.selection", "spv.yield", *BUNDLING]


def types_of(values: list[Value]) -> list[str]:
    return [value.type for value in values]


def inlined(
    builder: Builder,
    region: Region,
    arguments: list[Value],
    terminators: list[str],
    types: list[str],
) -> list[Value]:
    """The operands of its terminator, which must be one of `terminators` and have `types`."""
    if len(region.blocks) > 1:
        raise DeclinedError(
            "its blocks must end in cf's branches or return, and no loop may have two entries"
        )
    results = builder.inline(region, arguments)
    block = region.blocks[0]
    if block.operations[-1].signature.name not in terminators:
        raise DeclinedError(f"a region must end in {' or '.join(terminators)}")
    expect_types([builder.convert(each.type) for each in block.arguments], types_of(arguments))
    expect_types(types_of(results), types)
    return results


def expect_types(given: list[str], expected: list[str]) -> None:
    if given != expected:
        raise DeclinedError(f"it has ({', '.join(given)}) where ({', '.join(expected)}) is needed")


def only_if(
    builder: Builder,
    condition: Value | None,
    then: Callable[[Builder], list[Value]],
    otherwise: list[Value],
) -> list[Value]:
    """What `then` builds where `condition` holds, as it always does if it is None."""
    truth = True if condition is None else truth_of(condition)
    if condition is None or truth is not None:
        return then(builder) if truth else otherwise
    taken, inside, _ = builder.region()
    inside.op("spv.yield", spread(inside, then(inside)))
    skipped, inside, _ = builder.region()
    inside.op("spv.yield", parts := spread(inside, otherwise))
    arms = [taken, skipped]
    results = builder.op("spv.selection", [condition], types_of(parts), NO_CONTROL, regions=arms)
    return gather(builder, results, types_of(otherwise))
