"""Integer ops as terms. A value is read as signed, and a boolean as 0 or 1."""

from collections.abc import Sequence

from samebytes.ir.attributes import predicate
from samebytes.ir.core import Operation
from samebytes.races.terms import Term, apply, constant
from samebytes.triton.ttgir.ops import integer_bits, name_of

_INDEX_BITS = 32  # We take it that nothing so wide overflows, unless a huge number has a part.
_SPARE_BITS = 4

_SIGNED = {
    "addi": "add",
    "subi": "sub",
    "muli": "mul",
    "divsi": "div",
    "remsi": "mod",
    "floordivsi": "floordiv",
    "minsi": "min",
    "maxsi": "max",
    "shrsi": "shift_right",
    "shli": "shift_left",
    "andi": "bitwise_and",
    "ori": "bitwise_or",
    "xori": "bitwise_xor",
}
_UNSIGNED = {
    "divui": "floordiv",
    "remui": "floormod",
    "minui": "min",
    "maxui": "max",
    "shrui": "shift_right",
}
_OF_BOOLEANS = {"andi": "and", "ori": "or", "xori": "ne", "muli": "and", "addi": "ne"}
_CASTS = ("extsi", "extui", "trunci", "index_cast")


def is_followed(op: Operation) -> bool:
    dialect, _, name = name_of(op).partition(".")
    return dialect == "arith" and name in (*_SIGNED, *_UNSIGNED, *_CASTS, "cmpi")


def computed(op: Operation, operands: list[Term]) -> Term:
    name = name_of(op).removeprefix("arith.")
    bits, result_bits = integer_bits(op.operands[0].type), integer_bits(op.results[0].type)
    if name == "cmpi":
        kind = predicate(op.signature)
        read = _unsigned if kind.startswith("u") else _signed
        return apply(kind[-2:], *[read(each, bits) for each in operands])
    if name in _CASTS:
        value = (_unsigned if name == "extui" else _signed)(operands[0], bits)
        if result_bits >= bits:
            return value
        return _narrowed(value, result_bits, _has_huge(_factors_in(value), result_bits))
    if bits == 1 and name in _OF_BOOLEANS:
        return apply(_OF_BOOLEANS[name], *operands)
    if name in _UNSIGNED:
        result = apply(_UNSIGNED[name], *[_unsigned(each, bits) for each in operands])
    else:
        result = _applied(_SIGNED[name], *[_signed(each, bits) for each in operands])
    return _narrowed(result, bits, result.op == "mul" and _has_huge(result.parts, bits))


def _factors_in(term: Term) -> list[Term]:
    return [part for each in term.subterms() if each.op == "mul" for part in each.parts]


def _has_huge(terms: Sequence[Term], bits: int) -> bool:
    return any(abs(each.number or 0) << _SPARE_BITS >> bits for each in terms)


def _applied(function: str, left: Term, right: Term) -> Term:
    """In the forms that z3 knows most about."""
    if right.number is not None:
        if function == "shift_left" and 0 <= right.number < 64:
            return apply("mul", left, 1 << right.number)
        if function == "bitwise_and" and right.number < 0:
            return apply("sub", left, apply(function, left, ~right.number))
    return apply(function, left, right)


def _signed(value: Term, bits: int) -> Term:
    return apply("sub", 0, _as_number(value)) if bits == 1 else value


def _unsigned(value: Term, bits: int) -> Term:
    if bits == 1:
        return _as_number(value)
    return apply("if_then_else", apply("lt", value, 0), apply("add", value, 1 << bits), value)


def _as_number(boolean: Term) -> Term:
    return apply("if_then_else", boolean, constant(1), constant(0))


def _narrowed(value: Term, bits: int, is_meant_to_wrap: bool) -> Term:
    if bits >= _INDEX_BITS and not is_meant_to_wrap:
        return value
    if bits == 1:
        return apply("ne", apply("floormod", value, 2), 0)
    half = 1 << bits - 1
    return apply("sub", apply("floormod", apply("add", value, half), 2 * half), half)
