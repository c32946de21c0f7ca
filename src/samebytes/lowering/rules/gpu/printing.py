"""`gpu.printf` and `cf.assert`, through a buffer that the host reads. See docs/compile.md."""

import re
from functools import partial
from typing import Final

from samebytes.ir import syntax
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, Rule, UnsuitedError
from samebytes.lowering.emit import strided_views
from samebytes.lowering.emit.compounds import BY_LANES, lanes_of
from samebytes.lowering.emit.element_access import WRITING, pointer, write
from samebytes.lowering.emit.indices import add, value_of
from samebytes.lowering.emit.regions import SELECTING, only_if
from samebytes.lowering.rules.gpu.threads import BUILT_IN
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT, SINGLE, is_float, width
from samebytes.lowering.target.vulkan import DEBUG_PRINTF
from samebytes.spirv.dialect import DEVICE_SCOPE, ID_TYPE, listed, with_literals

MESSAGE: Final = "lowering.message"  # Its number, from 1, for a `text` and `types`.
STOP: Final = "lowering.stop"  # The thread should go no further.
LOG: Final = 'global = "log"'

# The log's words: how many of the rest are used, the failed assertion, and then the records.
LOG_WORDS: Final = 1 << 18
USED: Final = 0
FAILED: Final = 1
FIRST_RECORD: Final = 2
ROOM: Final = LOG_WORDS - FIRST_RECORD

# Its groups are the flags, width and precision, and the letter.
CONVERSION: Final = re.compile(r"%([-+ #0]*\d{0,4}(?:\.\d{0,4})?)(?:hh?|ll?|[jzt])?(.?)", re.DOTALL)
_OF_FLOATS: Final = "aAeEfFgG"
_OF_INTEGERS: Final = "cdiouxX"

_PRINT: Final = "spv.NonSemantic.DebugPrintf.DebugPrintf"
_WIDENING: Final = ["arith.extf", "arith.extsi", "arith.extui"]
_LOGGING: Final = [
    *(
        *WRITING,
        *SELECTING,
        *BY_LANES,
        *strided_views.ALLOCATING,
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
    return strided_views.new_buffer(builder, f"memref<{LOG_WORDS}xi32>", "StorageBuffer", LOG)


def _atomic(name: str, word: int, value: Value, builder: Builder) -> Value:
    address = pointer(builder, _log(builder), word, INT)
    settings = [value_of(builder, each) for each in (DEVICE_SCOPE, 0)]
    return builder.value(f"spv.Atomic{name}", [address, *settings, value], INT)


def _number(builder: Builder, text: str, types: list[str]) -> Value:
    return builder.value(MESSAGE, [], INT, f"{{text = {text}, types = {listed(types)}}}")


def _print(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    values = _promoted(builder, op, operands)
    words = [_number(builder, _text(op, "format"), [each.type for each in values])]
    words += [
        builder.value(BUILT_IN, [], INT, f'{{axis = {axis}, name = "GlobalInvocationId"}}')
        for axis in range(3)
    ]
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
    _atomic("UMax", FAILED, _number(builder, _text(op, "msg"), []), builder)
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
        return f"%{match[1]}{'l' * is_long}{match[2]}"

    decoded = syntax.unquoted_bytes(text).decode(errors="replace").partition("\0")[0]
    return syntax.quoted(CONVERSION.sub(respelled, decoded))


def rules(context: Context) -> list[Rule]:
    def debug_printf(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if DEBUG_PRINTF not in context.vulkan.features:
            raise UnsuitedError(f"it needs --enable {DEBUG_PRINTF}")
        values = _promoted(builder, op, operands)
        text = with_literals([_for_debug_printf(_text(op, "format"), values)])
        builder.op(_PRINT, [builder.value("spv.String", [], ID_TYPE, text), *values], ["none"])
        return []

    return [
        Rule("printf", "gpu.printf", [*_WIDENING, "spv.String", _PRINT], debug_printf, benefit=1),
        Rule("printf-to-a-buffer", "gpu.printf", _LOGGING, _print),
        Rule("assert", "cf.assert", _LOGGING, _assert),
    ]
