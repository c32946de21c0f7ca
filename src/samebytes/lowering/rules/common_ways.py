"""Rules that turn one op into one instruction, and rules that widen what Vulkan lacks."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.attributes import FLOAT_PREDICATES, INTEGER_PREDICATES
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.ir.types import element, element_count, like
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.compounds import BUNDLING, CONSTRUCT, gather, spread
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant
from samebytes.lowering.target.value_types import BOOL, INT, MATRIX, is_float, width
from samebytes.spirv.dialect import with_literals

GLSL: Final = "spv.GLSL.std.450."
AS_SINGLE: Final = "formula.as_single"  # From any float to f32.
TO_NEAREST_EVEN: Final = "{roundingmode = 0 : i32}"

# Asks for that mode, for floats of `width`. With `by_default`, the op itself stated none.
ROUNDS_TO_EVEN: Final = "lowering.rounds_to_even"

# The `arith` ops that reductions combine by.
KINDS: Final = """addi addf muli mulf andi ori xori minsi minui maxsi maxui
    minnumf maxnumf minimumf maximumf""".split()
COMBINING: Final = [f"arith.{kind}" for kind in KINDS]

_CORE: Final = """
    addi IAdd  subi ISub  muli IMul  divsi SDiv  divui UDiv  remsi SRem  remui UMod
    andi BitwiseAnd  ori BitwiseOr  xori BitwiseXor
    shli ShiftLeftLogical  shrsi ShiftRightArithmetic  shrui ShiftRightLogical
    addf FAdd  subf FSub  mulf FMul  divf FDiv  negf FNegate
    sitofp ConvertSToF  uitofp ConvertUToF  fptosi ConvertFToS  fptoui ConvertFToU
    extsi SConvert  extui UConvert  trunci UConvert  bitcast Bitcast
"""
_LOGICAL: Final = "andi LogicalAnd  ori LogicalOr  xori LogicalNotEqual"
_EXTENDED: Final = "minsi SMin  minui UMin  maxsi SMax  maxui UMax  minnumf NMin  maxnumf NMax"
_MATH: Final = """
    absf FAbs  absi SAbs  ceil Ceil  floor Floor  trunc Trunc  roundeven RoundEven
    sqrt Sqrt  rsqrt InverseSqrt  exp Exp  exp2 Exp2  log Log  log2 Log2  sin Sin  cos Cos  tan Tan
    asin Asin  acos Acos
