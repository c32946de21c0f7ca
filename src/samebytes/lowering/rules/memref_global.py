"""`memref.global`: shared memory, a table of constants, or one more storage buffer."""

from math import prod
from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import MEMREF
from samebytes.lowering.checks.known_attributes import check_attributes
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.buffers import Origin, of_bound_global, of_global
from samebytes.lowering.emit.compounds import BUNDLING, spread
from samebytes.lowering.emit.constant_values import (
    CONSTANTS,
    bits_of,
    dense_numbers,
    scalar_constant,
)
from samebytes.lowering.emit.strided_views import ALLOCATING, whole_view
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.memref_types import is_global, is_shared, least_bytes, ranked_memref
from samebytes.lowering.target.value_types import INT
from samebytes.spirv import spv_types
from samebytes.spirv.spv_types import PRIVATE, STORAGE_BUFFER, WORKGROUP

_LONGEST_TABLE: Final = 65_532
_MOST_INITIAL_BYTES: Final = 1 << 24

OF_A_GLOBAL: Final = ["type", "constant", "initial_value"]  # The attributes that are acted on.


def _count(type: str) -> int:
    memref = ranked_memref(type)
    if memref.size() is None:
        raise DeclinedError(f"it needs a static, row-major memref, unlike {type}")
    return prod(memref.shape or ())


def _table(builder: Builder, type: str, initial: str, origin: Origin) -> Value:
    stated, count = ranked_memref(type).element, _count(type)
    if count > _LONGEST_TABLE:
        raise DeclinedError(f"SPIR-V has constants of at most {_LONGEST_TABLE:,} elements")
    numbers = dense_numbers(initial, count, stated)
    values = {
        each: spread(builder, [scalar_constant(builder, each, stated)])[0]
        for each in dict.fromkeys(numbers)
    }
    table = spv_types.array(values[numbers[0]].type, count)
    contents = builder.value("spv.ConstantComposite", [values[each] for each in numbers], table)
    return whole_view(builder, type, PRIVATE, origin, contents)


def _contents(type: str, initial: str) -> str:
    """The bytes of the buffer, in hexadecimal. One element stands for all."""
    stated = ranked_memref(type).element
    held, count = INT if stated == "index" else stated, _count(type)
    if not initial or not count:
        return ""
    if element(stated) != stated or least_bytes(type) > _MOST_INITIAL_BYTES:
        raise DeclinedError(
            f"an initial value must be of scalars, within {_MOST_INITIAL_BYTES:,} bytes"
        )
    numbers = dense_numbers(initial, count, stated)
    size = element_size(held) or 1
    texts = {
        n: bits_of(n, stated, held).to_bytes(size, "little").hex() for n in dict.fromkeys(numbers)
    }
    return "".join([texts[each] for each in numbers[: 1 if len(texts) == 1 else count]])


def initial_bytes(declared: Operation) -> bytes:
    """Of a `memref.global`, to be repeated until it is full. Empty if it has none."""
    expect_defined(declared)
    type = declared.signature.attribute("type") or ""
    return bytes.fromhex(_contents(type, _initial_value(declared)))


def expect_defined(declared: Operation) -> None:
    if declared.signature.attribute("initial_value") is None:
        raise DeclinedError("its global is defined elsewhere; give it a value, or `uninitialized`")


def _initial_value(declared: Operation) -> str:
    return (declared.signature.attribute("initial_value") or "").rpartition(" : ")[0]


def _get_global(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    declared, type = context.named_by(op, "global"), op.signature.result_types[0]
    check_attributes(declared.signature, OF_A_GLOBAL)
    if declared.signature.attribute("type") != type:
        raise DeclinedError("its global has another type")
    key, initial = str(declared.position), _initial_value(declared)
    if is_shared(type) and not initial:
        return [whole_view(builder, type, WORKGROUP, of_global(key))]
    if initial and context.never_changes(declared):
        return [_table(builder, type, initial, of_global(key))]
    if not is_global(type):
        raise DeclinedError(
            "a global that changes must be in global memory, or be shared and uninitialized"
        )
    if context.sanitizer.is_on:  # Then we are its host.
        expect_defined(declared)
    name = declared.signature.attribute("sym_name") or ""
    origin = of_bound_global(key, name, type, _contents(type, initial))
    return [whole_view(builder, type, STORAGE_BUFFER, origin)]


ROWS: Final = [
    Row(
        "memref.get_global",
        OpType([], [MEMREF]),
        way_in_context(_get_global, [*ALLOCATING, *CONSTANTS, *BUNDLING]),
        attributes=["name"],
    ),
]
