"""Every scalar op on edge values, on lavapipe and under mlir-runner."""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np
import pytest

from samebytes import Reader
from samebytes.ir.attributes import FLOAT_PREDICATES, FORMER_OP_NAMES, INTEGER_PREDICATES
from samebytes.lowering import Vulkan
from samebytes.lowering.rules.op_table import built_in_rules
from samebytes.lowering.survey.context import Context
from tests.support import lowering

FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
INTEGERS = ["i1", "i8", "i16", "i32", "i64"]


def width(type):
    return 32 if type == "index" else int(type[1:])


def edge_values(type):
    if type in FLOATS:
        limits = np.finfo(FLOATS[type])
        sizes = [0, float(limits.tiny), 1e-4, 0.3, float(np.nextafter(FLOATS[type](0.5), 0)), 0.5]
        sizes += [0.9, 1, 1.5, 2, 2.5, 3, 7.25, 9.5, 40, 100, 1025, float(limits.max), math.inf]
        return [float(FLOATS[type](s * each)) for each in sizes for s in (1.0, -1.0)] + [math.nan]
    top = 1 << width(type) - 1
    values = [0, 1, 2, 3, 7, 12, 64, top // 3, top - 1, -1, -2, -3, -7, -12, 1 - top, -top]
    return [0, -1] if type == "i1" else list(dict.fromkeys(values))


@dataclass(frozen=True)
class Case:
    """`text` takes %a, %b and %c. `domain` is where both MLIR and Vulkan define it. `error` is what
    Vulkan allows, given the operands, the result and one ulp of that."""

    text: str
    result: str
    domain: object = lambda *_: True
    error: object = lambda *_: 0

    @property
    def name(self):
        return self.text.split()[0]


def integer_cases(type):
    bits = width(type)
    divides = lambda a, b: b and (a, b) != (-(1 << bits - 1), -1)
    same = "addi subi muli andi ori xori minsi maxsi minui maxui".split()
    cases = [Case(f"arith.{name} %a, %b : {type}", type) for name in same]
    for name in "divsi divui remsi remui floordivsi ceildivsi ceildivui".split():
        cases.append(Case(f"arith.{name} %a, %b : {type}", type, divides))
    if type != "i1":
        cases.append(Case(f"math.ipowi %a, %b : {type}", type, lambda a, b: a or b >= 0))
    for name in ("shli", "shrsi", "shrui"):
        cases.append(Case(f"arith.{name} %a, %b : {type}", type, lambda a, b: 0 <= b < bits))
    cases += [Case(f"arith.cmpi {each}, %a, %b : {type}", "i1") for each in INTEGER_PREDICATES]
    counts = ["absi", "ctpop", *["ctlz", "cttz"] * (type != "i1")]
    cases += [Case(f"math.{name} %a : {type}", type) for name in counts]
    cases.append(Case(f"arith.addui_extended %a, %b : {type}, i1 #1", "i1"))
    for name in ("mului_extended", "mulsi_extended") * (type != "i1"):
        cases.append(Case(f"arith.{name} %a, %b : {type} #1", type))
    for other in INTEGERS:
        casts = ["extsi", "extui"] * (width(other) > bits) + ["trunci"] * (width(other) < bits)
        cases += [Case(f"arith.{name} %a : {type} to {other}", other) for name in casts]
    for name in ("sitofp", "uitofp"):
        cases.append(Case(f"arith.{name} %a : {type} to f32", "f32", error=ulps(1)))
    cases.append(Case(f"arith.index_cast %a : {type} to index", "index"))
    return [*cases, Case(f"arith.index_castui %a : {type} to index", "index")]


def index_cases():
    """A 64-bit index agrees with ours in its low half, if unsigned operands are not negative."""
    natural = lambda a, b: a >= 0 < b
    cases = [
        Case(f"index.{name} %a, %b", "index") for name in "add sub mul and or xor mins maxs".split()
    ]
    cases += [
        Case(f"index.{name} %a, %b", "index", natural)
        for name in "divu remu ceildivu minu maxu".split()
    ]
    for name in ("divs", "rems", "ceildivs", "floordivs"):
        cases.append(Case(f"index.{name} %a, %b", "index", lambda a, b: b and a > -(1 << 31)))
    for name in ("shl", "shrs", "shru"):
        cases.append(Case(f"index.{name} %a, %b", "index", lambda a, b: a >= 0 <= b < 32))
    cases += [Case(f"index.cmp {each}(%a, %b)", "i1") for each in INTEGER_PREDICATES]
    cases += [Case(f"index.cast{sign} %a : index to i16", "i16") for sign in "su"]
    for expression in (
        "d0 * 3 - s0 + 7",
        *[f"d0 {op} {n}" for op in ("mod", "floordiv", "ceildiv") for n in (8, 7)],
    ):
        text = f"affine.apply affine_map<(d0)[s0] -> ({expression})>(%a)[%b]"
        cases.append(Case(text, "index", lambda a, b: a > -(1 << 31)))
    return cases + [
        Case(f"affine.{name} affine_map<()[s0] -> (s0, 5)>()[%a]", "index")
        for name in ("min", "max")
    ]


def ulps(count):
    return lambda *operands_result_ulp: count * operands_result_ulp[-1]


def float_cases(type):
    limits, is_half = np.finfo(np.float32 if type == "f64" else FLOATS[type]), type == "f16"
    unit = float(limits.eps)
    in_range = lambda *values: all(not 1 / float(limits.tiny) < abs(v) < math.inf for v in values)

    def case(name, *rest, operands="%a"):
        return Case(f"{name} {operands} : {type}", type, *rest)

    def binary(name, *rest):
        return case(name, *rest, operands="%a, %b")

    anywhere = lambda *_: True
    cases = [binary(f"arith.{name}") for name in "addf subf mulf maximumf minimumf".split()]
    cases += [binary(f"arith.{name}", lambda a, b: a or b) for name in ("maxnumf", "minnumf")]
    cases += [binary("arith.divf", lambda a, b: in_range(b), ulps(2.5)), case("arith.negf")]
    cases.append(binary("arith.remf"))
    cases += [Case(f"arith.cmpf {each}, %a, %b : {type}", "i1") for each in FLOAT_PREDICATES]
    cases += [case(f"math.{name}") for name in "absf ceil floor trunc round roundeven".split()]
    cases += [Case(f"math.is{name} %a : {type}", "i1") for name in "nan inf finite normal".split()]
    cases.append(binary("math.copysign"))
    cases.append(Case(f"math.clampf %a to [%b, %b] : {type}", type))
    cases.append(
        case(
            "math.fma",
            lambda a, b: in_range(a, b, a * b),
            lambda a, b, r, u: u + unit * abs(a * b),
            operands="%a, %b, %a",
        )
    )
    cases += [case(f"math.{name}", lambda a, b: a > 0, ulps(5)) for name in ("sqrt", "rsqrt")]
    for name, low in (("fptosi", -129), ("fptoui", -1)):
        for other in ("i8", "i32", "i64"):
            cases.append(
                Case(
                    f"arith.{name} %a : {type} to {other}",
                    other,
                    lambda a, b, low=low: low < a < 128,
                )
            )
    for other in FLOATS.keys() - {type}:
        name = "extf" if width(other) > width(type) else "truncf"
        cases.append(
            Case(
                f"arith.{name} %a : {type} to {other}",
                other,
                lambda a, b: not 6e4 < abs(a) < math.inf,
                ulps(1),
            )
        )
    cases.append(Case(f"arith.bitcast %a : {type} to i{width(type)}", f"i{width(type)}"))
    if type == "f64":
        return cases

    growing = lambda a, b, r, u: (4 + 2 * min(abs(a), 999)) * u
    logarithmic = lambda a, b, r, u: max(4 * u, 2.0 ** (-7 if is_half else -21))
    absolute = lambda *_: 2.0 ** (-7 if is_half else -11)
    angular = lambda *rest: (5 if is_half else 4096) * rest[-1] + 8 * unit
    cases += [case(f"math.{name}", anywhere, growing) for name in ("exp", "exp2")]
    cases.append(case("math.expm1", anywhere, lambda *rest: 3 * growing(*rest)))
    cases += [
        case(f"math.{name}", lambda a, b: a > 0, logarithmic) for name in ("log", "log2", "log10")
    ]
    cases += [case(f"math.{name}", lambda a, b: abs(a) <= 3, absolute) for name in ("sin", "cos")]
    cases.append(Case(f"math.sincos %a : {type} #1", type, lambda a, b: abs(a) <= 3, absolute))
    cases.append(case("math.tan", lambda a, b: abs(a) <= 1, lambda *_: 8 * absolute()))
    cases += [case(f"math.{name}", lambda a, b: abs(a) <= 1, angular) for name in ("asin", "acos")]
    cases += [
        case("math.atan", lambda a, b: a == a, angular),
        binary("math.atan2", lambda a, b: abs(a) < 1e4 > abs(b), angular),
    ]
    hyperbolic = lambda a, b, r, u: 2 * growing(a, b, r, u) + 16 * unit
    cases += [
        case(f"math.{name}", lambda a, b: abs(a) < 10, hyperbolic) for name in ("sinh", "cosh")
    ]
    cases.append(case("math.tanh", anywhere, lambda *_: 16 * unit))
    inverse = lambda a, b, r, u: 16 * unit * (1 + a * a)
    cases += [
        case("math.asinh", lambda a, b: abs(a) < 10, inverse),
        case("math.acosh", lambda a, b: 1 <= a < 99, inverse),
    ]
    cases.append(case("math.atanh", lambda a, b: abs(a) < 1, inverse))
    cases += [
        case("math.log1p", lambda a, b: not a <= -1, ulps(4)),
        case("math.erf", anywhere, ulps(4)),
    ]
    cases += [
        case("math.cbrt", anywhere, ulps(4)),
        case("math.erfc", anywhere, lambda a, b, r, u: (8 + 4 * min(a * a, 999)) * u),
    ]
    power = lambda a, b, r, u: (
        (8 + 8 * (abs(math.log2(abs(r))) if r else 0) + 4 * min(2e3, abs(b))) * u
    )
    cases.append(binary("math.powf", lambda a, b: in_range(b), power))
    return [
        *cases,
        Case(
            f"math.fpowi %a, %three : {type}, i32",
            type,
            anywhere,
            lambda a, b, r, u: power(a, 3, r, u),
        ),
    ]


def cases_for(type):
    return (
        float_cases(type)
        if type in FLOATS
        else index_cases()
        if type == "index"
        else integer_cases(type)
    )


def encoded(value, type):
    if type in FLOATS:
        return int(np.array(value, FLOATS[type]).view(f"i{width(type) // 8}"))
    return value


def decoded(bits, type):
    if type in FLOATS:
        return float(np.array(bits).astype(f"i{width(type) // 8}").view(FLOATS[type]))
    return int(bits) & (1 << width(type)) - 1


def from_bits(name, source, type):
    if type == "index":
        return f"{name} = arith.index_cast {source} : i64 to index\n"
    cast = "bitcast" if width(type) == 64 else "trunci"
    narrow = f"{name}n = arith.{cast} {source} : i64 to i{width(type)}\n"
    return f"{narrow}{name} = arith.bitcast {name}n : i{width(type)} to {type}\n"


def to_bits(source, type):
    if type == "index":
        return f"%bits = arith.index_cast {source} : index to i64\n"
    widen = "bitcast" if width(type) == 64 else "extui"
    return f"""%n = arith.bitcast {source} : {type} to i{width(type)}
        %bits = arith.{widen} %n : i{width(type)} to i64\n"""


def body_for(cases, type, memref):
    """Thread `i` runs the case whose number is in the first buffer."""
    arms = ""
    for number, case in enumerate(cases):
        text, _, second = case.text.partition(" #")
        result = (
            f"%r:2 = {text} {to_bits('%r#1', case.result)}"
            if second
            else f"%r = {text} {to_bits('%r', case.result)}"
        )
        arms += f"case {number} {{ {result} scf.yield %bits : i64 }}\n"
    loads = "".join(f"%l{n} = memref.load %m{n}[%i] : {memref}\n" for n in range(3))
    return f"""{loads} {from_bits("%a", "%l1", type)} {from_bits("%b", "%l2", type)}
        %three = arith.constant -3 : i32  %which = arith.index_cast %l0 : i64 to index
        %out = scf.index_switch %which -> i64 {arms} default {{ scf.yield %l0 : i64 }}
        memref.store %out, %m3[%i] : {memref}"""


def agrees(case, a, b, expected, found):
    if case.result not in FLOATS:
        return expected == found
    if not math.isfinite(expected):
        return found == expected or (math.isnan(expected) and math.isnan(found))
    dtype = FLOATS[case.result]
    if 0 < abs(expected) <= np.finfo(dtype).tiny and abs(found) <= np.finfo(dtype).tiny:
        return True  # Vulkan may flush it to zero.
    limits = np.finfo(dtype)
    allowed = case.error(a, b, expected, max(abs(expected), float(limits.tiny)) * float(limits.eps))
    if allowed and math.isinf(found):
        found = math.copysign(limits.max, found)
    has_sign = allowed or math.copysign(1, found) == math.copysign(1, expected)
    return abs(found - expected) <= allowed and has_sign


@pytest.mark.parametrize("type", [*INTEGERS, "index", *FLOATS])
def test_every_op_agrees_with_the_cpu(type):
    cases, values = cases_for(type), edge_values(type)
    rows = [
        (number, a, b)
        for number, case in enumerate(cases)
        for a, b in itertools.product(values, values if "%b" in case.text else values[:1])
        if case.domain(a, b)
    ]
    arrays = [np.array([row[0] for row in rows], np.int64)]
    arrays += [np.array([encoded(row[n], type) for row in rows], np.int64) for n in (1, 2)]
    memref = f"memref<{len(rows)}xi64>"
    program = [*arrays, arrays[0] * 0], [memref] * 4, body_for(cases, type, memref), len(rows)
    cpu = lowering.on_the_cpu(*program)
    for extra in [], ["signed-remainder"]:
        device = lowering.on_the_device(*program, features=lowering.ALL_TYPES + extra)
        wrong = {}
        for (number, a, b), *bits in zip(rows, cpu, device, strict=True):
            case = cases[number]
            expected, found = [decoded(each, case.result) for each in bits]
            if not agrees(case, a, b, expected, found):
                wrong.setdefault(case.text, []).append((a, b, expected, found))
        assert not wrong, "\n".join(
            f"{text}: {len(each)} {each[:4]}" for text, each in wrong.items()
        )


def test_no_scalar_rule_goes_untested():
    rules = built_in_rules(Context(Reader().read("").module, Vulkan(), None))
    roots = {rule.root for rule in rules if re.match(r"arith|math|index", rule.root)}
    tested = {case.name for type in ("i16", "index", "f32") for case in cases_for(type)}
    in_every_test = {
        "arith.constant",
        "arith.select",
        "index.constant",
        "index.bool.constant",
        "index.sizeof",
    }
    assert roots - tested - set(FORMER_OP_NAMES.values()) == in_every_test