"""
_MATH_CORE: Final = "ctpop BitCount  isnan IsNan  isinf IsInf"
_RELATIONS: Final = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "LessThan",
    "le": "LessThanEqual",
    "gt": "GreaterThan",
    "ge": "GreaterThanEqual",
}

# Vulkan lets a driver fuse and reorder these, which MLIR allows only by a flag.
_ROUNDED: Final = ("spv.FAdd", "spv.FSub", "spv.FMul", "spv.FDiv")

_WIDENED_SIGNED: Final = """arith.addi arith.subi arith.muli arith.divsi arith.minsi arith.maxsi
    arith.shli arith.shrsi arith.sitofp arith.fptosi math.absi"""
_WIDENED_UNSIGNED: Final = """arith.divui arith.remui arith.minui arith.maxui arith.shrui
    arith.uitofp arith.fptoui arith.cmpi math.ctpop"""
_WIDENED_FLOAT: Final = """math.erf math.erfc math.expm1 math.log1p math.cbrt math.powf math.log10
    math.asinh math.acosh"""


def pairs(table: str) -> list[tuple[str, str]]:
    words = table.split()
    return list(zip(words[::2], words[1::2], strict=True))


def is_loose(signature: Signature) -> bool:
    """Whether a driver may fuse, split and reorder it."""
    return attributes.allows(signature, "reassoc", "contract")


def direct(name: str, root: str, instruction: str, benefit: int = 1) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if instruction == "spv.Bitcast" and operands[0].type.startswith("!"):
            raise DeclinedError("Vulkan cannot see a memref as another type")
        if instruction == "spv.Bitcast" and [operands[0].type] == builder.result_types():
            return operands
        is_exact = instruction in _ROUNDED and not is_loose(op.signature)
        decorations = "{NoContraction}" if is_exact else ""
        return builder.op(instruction, operands, builder.result_types(), "", decorations)

    return Rule(name, root, [instruction], rewrite, benefit)


def _truncate(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """Vulkan sets the rounding for a whole entry point, so only one mode can be offered."""
    mode, type = attributes.rounding_mode(op.signature), builder.result_types()[0]
    if mode not in ("", "to_nearest_even"):
        raise DeclinedError(f"Vulkan cannot round one op {mode}")
    result = builder.value("spv.FConvert", operands, type)
    if mode:
        builder.op(ROUNDS_TO_EVEN, properties=f"{{width = {width(type)}}}")
        return [_fenced(builder, result)]
    if not attributes.allows(op.signature, "afn"):
        builder.op(ROUNDS_TO_EVEN, properties=f"{{by_default, width = {width(type)}}}")
    return [result]


def _extend(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    value, source = operands[0], operands[0].definer
    is_converted = source is not None and source.signature.name == "spv.FConvert"
    if source and is_converted and width(source.operands[0].type) > width(value.type):
        value = _fenced(builder, value)
    return [builder.value("spv.FConvert", [value], builder.result_types()[0])]


def _fenced(builder: Builder, value: Value) -> Value:
    """The same number. Mesa cancels a narrowing against a widening, and so loses the rounding, but
    does not see through this. `NoContraction` is only for arithmetic."""
    is_nan = builder.value("spv.IsNan", [value], like(value.type, BOOL))
    choices = [builder.value("spv.FNegate", [value]), value]
    return builder.value("spv.Select", [is_nan, *choices], value.type)


def folded(builder: Builder, name: str, values: list[Value]) -> Value:
    if not values:
        raise DeclinedError("it has no value to give")
    total, *others = values
    for other in others:
        total = builder.value(name, [total, other])
    return total


def combining_kind(op: Operation, type: str) -> str:
    """One of `KINDS`, for such as `#vector.kind<add>`. Without any, it adds."""
    is_stated = op.signature.attribute("kind") or op.signature.attribute("op")
    is_optional = op.signature.name in ("vector.contract", "vector.outerproduct")
    kind = "add" if is_optional and not is_stated else attributes.combining_kind(op.signature)
    if kind.endswith("f") != is_float(type) and kind not in ("add", "mul"):
        raise DeclinedError(f"'{kind}' is not for {type}")
    kind = kind if kind in KINDS else kind + ("f" if is_float(type) else "i")
    if kind not in KINDS:
        raise DeclinedError("its kind is unknown")
    return kind


def _logical(root: str, instruction: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if element(operands[0].type) != BOOL:
            raise DeclinedError("it is for i1")
        return [builder.value(instruction, operands)]

    return Rule(f"{root}-of-booleans", f"arith.{root}", [instruction], rewrite)


def widened(root: str, extension: str) -> Rule:
    """The same op on 32 bits, for types that are narrower."""
    is_real = extension == "arith.extf"
    wide, truncation = ("f32", "arith.truncf") if is_real else (INT, "arith.trunci")

    def is_narrow(type: str) -> bool:
        return is_float(type) == is_real and width(type) < 32

    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        type, is_comparison = builder.result_types()[0], root == "arith.cmpi"
        truncates = is_narrow(type) and not is_comparison
        if not truncates and not is_narrow(operands[0].type):
            raise DeclinedError("it is for types of under 32 bits")
        extend = "arith.extsi" if is_comparison else extension  # That keeps both kinds of order.
        operands = [
            builder.value(extend, [each], like(each.type, wide)) if is_narrow(each.type) else each
            for each in operands
        ]
        types, stated = [like(type, wide) if truncates else type], op.signature
        result = builder.op(root, operands, types, stated.properties, stated.attributes)[0]
        return [builder.value(truncation, [result], type) if truncates else result]

    emits = [root, truncation, "arith.extsi" if root == "arith.cmpi" else extension]
    return Rule(f"{root.partition('.')[2]}-in-32-bits", root, emits, rewrite, benefit=-1)


def _integer_comparison(predicate: str) -> str:
    prefix = "I" if len(predicate) == 2 else predicate[0].upper()
    return f"spv.{prefix}{_RELATIONS[predicate[-2:]]}"


def _float_comparison(predicate: str) -> str:
    return f"spv.F{'Ord' if predicate[0] == 'o' else 'Unord'}{_RELATIONS[predicate[1:]]}"


def _cmpi(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    instruction = _integer_comparison(attributes.predicate(op.signature))
    return builder.op(instruction, operands, builder.result_types())


def _cmpf(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    predicate, type = attributes.predicate(op.signature), builder.result_types()[0]
    if predicate in ("true", "false"):
        return [splat(builder, scalar_constant(builder, predicate, BOOL), type)]
    if predicate not in ("ord", "uno"):
        return [builder.value(_float_comparison(predicate), operands, type)]
    either = builder.value(
        "spv.LogicalOr", [builder.value("spv.IsNan", [v], type) for v in operands]
    )
    return [either if predicate == "uno" else builder.value("spv.LogicalNot", [either])]


def _select(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    condition, yes, no = operands
    if yes.type.startswith(MATRIX):
        raise DeclinedError("Vulkan cannot choose between matrices; use scf.if")
    chosen = []
    for a, b in zip(spread(builder, [yes]), spread(builder, [no]), strict=True):
        mask = splat(builder, condition, like(a.type, BOOL))  # As SPIR-V 1.3 requires.
        chosen.append(a if a is b else builder.value("spv.Select", [mask, a, b], a.type))
    return gather(builder, chosen, [yes.type])


def splat(builder: Builder, value: Value, type: str) -> Value:
    if value.type == type:
        return value
    return builder.value("spv.CompositeConstruct", [value] * element_count(type), type)


def _as_single(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    return operands if operands[0].type == type else [builder.value("spv.FConvert", operands, type)]


def _both_halves(root: str, instruction: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        type = operands[0].type
        pair = builder.value(instruction, operands, f"!spv.Struct<{type}, {type}>")
        return [
            builder.value("spv.CompositeExtract", [pair], type, with_literals([n])) for n in "01"
        ]

    return Rule(root, f"arith.{root}", [instruction, "spv.CompositeExtract"], rewrite)


def rules() -> list[Rule]:
    tables = [("arith", "spv.", _CORE), ("arith", GLSL, _EXTENDED)]
    tables += [("math", "spv.", _MATH_CORE), ("math", GLSL, _MATH)]
    extensions = {"extsi": _WIDENED_SIGNED, "extui": _WIDENED_UNSIGNED, "extf": _WIDENED_FLOAT}
    converting = ["spv.FConvert", "spv.IsNan", "spv.FNegate", "spv.Select"]
    float_comparisons = [_float_comparison(p) for p in FLOAT_PREDICATES if p[1:] in _RELATIONS]
    float_comparisons += ["spv.IsNan", "spv.LogicalOr", "spv.LogicalNot", "spv.CompositeConstruct"]
    return [
        *[
            direct(root, f"{dialect}.{root}", prefix + instruction)
            for dialect, prefix, table in tables
            for root, instruction in pairs(table)
        ],
        *[_logical(root, f"spv.{instruction}") for root, instruction in pairs(_LOGICAL)],
        *[
            widened(root, f"arith.{each}")
            for each, roots in extensions.items()
            for root in roots.split()
        ],
        Rule("truncf", "arith.truncf", [*converting, ROUNDS_TO_EVEN], _truncate),
        Rule("extf", "arith.extf", converting, _extend),
        Rule("cmpi", "arith.cmpi", [_integer_comparison(p) for p in INTEGER_PREDICATES], _cmpi),
        Rule("cmpf", "arith.cmpf", float_comparisons + CONSTANTS, _cmpf),
        Rule("select", "arith.select", ["spv.Select", CONSTRUCT, *BUNDLING], _select),
        Rule("as_single", AS_SINGLE, ["spv.FConvert"], _as_single),
        _both_halves("mului_extended", "spv.UMulExtended"),
        _both_halves("mulsi_extended", "spv.SMulExtended"),
    ]
