"""`memref.global`: shared memory, a table of constants, or one more storage buffer."""

from math import prod
from typing import Final

from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.ir.symbols import SymbolTable
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit import strided_views
from samebytes.lowering.emit.compounds import BUNDLING, spread
from samebytes.lowering.emit.constant_values import (
    CONSTANTS,
    bits_of,
    dense_numbers,
    scalar_constant,
)
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import INT

_LONGEST_TABLE: Final = 65_532
_MOST_INITIAL_BYTES: Final = 1 << 24
_READERS: Final = """memref.load memref.dim affine.load vector.load vector.maskedload vector.gather
    vector.expandload vector.transfer_read""".split()
_RESHAPERS: Final = """memref.cast memref.subview memref.reinterpret_cast memref.collapse_shape
    memref.expand_shape memref.transpose vector.type_cast""".split()


def _lent_globals(root: Operation) -> set[Operation]:
    """Those that something does more with than to read them, on the host too."""
    table, origins, lent = SymbolTable(root), dict[Value, Operation](), set[Operation]()
    ops = walk.all_ops(root)
    for op in ops:
        named, name = table.used_by(op), op.signature.name
        if name == "memref.get_global" and named and op.results:
            origins[op.results[0]] = named[0]
        else:
            lent.update(named)
        if name in _RESHAPERS and op.operands and op.results and op.operands[0] in origins:
            origins[op.results[0]] = origins[op.operands[0]]
    for op in ops:
        is_followed = op.signature.name in _RESHAPERS and all(v in origins for v in op.results)
        if op.signature.name not in _READERS and not is_followed:
            lent.update([origins[each] for each in op.operands if each in origins])
    return lent


def _count(type: str) -> int:
    memref = strided_views.memref(type)
    if memref.size() is None:
        raise DeclinedError(f"it needs a static, row-major memref, unlike {type}")
    return prod(memref.shape or ())


def _table(builder: Builder, type: str, initial: str, origin: str) -> Value:
    stated, count = strided_views.memref(type).element, _count(type)
    if count > _LONGEST_TABLE:
        raise DeclinedError(f"SPIR-V has constants of at most {_LONGEST_TABLE:,} elements")
    numbers = dense_numbers(initial, count, stated)
    values = {
        each: spread(builder, [scalar_constant(builder, each, stated)])[0]
        for each in dict.fromkeys(numbers)
    }
    table = f"!spv.Array<{values[numbers[0]].type}, {count} : i32>"
    contents = builder.value("spv.ConstantComposite", [values[each] for each in numbers], table)
    return strided_views.whole_view(builder, type, "Private", origin, contents)


def _contents(type: str, initial: str) -> str:
    """The bytes of the buffer, in hexadecimal. One element stands for all."""
    stated = strided_views.memref(type).element
    held, count = INT if stated == "index" else stated, _count(type)
    if not initial or not count:
        return ""
    if element(stated) != stated or strided_views.least_bytes(type) > _MOST_INITIAL_BYTES:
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


def rules(context: Context, is_for_run: bool) -> list[Rule]:
    lent: list[set[Operation]] = []  # Found when it is first needed.

    def never_changes(declared: Operation) -> bool:
        if declared.signature.attribute("constant") is not None:
            return True
        if not lent:
            lent.append(_lent_globals(context.module.root))
        is_private = declared.signature.attribute("sym_visibility") == '"private"'
        return is_private and declared not in lent[0]

    def get_global(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        declared, type = context.named_by(op, "global"), op.signature.result_types[0]
        if declared.signature.attribute("type") != type:
            raise DeclinedError("its global has another type")
        origin = f"global = {declared.position}"
        initial = _initial_value(declared)
        if strided_views.is_shared(type) and not initial:
            return [strided_views.whole_view(builder, type, "Workgroup", origin)]
        if initial and never_changes(declared):
            return [_table(builder, type, initial, origin)]
        if not strided_views.is_global(type):
            raise DeclinedError(
                "a global that changes must be in global memory, or be shared and uninitialized"
            )
        if is_for_run:
            expect_defined(declared)
        name = declared.signature.attribute("sym_name")
        stated = f'{origin}, initial = "{_contents(type, initial)}", name = {name}, type = {type}'
        return [strided_views.whole_view(builder, type, "StorageBuffer", stated)]

    emits = [*strided_views.ALLOCATING, *CONSTANTS, *BUNDLING]
    return [Rule("get_global", "memref.get_global", emits, get_global)]
