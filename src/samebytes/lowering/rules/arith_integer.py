"""Integer ops that have no instruction of their own, and ops that are others by another name."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.formulas import (
    RESULT,
    Formula,
    constant,
    formula_rule,
    loop_rule,
    operands,
)
from samebytes.lowering.emit.indices import SIGNED_CASTS, UNSIGNED_CASTS
from samebytes.lowering.emit.sanitizer import Checks
from samebytes.lowering.rules.common_ways import GLSL, pairs
from samebytes.lowering.target.value_types import BOOL, INT, width

_NAMESAKES: Final = """add addi  sub subi  mul muli  divs divsi  divu divui  rems remsi  remu remui
    ceildivs ceildivsi  ceildivu ceildivui  floordivs floordivsi  maxs maxsi  maxu maxui
    mins minsi  minu minui  shl shli  shrs shrsi  shru shrui  and andi  or ori  xor xori
    constant constant  bool.constant constant"""


def _divisions() -> list[Rule]:
    a, b, _ = operands(is_real=False)
    quotient, unsigned = a / b, a.then("arith.divui", b)
    inexact = (quotient * b).compare("ne", a)
    is_negative, is_positive = (a ^ b).compare("slt", 0), (a ^ b).compare("sge", 0)
    floor = (inexact & is_negative).choose(quotient - 1, quotient)
    ceiling = (inexact & is_positive).choose(quotient + 1, quotient)
    unsigned_ceiling = (unsigned * b).compare("ne", a).choose(unsigned + 1, unsigned)
    total = a + b
    return [
        formula_rule("remsi-by-division", "arith.remsi", a - quotient * b),
        formula_rule("floordivsi", "arith.floordivsi", floor),
        formula_rule("ceildivsi", "arith.ceildivsi", ceiling),
        formula_rule("ceildivui", "arith.ceildivui", unsigned_ceiling),
        formula_rule("addui_extended", "arith.addui_extended", total, total.compare("ult", a)),
    ]


def _bit_counts() -> list[Rule]:
    a, _, _ = operands(is_real=False)
    low, high = a.cast("arith.trunci", INT), a.then("arith.shrui", 32).cast("arith.trunci", INT)

    def leading(word: Formula) -> Formula:
        return word.then(f"{GLSL}FindUMsb").taken_from(31)

    def trailing(word: Formula) -> Formula:
        return word.then(f"{GLSL}FindILsb").then("arith.minui", 32)  # That of 0 is -1.

    in_halves = {
        "ctpop": low.then("math.ctpop") + high.then("math.ctpop"),
        "ctlz": high.compare("eq", 0).choose(leading(low) + 32, leading(high)),
        "cttz": low.compare("eq", 0).choose(trailing(high) + 32, trailing(low)),
    }
    wide = a.cast("arith.extui", INT)
    narrow = {
        "ctlz": leading(wide).cast("arith.trunci", RESULT) - (lambda bits: 32 - bits),
        "cttz": trailing(wide).cast("arith.trunci", RESULT).then("arith.minui", lambda bits: bits),
    }
    return [
        formula_rule("ctlz", "math.ctlz", leading(a), only=INT, benefit=2),
        formula_rule("cttz", "math.cttz", trailing(a), only=INT, benefit=2),
        *[
            formula_rule(
                f"{root}-in-halves", f"math.{root}", f.cast("arith.extui", RESULT), only="i64"
            )
            for root, f in in_halves.items()
        ],
        *[
            formula_rule(f"{root}-in-32-bits", f"math.{root}", f, only="i8 i16", benefit=1)
            for root, f in narrow.items()
        ],
    ]


def _power() -> Rule:
    """By squaring. Below 0, only the powers of 1 and -1 are not 0."""
    base, exponent, found = operands(is_real=False)
    is_negative = exponent.compare("slt", 0)
    start = [(base & 0) + 1, base, is_negative.choose(exponent & 1, exponent)]
    end = (is_negative & (base + 1).compare("ugt", 2)).choose(0, found)
    total, square, rest = operands(is_real=False)
    taken = (rest & 1).compare("ne", 0).choose(total * square, total)
    step = [taken, square * square, rest.then("arith.shrui", 1)]
    return loop_rule("ipowi", "math.ipowi", start, rest.compare("ne", 0), step, end)


def _booleans() -> list[Rule]:
    a, _, _ = operands(is_real=False)
    return [
        formula_rule("extui-of-booleans", "arith.extui", a.choose(1, 0), only=BOOL),
        formula_rule("extsi-of-booleans", "arith.extsi", a.choose(-1, 0), only=BOOL),
        formula_rule("trunci-to-booleans", "arith.trunci", (a & 1).compare("ne", 0)),
    ]


def _index_cast(root: str, extension: str, checks: Checks) -> Rule:
    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        type = builder.result_types()[0]
        if type.startswith("!"):
            raise DeclinedError("Vulkan cannot see a memref as another type")
        bits, results = width(values[0].type), op.signature.result_types
        if bits > 32 or (bits == 32 and (width(type) > 32 or element(results[0]) == "index")):
            checks.index_cast(builder, op, values[0], is_signed=extension == "arith.extsi")
        if type == values[0].type:
            return values
        name = extension if width(type) > width(values[0].type) else "arith.trunci"
        return [builder.value(name, values, type)]

    return Rule(
        root.removeprefix("arith.").replace(".", "-"),
        root,
        [extension, "arith.trunci", *checks.emits],
        rewrite,
    )


def _namesake(root: str, name: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        properties, attributes = op.signature.properties, op.signature.attributes
        return builder.op(name, values, builder.result_types(), properties, attributes)

    return Rule(root.replace(".", "-"), root, [name], rewrite)


def _compare(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    number = attributes.INTEGER_PREDICATES.index(attributes.predicate(op.signature))
    properties = f"{{predicate = {number} : i64}}"
    return [builder.value("arith.cmpi", values, BOOL, properties)]


def _size_of_index(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    return [constant(builder, 32, INT)]


def rules(checks: Checks) -> list[Rule]:
    return [
        *_divisions(),
        *_bit_counts(),
        *_booleans(),
        _power(),
        *[_index_cast(root, "arith.extsi", checks) for root in SIGNED_CASTS],
        *[_index_cast(root, "arith.extui", checks) for root in UNSIGNED_CASTS],
        *[_namesake(f"index.{root}", f"arith.{name}") for root, name in pairs(_NAMESAKES)],
        *[_namesake(former, name) for name, former in attributes.FORMER_OP_NAMES.items()],
        Rule("index-cmp", "index.cmp", ["arith.cmpi"], _compare),
        Rule("index-sizeof", "index.sizeof", ["arith.constant"], _size_of_index),
    ]
