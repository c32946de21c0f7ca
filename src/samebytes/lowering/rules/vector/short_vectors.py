"""The instructions for vectors of two to four elements."""

from collections.abc import Sequence
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import Builder, DeclinedError, UnsuitedError
from samebytes.legalize.rules import Rewrite
from samebytes.lowering.emit.compounds import EXTRACT
from samebytes.lowering.emit.indices import Index, mixed
from samebytes.lowering.emit.regions import expect_types
from samebytes.lowering.rules.rows import Way, way
from samebytes.lowering.target.value_types import is_wide
from samebytes.spirv import spv_ops


def position_of(op: Operation, dynamic: list[Value]) -> list[Index]:
    """That of an extraction or an insertion."""
    if op.signature.name.endswith("element"):
        return list(dynamic)
    position = mixed(op, "static_position", dynamic)
    if dynamic:
        raise DeclinedError("it has too many operands")
    return position


def _lane(op: Operation, vector: Value, part: str, dynamic: list[Value]) -> Index:
    position = position_of(op, dynamic)
    if len(position) != 1:
        raise UnsuitedError("it is for one lane")
    expect_types([part], [element(vector.type)])
    return position[0]


def _extract(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    vector, type = operands[0], builder.result_types()[0]
    lane = _lane(op, vector, type, operands[1:])
    if isinstance(lane, Value):
        return [builder.value("spv.VectorExtractDynamic", [vector, lane], type)]
    return [builder.value(EXTRACT, [vector], type, _lanes([lane], element_count(vector.type)))]


def _insert(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    value, vector = operands[:2]
    lane = _lane(op, vector, value.type, operands[2:])
    if isinstance(lane, Value):
        return [builder.value("spv.VectorInsertDynamic", [vector, value, lane])]
    literals = _lanes([lane], element_count(vector.type))
    return [builder.value("spv.CompositeInsert", [value, vector], vector.type, literals)]


def _shuffle(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    mask, type = attributes.integers(op.signature, "mask"), builder.result_types()[0]
    if len(mask) != element_count(type):
        raise DeclinedError("its mask needs a position for each element")
    literals = _lanes(mask, sum([element_count(each.type) for each in operands]))
    return [builder.value("spv.VectorShuffle", operands, type, literals)]


def _lanes(positions: list[int], count: int) -> str:
    """A position that is out of range gives poison, so any lane will do."""
    return spv_ops.literals(*[each if 0 <= each < count else 0 for each in positions])


def _short(rewrite: Rewrite, emits: list[str]) -> Way:
    def if_short(builder: Builder, op: Operation, operands: list[Value]) -> Sequence[Value]:
        if any(is_wide(each) for each in op.signature.operand_types + op.signature.result_types):
            raise UnsuitedError("it is for vectors of 2, 3 or 4")
        return rewrite(builder, op, operands)

    return way(if_short, emits, benefit=1)


SHORT_EXTRACT: Final = _short(_extract, [EXTRACT, "spv.VectorExtractDynamic"])
SHORT_INSERT: Final = _short(_insert, ["spv.CompositeInsert", "spv.VectorInsertDynamic"])
SHORT_SHUFFLE: Final = _short(_shuffle, ["spv.VectorShuffle"])
