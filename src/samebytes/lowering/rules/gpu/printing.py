"""`gpu.printf` and `cf.assert`, through a buffer that the host reads. See docs/compile.md."""

import re
from functools import partial
from typing import Final

from samebytes.ir import syntax
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, UnsuitedError
from samebytes.lowering.checks.constraints import I1, NUMBER
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.buffers import new_buffer, of_the_log
from samebytes.lowering.emit.compounds import BY_LANES, lanes_of
from samebytes.lowering.emit.element_access import WRITING, pointer, write
from samebytes.lowering.emit.indices import add, value_of
from samebytes.lowering.emit.regions import SELECTING, only_if
from samebytes.lowering.emit.requests import BUILT_IN, MESSAGE, STOP, built_in, message_number
from samebytes.lowering.emit.strided_views import ALLOCATING
from samebytes.lowering.rules.rows import Row, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.log_format import (
    CONVERSION,
    FAILED,
    FIRST_RECORD,
    LOG_WORDS,
    ROOM,
    USED,
)
from samebytes.lowering.target.value_types import BOOL, INT, SINGLE, is_float, width
from samebytes.lowering.target.vulkan import DEBUG_PRINTF
from samebytes.spirv import spv_ops
from samebytes.spirv.dialect import DEVICE_SCOPE, ID_TYPE
from samebytes.spirv.spv_ops import ATOMIC, DEBUG_PRINT
from samebytes.spirv.spv_types import STORAGE_BUFFER

_OF_FLOATS: Final = "aAeEfFgG"
_OF_INTEGERS: Final = "cdiouxX"

_WIDENING: Final = ["arith.extf", "arith.extsi", "arith.extui"]
_LOGGING: Final = [
    *(
        *WRITING,
        *SELECTING,
        *BY_LANES,
        *ALLOCATING,
        *_WIDENING,
        MESSAGE,
        BUILT_IN,
        STOP,
    ),
    *[
        f"spv.{each}"
        for each in "AtomicIAdd AtomicUMin AtomicUMax ULessThan LogicalNot Bitcast".split()
    ],
]


def _text(op: Operation, key: str) -> str:
    text = op.signature.attribute(key) or ""
    if len(text) < 2 or not text.startswith('"') or not text.endswith('"'):
        raise DeclinedError(f"its {key} must be a string")
    return text


def _promoted(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """To at least 32 bits, as its format reads them."""
    text = syntax.unquoted_bytes(_text(op, "format")).decode(errors="replace")
    letters = [letter for _, letter in CONVERSION.findall(text) if letter != "%"]
    if len(letters) > len(operands):
        raise DeclinedError(f"its format has {len(letters)} conversions for {len(operands)} values")
    promoted = []
    for letter, value in zip(letters, operands, strict=False):
        is_real = is_float(value.type)
        if (
            "<" in value.type
            or not letter
            or letter not in (_OF_FLOATS if is_real else _OF_INTEGERS)
        ):
            raise DeclinedError(f"%{letter} cannot print {value.type}")
        is_signed = letter in "di" and value.type != BOOL
        name = "arith.extf" if is_real else "arith.extsi" if is_signed else "arith.extui"
        is_narrow = width(value.type) < 32
        promoted.append(
            builder.value(name, [value], SINGLE if is_real else INT) if is_narrow else value
        )
    return promoted


def _log(builder: Builder) -> Value:
    return new_buffer(builder, f"memref<{LOG_WORDS}xi32>", STORAGE_BUFFER, of_the_log())


def _atomic(name: str, word: int, value: Value, builder: Builder) -> Value:
    address = pointer(builder, _log(builder), word, INT)
    settings = [value_of(builder, each) for each in (DEVICE_SCOPE, 0)]
    return builder.value(f"{ATOMIC}{name}", [address, *settings, value], INT)


def _print(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    values = _promoted(builder, op, operands)
    words = [message_number(builder, _text(op, "format"), [each.type for each in values])]
    words += [built_in(builder, "GlobalInvocationId", axis) for axis in range(3)]
    for each in values:
        type = INT if width(each.type) == 32 else "vector<2xi32>"
        words += lanes_of(
            builder, each if each.type == INT else builder.value("spv.Bitcast", [each], type)
        )
    start = _atomic("IAdd", USED, value_of(builder, len(words)), builder)
    fits = builder.value("spv.ULessThan", [start, value_of(builder, ROOM - len(words))], BOOL)

    def record(inside: Builder) -> list[Value]:
        log = _log(inside)
        for number, word in enumerate(words):
            write(inside, log, add(inside, start, FIRST_RECORD + number), word, INT)
        return []

    def stay_full(inside: Builder) -> list[Value]:
        """Or the count would wrap."""
        _atomic("UMin", USED, value_of(inside, ROOM), inside)
        return []

    only_if(builder, fits, record, [])
    return only_if(builder, builder.value("spv.LogicalNot", [fits]), stay_full, [])


def _fail(op: Operation, builder: Builder) -> list[Value]:
    _atomic("UMax", FAILED, message_number(builder, _text(op, "msg"), []), builder)
    return builder.op(STOP)


def _assert(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return only_if(builder, builder.value("spv.LogicalNot", operands), partial(_fail, op), [])


def _for_debug_printf(text: str, values: list[Value]) -> str:
    """It marks what has 64 bits with `l`, and nothing else."""
    types = [each.type for each in values]

    def respelled(match: re.Match[str]) -> str:
        if match[2] == "c":
            raise UnsuitedError("DebugPrintf has no %c")
        is_long = match[2] != "%" and width(types.pop(0)) == 64
        return f"%{match[1]}{'l' if is_long else ''}{match[2]}"

    decoded = syntax.unquoted_bytes(text).decode(errors="replace").partition("\0")[0]
    return CONVERSION.sub(respelled, decoded)


def _debug_print(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    if DEBUG_PRINTF not in context.vulkan.features:
        raise UnsuitedError(f"it needs --enable {DEBUG_PRINTF}")
    values = _promoted(builder, op, operands)
    text = spv_ops.literals(_for_debug_printf(_text(op, "format"), values))
    builder.op(DEBUG_PRINT, [builder.value("spv.String", [], ID_TYPE, text), *values], ["none"])
    return []


ROWS: Final = [
    Row(
        "gpu.printf",
        OpType([Many(NUMBER)], []),
        way_in_context(_debug_print, [*_WIDENING, "spv.String", DEBUG_PRINT], benefit=1),
        way(_print, _LOGGING, "printf-to-a-buffer"),
        attributes=["format"],
    ),
    Row("cf.assert", OpType([I1], []), way(_assert, _LOGGING), attributes=["msg"]),
]
